import type { Status } from "../../../protocol/api/results.js";
import type { Network } from "../../links/network.js";
import type { Messages } from "../../messaging/messages.js";
import type { Targets } from "../../messaging/targets.js";
import type { Directory } from "../../replication/directory.js";
import type { KnownNodes } from "../../store/known-nodes.js";
import type { ChangeNotifier } from "../change-notifier.js";
import type { Handlers } from "../handlers.js";

interface ClusterServices {
  node: string;
  status(): Omit<Status, "user">;
  messages: Pick<Messages, "countFor">;
  targets: Pick<Targets, "resolveNode">;
  network: Pick<Network, "peers" | "ping">;
  directory: Pick<Directory, "people">;
  knownNodes: Pick<KnownNodes, "names">;
  changes: Pick<ChangeNotifier, "watch">;
}

export function clusterMethods(
  services: ClusterServices,
): Handlers<"status" | "peers" | "nodes" | "who" | "ping" | "counters" | "watch"> {
  const { messages, targets, network, directory, knownNodes, changes } = services;
  return {
    status(_, { reader }) {
      const status = services.status();
      return {
        ...status,
        user: reader.user,
        store: { ...status.store, messages: messages.countFor(reader) },
      };
    },

    peers: () => ({ peers: network.peers() }),

    nodes: () => ({ nodes: [...new Set([services.node, ...knownNodes.names])].sort() }),

    who: () => ({
      people: directory.people.sort((a, b) => (`${a.user} ${a.node}` < `${b.user} ${b.node}` ? -1 : 1)),
    }),

    async ping(params) {
      const node = targets.resolveNode(params.node.replace(/:$/, ""));
      return { node, ...(await network.ping(node)) };
    },

    async counters() {
      const { portCounters } = await import("../../metrics/port-counters.js");
      return { ports: await portCounters() };
    },

    watch(_, session) {
      changes.watch(session);
      return {};
    },
  };
}

import { resolveNode } from "../../messaging/targets.js";
import { View } from "../../messaging/visibility.js";
import type { Handlers, Parts } from "../handlers.js";
import { fileMethods } from "./files.js";
import { importMethod } from "./import.js";
import { readMethods } from "./read.js";
import { roomMethods } from "./rooms.js";
import { sendMethods } from "./send.js";

export function allMethods(parts: Parts): Handlers {
  const { settings, store, replica, network, watchers } = parts;
  return {
    ...sendMethods(parts),
    ...readMethods(parts),
    ...roomMethods(parts),
    ...fileMethods(parts),
    import: importMethod(parts),
    status: (_, { reader }) => {
      const status = parts.status();
      // Not even a count tells of others' direct messages.
      const messages = store.messages
        .threadsIn(new View(reader))
        .reduce((sum, thread) => sum + thread.messages, 0);
      return { ...status, user: reader.user, store: { ...status.store, messages } };
    },
    peers: () => ({ peers: network.peers() }),
    nodes: () => ({ nodes: [...new Set([settings.node, ...store.nodes.names])].sort() }),
    who: () => ({
      people: replica.directory.people.sort((a, b) =>
        `${a.user} ${a.node}` < `${b.user} ${b.node}` ? -1 : 1,
      ),
    }),
    ping: async (params) => {
      const node = resolveNode(parts, params.node.replace(/:$/, ""));
      return { node, ...(await network.ping(node)) };
    },
    counters: async () => ({ ports: await (await import("../../metrics/port-counters.js")).portCounters() }),
    watch: (_, session) => {
      watchers.add(session);
      return {};
    },
  };
}

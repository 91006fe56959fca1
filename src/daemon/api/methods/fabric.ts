import { setTimeout as sleep } from "node:timers/promises";
import { ChatError } from "../../../errors.js";
import { comparePorts } from "../../../fabric/survey/drift.js";
import { rankCounters } from "../../../fabric/survey/trouble.js";
import { sameRequest } from "../../../fabric/sweep/coordinator.js";
import { defaultSweepMs, limits } from "../../../limits.js";
import type { AbsentNode } from "../../../protocol/model/fabric.js";
import { foldHostlist } from "../../../text/hostlist.js";
import { compareNaturally } from "../../../text/natural-order.js";
import type { Administration } from "../../admin/administration.js";
import type { Fabric } from "../../fabric/fabric.js";
import type { Sweep } from "../../fabric/sweeps.js";
import type { Network } from "../../links/network.js";
import type { Targets } from "../../messaging/targets.js";
import type { KnownNodes } from "../../store/known-nodes.js";
import type { Handlers } from "../handlers.js";
import type { Session } from "../session.js";

interface FabricServices {
  settings: { node: string; tos: number | null };
  fabric: Pick<Fabric, "caller" | "sweeps">;
  admin: Pick<Administration, "administrators" | "log">;
  targets: Pick<Targets, "resolveNode">;
  network: Pick<Network, "configuredNames" | "isForgotten" | "isLinked">;
  knownNodes: Pick<KnownNodes, "names" | "has" | "addressesOf">;
}

const resultWaitMs = 250;
const pathsPerPage = 5000;

export function fabricMethods(
  services: FabricServices,
): Handlers<"fabric.ports" | "fabric.counters" | "fabric.sweep" | "fabric.result" | "fabric.stop"> {
  const { settings, fabric, admin, targets, network, knownNodes } = services;
  const sweeps = new WeakMap<Session, Sweep & { named: string[] | undefined }>();

  function chooseNodes(named: string[] | undefined): string[] {
    if (named) return [...new Set(named.map((name) => targets.resolveNode(name)))];
    // A peer that is configured as gpu01-ib and has not been dialled yet may be known as gpu01.
    const unknown = network.configuredNames.filter(
      (name) => !knownNodes.has(name.replace(/-[a-z]+\d?$/, "")),
    );
    return [...new Set([settings.node, ...knownNodes.names, ...unknown])].filter(
      (node) => !network.isForgotten(node),
    );
  }

  function checkCount(nodes: string[]): string[] {
    if (nodes.length <= limits.fabricNodes) return nodes;
    throw new ChatError(
      "limit",
      `This node knows ${nodes.length} nodes. Name at most ${limits.fabricNodes} of them.`,
    );
  }

  /** A daemon that listened nowhere belonged to a job, so nobody misses it unless they named it. */
  function worthListing(absent: AbsentNode[], named: string[] | undefined): AbsentNode[] {
    const isMissed = ({ node, status }: AbsentNode) => {
      const { tcp, rdma } = knownNodes.addressesOf(node);
      return (
        named ||
        status !== "silent" ||
        tcp.length + rdma.length > 0 ||
        !knownNodes.has(node) ||
        network.isLinked(node)
      );
    };
    return absent.filter(isMissed).sort((a, b) => compareNaturally(a.node, b.node));
  }

  async function survey<N extends "ports" | "counters">(name: N, named: string[] | undefined) {
    const requests = sameRequest(checkCount(chooseNodes(named)), { do: name } as never);
    const { answers, absent } = await fabric.caller.ask<N>(requests);
    const nodes = [...answers.keys()].sort(compareNaturally);
    return {
      nodes,
      absent: worthListing(absent, named),
      found: [...answers].map(([node, answer]) => ({ node, ...answer })),
    };
  }

  function sweepOf(session: Session) {
    const sweep = sweeps.get(session);
    if (!sweep) throw new ChatError("not_found", "This connection has not started a sweep.");
    return sweep;
  }

  return {
    async "fabric.ports"(params) {
      const { found, ...asked } = await survey("ports", params.nodes);
      return { ...asked, ...comparePorts(found) };
    },

    async "fabric.counters"(params) {
      const { found, ...asked } = await survey("counters", params.nodes);
      const counters = rankCounters(found);
      return {
        ...asked,
        counters: counters.slice(0, limits.fabricCounters),
        more: counters.length > limits.fabricCounters,
      };
    },

    async "fabric.sweep"({ nodes: named, local, tos, bandwidth, timeoutMs }, session) {
      if (local) {
        if (tos !== undefined || bandwidth || timeoutMs !== undefined)
          throw new ChatError(
            "invalid",
            "A local sweep uses the daemon's traffic class, no bulk traffic and its own time limit.",
          );
        const { sweep, repeated } = fabric.sweeps.startLocal(chooseNodes(named), settings.tos);
        sweeps.set(session, { ...sweep, named });
        return { repeated };
      }
      await admin.administrators.check(session);
      const nodes = checkCount(chooseNodes(named));
      const options = { nodes, tos: tos ?? settings.tos, bandwidth: bandwidth === true };
      const sweep = fabric.sweeps.start(options, timeoutMs ?? defaultSweepMs);
      sweeps.set(session, { ...sweep, named });
      const stopListening = session.whenClosed(() => sweep.coordinator.stop("stopped"));
      sweep.finished.then(stopListening, stopListening);
      await admin.log.record(session.reader.user, "sweep", foldHostlist(nodes));
      return { repeated: false };
    },

    async "fabric.result"({ skip = 0 }, session) {
      const { coordinator, finished, named } = sweepOf(session);
      const result = await Promise.race([finished, sleep(resultWaitMs)]);
      if (!result) return { ...coordinator.progress, report: null, paths: [], more: false };
      const { report, paths } = result;
      return {
        tested: report.tested,
        planned: report.tested,
        report: { ...report, absent: worthListing(report.absent, named) },
        paths: paths.slice(skip, skip + pathsPerPage),
        more: paths.length > skip + pathsPerPage,
      };
    },

    "fabric.stop"(_, session) {
      const { coordinator, local } = sweepOf(session);
      if (!local) coordinator.stop("stopped");
      return {};
    },
  };
}

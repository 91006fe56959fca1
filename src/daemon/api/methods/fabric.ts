import { setTimeout as sleep } from "node:timers/promises";
import { ChatError } from "../../../errors.js";
import { comparePorts } from "../../../fabric/survey/drift.js";
import { nearest } from "../../../fabric/survey/neighbours.js";
import { rankCounters } from "../../../fabric/survey/trouble.js";
import { sameRequest } from "../../../fabric/sweep/coordinator.js";
import { defaultSweepMs, limits } from "../../../limits.js";
import type { AbsentNode } from "../../../protocol/model/fabric.js";
import { parseNodeName } from "../../../protocol/model/names.js";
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
  targets: Pick<Targets, "isNode" | "resolveNode">;
  network: Pick<Network, "configuredNames" | "isForgotten" | "nodeForHost">;
  knownNodes: Pick<KnownNodes, "names" | "has" | "addressesOf">;
}

const resultWaitMs = 250;
const pathsPerPage = 5000;

export function fabricMethods(
  services: FabricServices,
): Handlers<"fabric.ports" | "fabric.counters" | "fabric.sweep" | "fabric.result" | "fabric.stop"> {
  const { settings, fabric, admin, targets, network, knownNodes } = services;
  const sweeps = new WeakMap<Session, Sweep>();

  /** A job's hostlist may include a node that has never run a daemon. It is asked anyway, and so is listed as silent. */
  function resolveAll(named: string[]): string[] {
    const names = named.map(parseNodeName);
    const found = names.map((name) => (targets.isNode(name) ? name : network.nodeForHost(name)));
    if (!found.some((node) => node !== null && !network.isForgotten(node)))
      targets.resolveNode(names[0] ?? "");
    return [...new Set(found.map((node, at) => node ?? (names[at] as string)))];
  }

  function chooseNodes(named: string[] | undefined): string[] {
    if (named) return resolveAll(named);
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

  function explained(absent: AbsentNode[]): AbsentNode[] {
    const explain = (entry: AbsentNode): AbsentNode => {
      const { tcp, rdma } = knownNodes.addressesOf(entry.node);
      if (entry.status !== "silent" || tcp.length + rdma.length > 0) return entry;
      const hint = knownNodes.has(entry.node)
        ? "A daemon with --no-listen may belong to a job that has ended."
        : "No daemon of that name has been seen.";
      return { ...entry, reason: `${entry.reason} ${hint}` };
    };
    return absent.map(explain).sort((a, b) => compareNaturally(a.node, b.node));
  }

  async function survey<N extends "ports" | "counters">(name: N, asked: string[]) {
    const { answers, absent } = await fabric.caller.ask<N>(
      sameRequest(checkCount(asked), { do: name } as never),
    );
    const found = [...answers]
      .map(([node, answer]) => ({ node, ...answer }))
      .sort((a, b) => compareNaturally(a.node, b.node));
    return { nodes: found.map(({ node }) => node), absent: explained(absent), found };
  }

  function sweepOf(session: Session) {
    const sweep = sweeps.get(session);
    if (!sweep) throw new ChatError("not_found", "This connection has not started a sweep.");
    return sweep;
  }

  return {
    async "fabric.ports"(params) {
      const wanted = chooseNodes(params.nodes);
      // One node can differ only from others, so its neighbours are asked too.
      const [only, second] = wanted;
      const { found, nodes, absent } = await survey(
        "ports",
        only && !second ? nearest(only, chooseNodes(undefined)) : wanted,
      );
      const { ports, drifts } = comparePorts(found);
      const isWanted = ({ node }: { node: string }) => second !== undefined || node === only;
      return {
        nodes: nodes.filter((node) => isWanted({ node })),
        absent: absent.filter(isWanted),
        ports: ports.filter(isWanted),
        drifts: drifts.filter(isWanted),
      };
    },

    async "fabric.counters"(params) {
      const { found, ...asked } = await survey("counters", chooseNodes(params.nodes));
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
        sweeps.set(session, sweep);
        return { repeated };
      }
      await admin.administrators.check(session);
      const nodes = checkCount(chooseNodes(named));
      const options = { nodes, tos: tos ?? settings.tos, bandwidth: bandwidth === true };
      const sweep = fabric.sweeps.start(options, timeoutMs ?? defaultSweepMs);
      sweeps.set(session, sweep);
      const stopListening = session.whenClosed(() => sweep.coordinator.stop("stopped"));
      sweep.finished.then(stopListening, stopListening);
      await admin.log.record(session.reader.user, "sweep", foldHostlist(nodes));
      return { repeated: false };
    },

    async "fabric.result"({ skip = 0 }, session) {
      const { coordinator, finished } = sweepOf(session);
      const result = await Promise.race([finished, sleep(resultWaitMs)]);
      if (!result) return { ...coordinator.progress, report: null, paths: [], more: false };
      const { report, paths } = result;
      return {
        tested: report.tested,
        planned: report.tested,
        report: { ...report, absent: explained(report.absent) },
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

// A model of a large fabric with planted faults, on which the real sweep coordinator runs.
import {
  type Answers,
  type Cluster,
  Coordinator,
  type SweepOptions,
} from "../src/fabric/sweep/coordinator.js";
import { encodeFrame } from "../src/protocol/wire/codec.js";
import type {
  AnswerOf,
  FabricRequest,
  ListeningPort,
  Probe,
  ProbeResult,
  RequestName,
  RequestOf,
} from "../src/protocol/wire/fabric.js";
import type { Body } from "../src/protocol/wire/frames.js";
import { Random } from "../src/random.js";

/** `node` and `other` count from 0. A leaf switch has the ports of `portsPerLeaf` nodes from `node` on. */
export type FabricFault =
  | { kind: "dead" | "down" | "mtu" | "slow" | "leaf"; node: number; rail: number }
  | { kind: "loss"; node: number; rail: number; share: number }
  | { kind: "pair"; node: number; other: number; rail: number }
  | { kind: "busy"; node: number };

export const portsPerLeaf = 32;

/** The times that the model assumes, in milliseconds. None of them was measured on hardware. */
export const assumedMs = {
  /** A request and its answer, through a hub. */
  relay: 1,
  /** The coordinator's work for each node that it asks. */
  perRequest: 0.1,
  /** Making and destroying one queue pair. A node does one at a time, and needs two for each path. */
  queuePair: 5,
  /** A node runs one round trip at a time, too. */
  roundTrip: 0.05,
  retransmission: 67,
};
const tripsPerProbe = 210;

export const nodeName = (node: number): string => `gpu${String(node + 1).padStart(4, "0")}`;
const numberOf = (name: string) => Number(name.slice(3)) - 1;

export class SimulatedFabric implements Cluster {
  elapsedMs = 0;
  /** The frames that the coordinator has sent and received. */
  bytes = 0;
  /** Called with each round's requests. */
  onRound: (requests: Map<string, RequestOf<"probe">>) => void = () => {};
  readonly #random: Random;

  constructor(
    private readonly nodes: number,
    private readonly rails: number,
    private readonly faults: FabricFault[],
    seed: number,
  ) {
    this.#random = new Random(seed);
  }

  sweep(options: Partial<SweepOptions> = {}) {
    const nodes = Array.from({ length: this.nodes }, (_, node) => nodeName(node));
    const plain = {
      node: nodeName(0),
      nodes,
      sweep: "0".repeat(32),
      local: false,
      tos: null,
      bandwidth: false,
    };
    return new Coordinator(this, { ...plain, ...options }).run();
  }

  async ask<N extends RequestName>(requests: Map<string, RequestOf<N>>): Promise<Answers<N>> {
    const answers = new Map<string, unknown>();
    const id = "0".repeat(12);
    let slowestMs = 0;
    if (requests.values().next().value?.do === "probe")
      this.onRound(requests as Map<string, RequestOf<"probe">>);
    for (const [node, request] of requests) {
      const { answer, ms } = this.#answer(numberOf(node), request);
      const bodies: Body[] = [
        { t: "fabric?", id, request },
        { t: "fabric", id, answer },
      ];
      // A request is repeated, and acknowledged, for each second that it takes.
      for (let second = 1; second <= ms / 1000; second++)
        bodies.push({ t: "fabric?", id, request }, { t: "fabric-wait", id });
      for (const body of bodies)
        this.bytes += encodeFrame({ t: "routed", path: [nodeName(0), "hub1", node], body }).length;
      answers.set(node, answer);
      slowestMs = Math.max(slowestMs, ms);
    }
    this.elapsedMs += assumedMs.relay + requests.size * assumedMs.perRequest + slowestMs;
    return { answers: answers as Map<string, AnswerOf<N>>, absent: [] };
  }

  #answer(node: number, request: FabricRequest): { answer: unknown; ms: number } {
    if (request.do === "open") {
      const ports = Array.from({ length: this.rails }, (_, rail) => this.#port(node, rail));
      return { answer: { ports }, ms: 1000 };
    }
    if (request.do !== "probe") return { answer: {}, ms: 0 };
    const outcomes = request.probes.map((probe) => this.#probe(node, probe, request.timeoutMs));
    const workMs = outcomes.length * (2 * assumedMs.queuePair + tripsPerProbe * assumedMs.roundTrip);
    // A node waits for all its connections at once, and then times them one by one.
    const waitsMs = (failed: boolean) =>
      outcomes.flatMap(([{ result }, ms]) => ((result === "failed") === failed ? ms : []));
    return {
      answer: { results: outcomes.map(([result]) => result), frozenMs: 0 },
      ms:
        workMs +
        Math.max(
          ...waitsMs(true),
          waitsMs(false).reduce((sum, ms) => sum + ms, 0),
        ),
    };
  }

  #port(node: number, rail: number): ListeningPort {
    const down = this.faults.some(
      (fault) => fault.kind === "down" && fault.node === node && fault.rail === rail,
    );
    return {
      ...{
        device: `mlx5_${rail}`,
        port: 1,
        state: down ? "down" : "active",
        physicalState: null,
        standby: false,
      },
      ...{ linkLayer: "InfiniBand", model: "MT_0000000838", firmware: "28.41.1000", mtu: 4092 },
      ...{ rate: "400 Gb/sec (4X NDR)", width: "4X", gids: "0:v1/link-local", netdev: `ib${rail}` },
      ...{ pci: `0000:${rail + 1}0:00.0`, pcieSpeed: "32.0 GT/s PCIe", pcieWidth: "16" },
      ...{ address: `10.${rail}.${node >> 8}.${node & 255}`, listenPort: 40_000 + rail, problem: null },
    };
  }

  /** Returns the result, and how long the test spends waiting. */
  #probe(from: number, { host, timed }: Probe, timeoutMs: number): [ProbeResult, waitMs: number] {
    const [, rail, high = 0, low = 0] = host.split(".").map(Number);
    const to = high * 256 + low;
    const random = this.#random;
    // A healthy path has noise, a rare stall, and a rarer failure.
    const delaysUs = { fromDelayUs: 0, toDelayUs: 0 };
    let [extraUs, lossShare, failShare] = [random.logUniform(1, 60), 0.000_002, 0.000_1];
    for (const fault of this.faults) {
      const touches = fault.node === from || fault.node === to;
      const isBehind = (node: number) => node >= fault.node && node < fault.node + portsPerLeaf;
      if (fault.kind === "busy") {
        const busyUs = random.logUniform(500, 20_000);
        if (touches) extraUs += busyUs;
        if (touches)
          delaysUs[fault.node === from ? "fromDelayUs" : "toDelayUs"] = Math.round(
            busyUs * random.logUniform(0.1, 2),
          );
      } else if (fault.rail !== rail) continue;
      else if (fault.kind === "leaf" && isBehind(from) !== isBehind(to)) failShare = 1;
      else if (!touches) continue;
      else if (fault.kind === "dead" || (fault.kind === "pair" && [from, to].includes(fault.other)))
        failShare = 1;
      else if (fault.kind === "slow") extraUs += 2000;
      else if (fault.kind === "loss")
        [lossShare, failShare] = [fault.share, Math.max(failShare, 2 * fault.share)];
      // The side that connects chooses the MTU, so only connections to this port fail.
      else if (fault.kind === "mtu" && fault.node === to)
        return [
          { result: "mtu", error: "Large messages did not get through." },
          8 * assumedMs.retransmission,
        ];
    }
    if (random.chance(failShare)) return [{ result: "failed", error: "No connection." }, timeoutMs];
    if (!timed) return [{ result: "passed" }, 0];
    let stalls = 0;
    if (lossShare > 0.001)
      for (let packet = 0; packet < 200; packet++) stalls += Number(random.chance(lossShare));
    else stalls = Number(random.chance(200 * lossShare));
    const us = Math.round(1000 * assumedMs.roundTrip + extraUs);
    const times = { bestUs: us, medianUs: us + 5, p99Us: 2 * us, largeUs: us + 10, bulkUs: null };
    const waitMs = Math.min(3000, stalls * assumedMs.retransmission + (tripsPerProbe * extraUs) / 1000);
    return [{ result: "done", stalls, ...times, ...delaysUs }, waitMs];
  }
}

import { ChatError } from "../../errors.js";
import { type Deadlock, findDeadlock } from "./deadlock.js";
import type { Flow } from "./flow.js";
import { Network } from "./network.js";
import { measurePath } from "./routing.js";
import type { FlowSpec, ModeName, Scenario } from "./scenario.js";
import { Timer } from "./timeline.js";
import { plainSizes } from "./wire.js";
import type { Counters } from "./world.js";

export interface Completion {
  spec: FlowSpec;
  sourcePort: number;
  /** From the flow's start until its sender had the last ACK. */
  ns: number;
  /** What that would have been on an empty fabric. */
  idealNs: number;
}

export interface Unfinished {
  /** Flows are numbered from 0, in the scenario's order. */
  flow: number;
  cause: "retries" | "deadlock" | "stop time" | "late start";
  ackedBytes: number;
}

export interface Outcome {
  mode: ModeName;
  flows: readonly FlowSpec[];
  /** These are in the order in which they finished. */
  completions: Completion[];
  unfinished: Unfinished[];
  deadlock: Deadlock | null;
  counters: Counters;
  /** The switch whose queue was the deepest, and the node at the other end of that port. */
  deepestQueue: { node: number; peer: number; peerIsSwitch: boolean } | null;
}

/** Runs a scenario's flows on its network. Its clock starts with the first flow, so that times stay small integers. */
export class Simulation {
  readonly network: Network;
  /** The flows that have started and not finished, by number. */
  readonly running = new Map<number, Flow>();
  /** It is called just before a flow's first packet. */
  onStart: (index: number, flow: Flow) => void = () => {};
  readonly #originNs: number;
  readonly #stopNs: number;
  readonly #startOrder: number[];
  #started = 0;
  readonly #completions: Completion[] = [];

  constructor(
    readonly scenario: Scenario,
    seed: number,
  ) {
    const { topology, flows, settings } = scenario;
    this.network = new Network(topology, settings, seed);
    for (const [index, flow] of flows.entries()) {
      const obstacle = this.network.obstacleFor(flow);
      if (obstacle) throw new ChatError("invalid", `Flow ${index} cannot run, because ${obstacle}.`);
    }
    const startOf = (index: number | undefined) => flows[index ?? -1]?.startNs ?? 0;
    this.#startOrder = [...flows.keys()].sort((a, b) => startOf(a) - startOf(b));
    this.#originNs = startOf(this.#startOrder[0]);
    this.#stopNs = settings.stopNs - this.#originNs;
    if (flows.length > 0) this.network.world.timeline.schedule(0, this.#starter);
  }

  get isOver(): boolean {
    const { nextNs } = this.network.world.timeline;
    const allFinished = this.#completions.length === this.scenario.flows.length;
    return allFinished || nextNs === Number.POSITIVE_INFINITY || nextNs > this.#stopNs;
  }

  /** Returns whether it reached `ns`. It stops sooner after about `mostEvents`, so that the caller can show progress. */
  runUntil(ns: number, mostEvents?: number): boolean {
    return this.network.world.timeline.runUntil(Math.min(ns, this.#stopNs), mostEvents);
  }

  run(): Outcome {
    while (!this.isOver) this.runUntil(Number.POSITIVE_INFINITY);
    return this.outcome();
  }

  outcome(): Outcome {
    const { world, ports } = this.network;
    const { flows, settings } = this.scenario;
    const isStill = world.timeline.nextNs === Number.POSITIVE_INFINITY;
    const deadlock = isStill && this.running.size > 0 ? findDeadlock(ports) : null;
    const unfinished = [...this.running.keys(), ...this.#startOrder.slice(this.#started)]
      .sort((a, b) => a - b)
      .map((index): Unfinished => {
        const flow = this.running.get(index);
        const stuck = deadlock ? "deadlock" : "stop time";
        const cause = flow ? (flow.gaveUp ? "retries" : stuck) : "late start";
        return { flow: index, cause, ackedBytes: flow?.ackedBytes ?? 0 };
      });
    const { counters, deepestPort: port } = world;
    const deepestQueue = port && { node: port.node, peer: port.peer.node, peerIsSwitch: port.peer.isSwitch };
    return {
      mode: settings.mode,
      flows,
      completions: this.#completions,
      unfinished,
      deadlock,
      counters,
      deepestQueue,
    };
  }

  readonly #starter = new Timer(() => {
    const { timeline } = this.network.world;
    for (; this.#started < this.#startOrder.length; this.#started++) {
      const index = this.#startOrder[this.#started] as number;
      const spec = this.scenario.flows[index] as FlowSpec;
      const startNs = spec.startNs - this.#originNs;
      if (startNs > timeline.now) return timeline.schedule(startNs, this.#starter);
      this.#start(index, spec, startNs);
    }
  });

  #start(index: number, spec: FlowSpec, startNs: number): void {
    const { timeline, settings } = this.network.world;
    const { flow, sourcePort } = this.network.open(spec, {
      ended: ({ gaveUp, route }) => {
        if (gaveUp) return;
        this.running.delete(index);
        const { roundTripNs, rate } = measurePath(route.there, settings.payloadBytes);
        const wireBytes = spec.bytes + Math.ceil(spec.bytes / settings.payloadBytes) * plainSizes.headerBytes;
        const idealNs = roundTripNs + Math.floor((wireBytes * 8e9) / rate);
        this.#completions.push({ spec, sourcePort, ns: timeline.now - startNs, idealNs });
      },
    });
    this.running.set(index, flow);
    this.onStart(index, flow);
    flow.write(spec.bytes);
  }
}

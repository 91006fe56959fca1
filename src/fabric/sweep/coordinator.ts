// Runs a sweep from one node. It reaches the others only through `Cluster`, so a simulation can run the same code.
import { ChatError } from "../../errors.js";
import type { AbsentNode, PathReport, SweepReport } from "../../protocol/model/fabric.js";
import type { AnswerOf, Probe, ProbeResult, RequestName, RequestOf } from "../../protocol/wire/fabric.js";
import { Baseline, joinDirections } from "./judge.js";
import { RailSweep } from "./rail-sweep.js";
import { type End, findRails, type Rail } from "./rails.js";
import { type Pair, scheduleFrom, scheduleRail } from "./schedule.js";
import { findBusyNodes, findLateNodes, reachVerdict } from "./verdict.js";

export interface Answers<N extends RequestName> {
  answers: Map<string, AnswerOf<N>>;
  absent: AbsentNode[];
}

export interface Cluster {
  /** Sends each node its request, and resolves when all have answered or been given up. */
  ask<N extends RequestName>(requests: Map<string, RequestOf<N>>): Promise<Answers<N>>;
}

export interface SweepOptions extends Omit<RequestOf<"open">, "do"> {
  /** The node that runs the sweep. */
  node: string;
  nodes: string[];
}

export interface SweepResult {
  report: Omit<SweepReport, "time">;
  paths: PathReport[];
}

/** A second test waits for longer, because a lost connection request is sent again only after about four seconds. */
const timeoutsMs = { first: 2000, again: 5000 };

export function sameRequest<R>(nodes: Iterable<string>, request: R): Map<string, R> {
  return new Map([...nodes].map((node) => [node, request]));
}

export class Coordinator {
  /** The nodes that are listening for this sweep. */
  readonly #joined = new Set<string>();
  readonly #absent: AbsentNode[] = [];
  readonly #busy: string[] = [];
  #sweeps: RailSweep[] = [];
  #rounds = 0;
  /** How many paths are having their first test now. */
  #inFlight = 0;
  #ending: SweepReport["ending"] | undefined;

  constructor(
    private readonly cluster: Cluster,
    private readonly options: SweepOptions,
  ) {}

  get progress(): { tested: number; planned: number } {
    const tested = this.#sweeps.reduce((sum, sweep) => sum + sweep.tested, 0);
    return {
      tested,
      planned: this.#sweeps.reduce((sum, sweep) => sum + sweep.remaining, tested + this.#inFlight),
    };
  }

  /** Ends the sweep after its present round. */
  stop(ending: "stopped" | "timeout"): void {
    this.#ending ??= ending;
  }

  /** Nodes close their listeners unless this is called every few seconds. */
  renew(): Promise<unknown> {
    return this.cluster.ask<"renew">(sameRequest(this.#joined, { do: "renew", sweep: this.options.sweep }));
  }

  async run(): Promise<SweepResult> {
    try {
      return await this.#sweep();
    } finally {
      const joined = [...this.#joined];
      this.#joined.clear();
      await this.cluster.ask<"close">(sameRequest(joined, { do: "close", sweep: this.options.sweep }));
    }
  }

  async #sweep(): Promise<SweepResult> {
    const { node, local } = this.options;
    const { rails, untested } = findRails(await this.#open());
    const nodes = this.#joined.size;
    const baselines = new Map(rails.map(({ type }) => [type, new Baseline()]));
    const scheduleOf = ({ ends }: Rail) =>
      local
        ? scheduleFrom(
            ends.findIndex((end) => end.node === node),
            ends.length,
          )
        : scheduleRail(ends.length);
    this.#sweeps = rails
      .filter(({ ends }) => !local || ends.some((end) => end.node === node))
      .map((rail) => new RailSweep(rail, scheduleOf(rail), baselines.get(rail.type) as Baseline));
    while (!this.#ending) await this.#runRound();

    const { paths, ...verdict } = reachVerdict(this.#sweeps);
    const pairsOn = ({ rail: { ends } }: RailSweep) => (ends.length - 1) * (local ? 1 : ends.length / 2);
    const report = {
      node,
      ending: this.#ending,
      nodes,
      rails: this.#sweeps.length,
      rounds: this.#rounds,
      pairs: this.#sweeps.reduce((sum, sweep) => sum + pairsOn(sweep), 0),
      failed: paths.filter(({ ok }) => !ok).length,
      sampled: this.#sweeps.some(({ schedule }) => schedule.sampled),
      ...verdict,
      untested: [...untested, ...verdict.untested].filter((port) => !local || port.node === node),
      absent: this.#absent,
      busy: [...new Set([...this.#busy, ...findLateNodes(paths)])],
    };
    return { report, paths };
  }

  async #open() {
    const { nodes, sweep, local, tos, bandwidth } = this.options;
    const { answers, absent } = await this.cluster.ask<"open">(
      sameRequest(nodes, { do: "open", sweep, local, tos, bandwidth }),
    );
    this.#absent.push(...absent);
    for (const [node, { busyWith }] of answers) if (busyWith === undefined) this.#joined.add(node);
    for (const [node, { busyWith }] of answers) {
      if (busyWith === undefined) continue;
      const reason = `A sweep from ${busyWith} is running.`;
      if (!local)
        throw new ChatError("limit", `${reason} Only one runs at a time, so try again when it has ended.`);
      this.#absent.push({ node, status: "error", reason });
    }
    return [...answers].flatMap(([node, { ports }]) => (this.#joined.has(node) ? { node, ports } : []));
  }

  async #runRound(): Promise<void> {
    const tests = this.#sweeps.flatMap((sweep) => sweep.nextRound().map((pair) => ({ sweep, pair })));
    if (tests.length === 0) {
      this.#ending = "complete";
      return;
    }
    this.#rounds++;
    this.#inFlight = tests.filter(({ sweep, pair }) => !sweep.hasTested(pair)).length;
    const requests = new Map<string, RequestOf<"probe">>();
    /** Adds one direction to its node's request, and returns its place there. */
    const addProbe = (
      { node, device, port }: End,
      { host, listenPort }: End,
      timed: boolean,
      again: boolean,
    ): number => {
      const request = requests.get(node) ?? {
        do: "probe",
        sweep: this.options.sweep,
        probes: [] as Probe[],
        timeoutMs: timeoutsMs.first,
      };
      requests.set(node, request);
      if (again) request.timeoutMs = timeoutsMs.again;
      return request.probes.push({ device, port, host, listenPort, timed }) - 1;
    };
    const places = tests.map(({ sweep, pair }): Pair => {
      const [from, to, again] = [sweep.end(pair[0]), sweep.end(pair[1]), sweep.hasTested(pair)];
      // The side that connects chooses the MTU, so a wrong one may show in only one direction.
      return [addProbe(from, to, true, again), addProbe(to, from, false, again)];
    });

    const { answers, absent } = await this.cluster.ask<"probe">(requests);
    this.#inFlight = 0;
    for (const gone of absent) this.#drop(gone);
    let baselineChanged = false;
    for (const [at, { sweep, pair }] of tests.entries()) {
      const [from, to] = pair.map((port) => answers.get(sweep.end(port).node));
      if (!from || !to) continue;
      const [there, back] = [from, to].map(
        ({ results }, side): ProbeResult =>
          results[places[at]?.[side] ?? 0] ?? { result: "untested", error: "A node left this test out." },
      ) as [ProbeResult, ProbeResult];
      const attempt = joinDirections(there, back, Math.max(from.frozenMs, to.frozenMs));
      if (sweep.record(pair, attempt)) baselineChanged = true;
    }
    if (baselineChanged) for (const sweep of this.#sweeps) sweep.rejudge();
    for (const node of findBusyNodes(this.#sweeps)) {
      this.#busy.push(node);
      for (const sweep of this.#sweeps) sweep.excuse(node);
    }
  }

  #drop(gone: AbsentNode): void {
    this.#joined.delete(gone.node);
    this.#absent.push(
      gone.status === "silent" ? { ...gone, reason: "The daemon fell silent during the sweep." } : gone,
    );
    for (const sweep of this.#sweeps) sweep.drop(gone.node);
  }
}

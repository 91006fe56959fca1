import { type Blame, blame, looksBroken, type Tally } from "./blame.js";
import { type Attempt, type Baseline, type Judgement, judge } from "./judge.js";
import type { End, Rail } from "./rails.js";
import type { Pair, Schedule } from "./schedule.js";

export interface Path extends Judgement {
  pair: Pair;
  attempts: Attempt[];
}

/** A port with this many bad paths, and few good ones, confirms them without a second test of each. */
const corroboratingPaths = 4;
/** Each path of a dead port costs a timeout. So on a rail of more than `smallRail` ports, this many settle the matter. */
const settlingPaths = 8;
const smallRail = 17;

/**
 * Chooses each round of one rail from what the earlier rounds found. The schedule comes first, then second tests of
 * the paths that looked bad, and on a sampled rail all the other pairs of each suspect.
 */
export class RailSweep {
  /** The paths that have been tested, by `#keyOf`. */
  readonly #paths = new Map<number, Path>();
  /** Those that are not good. */
  readonly #troubled = new Set<Path>();
  /** Those that are good only because their hosts were late. */
  readonly #excused = new Set<Path>();
  readonly #tallies: Tally[];
  readonly #peakDelaysUs: number[] = [];
  readonly #gone = new Set<number>();
  readonly #busy = new Set<number>();
  /** For each suspect, the next partner to consider. */
  readonly #cursors = new Map<number, number>();
  #scheduledRounds = 0;
  #blame: Blame | undefined;

  constructor(
    readonly rail: Rail,
    readonly schedule: Schedule,
    readonly baseline: Baseline,
  ) {
    this.#tallies = rail.ends.map(() => ({ good: 0, bad: 0 }));
  }

  get paths(): Iterable<Path> {
    return this.#paths.values();
  }

  get tested(): number {
    return this.#paths.size;
  }

  /** About how many paths are still to be tested. */
  get remaining(): number {
    const { rounds, sampled } = this.schedule;
    const scheduled = (rounds.length - this.#scheduledRounds) * (rounds[0]?.length ?? 0);
    const followUps = sampled ? [...this.#cursors].filter(([port]) => this.#isOpen(port)) : [];
    return followUps.reduce((sum, [, next]) => sum + this.rail.ends.length - next, scheduled);
  }

  /** The paths that are bad for certain. */
  get badPaths(): Path[] {
    return [...this.#troubled].filter((path) => this.isBad(path));
  }

  get blame(): Blame {
    this.#blame ??= blame(
      this.badPaths.map(({ pair }) => pair),
      (port) => this.tallyOf(port),
    );
    return this.#blame;
  }

  end(port: number): End {
    return this.rail.ends[port] as End;
  }

  /** A doubtful path counts as bad here. */
  tallyOf(port: number): Tally {
    return this.#tallies[port] as Tally;
  }

  isBad({ state, fault, pair, shown }: Path): boolean {
    if (state === "doubtful") return pair.some((port) => this.#isBroken(port, corroboratingPaths));
    if (state !== "bad") return false;
    if (fault !== "slow" || pair.some((port) => this.#isBroken(port, 2))) return true;
    // One slow path among good ones is weak evidence, so it must outweigh the worst delay that either host has shown.
    const delayUs = Math.max(...pair.map((port) => this.#peakDelaysUs[port] ?? 0));
    return this.baseline.slowness(shown, delayUs) !== null;
  }

  hasTested(pair: Pair): boolean {
    return this.#paths.has(this.#keyOf(pair));
  }

  /** Returns no pairs when the rail is finished. */
  nextRound(): Pair[] {
    const isOpen = (pair: Pair) => pair.every((port) => this.#isOpen(port));
    while (this.#scheduledRounds < this.schedule.rounds.length) {
      const round = (this.schedule.rounds[this.#scheduledRounds++] ?? []).filter(isOpen);
      if (round.length > 0) return round;
    }
    const used = new Set<number>();
    const take = (pair: Pair) =>
      !pair.some((port) => used.has(port)) && isOpen(pair) && used.add(pair[0]).add(pair[1]);
    const troubled = [...this.#troubled];
    const slowPorts = new Set(
      troubled.flatMap(({ state, fault, pair }) => (state === "bad" && fault === "slow" ? pair : [])),
    );
    const excused = [...this.#excused].filter(({ pair }) => pair.some((port) => slowPorts.has(port)));
    const retests = [...troubled, ...excused].filter(
      (path) => path.retest && !this.isBad(path) && take(path.pair),
    );
    if (retests.length > 0 || !this.schedule.sampled) return retests.map(({ pair }) => pair);
    return [...this.blame.keys()].flatMap((port) => {
      const pair = this.#nextPairOf(port);
      return pair && take(pair) ? [pair] : [];
    });
  }

  /** Returns whether the baseline has changed, after which every rail that shares it must `rejudge`. */
  record(pair: Pair, attempt: Attempt): boolean {
    const known = this.#paths.get(this.#keyOf(pair));
    const changed = !known && this.baseline.add(attempt);
    const path: Path = known ?? {
      pair,
      attempts: [],
      state: "unknown",
      fault: null,
      shown: attempt,
      retest: false,
    };
    this.#paths.set(this.#keyOf(pair), path);
    if (attempt.result === "done") {
      for (const [side, port] of pair.entries()) {
        const delayUs = side === 0 ? attempt.fromDelayUs : attempt.toDelayUs;
        this.#peakDelaysUs[port] = Math.max(this.#peakDelaysUs[port] ?? 0, delayUs);
      }
    }
    path.attempts = [...path.attempts, attempt];
    this.#judge(path);
    return changed;
  }

  rejudge(): void {
    for (const path of this.#paths.values()) this.#judge(path);
  }

  /** Leaves out a node that has stopped answering. */
  drop(node: string): void {
    this.#gone.add(this.#portOf(node));
  }

  /** Stops holding the times of a busy node against any port. */
  excuse(node: string): void {
    this.#busy.add(this.#portOf(node));
    for (const path of [...this.#troubled, ...this.#excused]) this.#judge(path);
  }

  #portOf(node: string): number {
    return this.rail.ends.findIndex((end) => end.node === node);
  }

  #judge(path: Path): void {
    const count = (step: number) => {
      if (path.state === "unknown") return;
      for (const port of path.pair) this.tallyOf(port)[path.state === "good" ? "good" : "bad"] += step;
    };
    count(-1);
    const isTimed = !path.pair.some((port) => this.#busy.has(port));
    // Among thousands of paths, some fail twice by chance.
    const badTestsNeeded = this.rail.ends.length > smallRail ? 3 : 2;
    Object.assign(path, judge(path.attempts, isTimed ? this.baseline : null, badTestsNeeded));
    count(1);
    if (path.state === "good") this.#troubled.delete(path);
    else this.#troubled.add(path);
    if (path.state === "good" && path.retest) this.#excused.add(path);
    else this.#excused.delete(path);
    this.#blame = undefined;
  }

  #nextPairOf(port: number): Pair | null {
    const count = this.rail.ends.length;
    if (!this.#isOpen(port)) return null;
    for (let step = this.#cursors.get(port) ?? 1; step <= count; step++) {
      this.#cursors.set(port, step);
      const pair: Pair = [port, (port + step) % count];
      if (step < count && this.#isOpen(pair[1]) && !this.hasTested(pair)) return pair;
    }
    return null;
  }

  #isBroken(port: number, paths: number): boolean {
    return this.tallyOf(port).bad >= paths && looksBroken(this.tallyOf(port));
  }

  /** Whether another test of the port could tell anything. */
  #isOpen(port: number): boolean {
    const settled = this.rail.ends.length > smallRail && this.#isBroken(port, settlingPaths);
    return !settled && !this.#gone.has(port) && this.end(port).defect === null;
  }

  #keyOf([from, to]: Pair): number {
    return Math.min(from, to) * this.rail.ends.length + Math.max(from, to);
  }
}

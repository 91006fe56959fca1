// Decides from a path's tests whether it is bad. One bad test is never enough, and a busy host is no evidence.
import type { PathFault } from "../../protocol/model/fabric.js";
import type { ProbeResult, ProbeTimes } from "../../protocol/wire/fabric.js";

/** One test of a path, in both directions. */
export type Attempt = Exclude<ProbeResult, { result: "passed" }>;

/** How many times the usual time counts as slow. There are few large messages, so their times vary more. */
const slowFactors = { bestUs: 2, largeUs: 3, bulkUs: 3 };
const measures = ["bestUs", "largeUs", "bulkUs"] as const;
type Measure = (typeof measures)[number] | "fromDelayUs" | "toDelayUs";

/** A failure says nothing about the path if either host stood still for this long. */
const excusingFreezeMs = 500;
/** Waking a sleeping processor, or crossing two more switches, takes less than this. */
const slowMarginUs = 300;
/** A host that wakes late for its timers can be several times later for a message. */
const delayFactor = 4;
const maxAttempts = 4;
const lossyStalls = 4;
const baselineSamples = 256;

const tooBusy = { result: "untested", error: "A host was too busy to take part." } as const;

/** Joins the timed test of a path with the check of its other direction. */
export function joinDirections(there: ProbeResult, back: ProbeResult, frozenMs: number): Attempt {
  const failures = [there, back].filter((result) => "error" in result);
  const [worst] = ["untested", "mtu", "failed"].flatMap((name) =>
    failures.filter(({ result }) => result === name),
  );
  if (worst) return worst.result !== "untested" && frozenMs >= excusingFreezeMs ? tooBusy : worst;
  return there.result === "done" ? there : { result: "untested", error: "A node gave no times." };
}

/** What healthy paths of one type take. It is the lower quartile, so that it holds when most paths are slow. */
export class Baseline {
  readonly #samples: ProbeTimes[] = [];
  #usual: Partial<Record<Measure, number>> = {};

  /** Returns whether the baseline has changed, which it stops doing once it has enough samples. */
  add(attempt: Attempt): boolean {
    if (attempt.result !== "done" || this.#samples.length >= baselineSamples) return false;
    this.#samples.push(attempt);
    this.#usual = {};
    return true;
  }

  usual(measure: Measure): number {
    if (this.#usual[measure] === undefined) {
      const sorted = this.#samples.map((sample) => sample[measure] ?? 0).sort((a, b) => a - b);
      this.#usual[measure] = sorted[(sorted.length - 1) >> 2] ?? 0;
    }
    return this.#usual[measure];
  }

  /** Returns the first measure by which the path is slower than the hosts' own delays can explain. */
  slowness(attempt: Attempt, leastDelayUs = 0): { us: number; usualUs: number } | null {
    if (attempt.result !== "done") return null;
    // The usual times already include the usual delays.
    const usualDelayUs = this.usual("fromDelayUs") + this.usual("toDelayUs");
    const delayUs = Math.max(leastDelayUs, attempt.fromDelayUs + attempt.toDelayUs, usualDelayUs);
    const excuseUs = slowMarginUs + delayFactor * (delayUs - usualDelayUs);
    const measure = measures.find(
      (name) => (attempt[name] ?? 0) > slowFactors[name] * this.usual(name) + excuseUs,
    );
    return measure ? { us: attempt[measure] ?? 0, usualUs: this.usual(measure) } : null;
  }

  /** Whether the test would be slow if its hosts had been on time. */
  isExcused(attempt: Attempt): boolean {
    return attempt.result === "done" && this.slowness({ ...attempt, fromDelayUs: 0, toDelayUs: 0 }) !== null;
  }
}

export interface Judgement {
  /** A `doubtful` path has had a bad test that is not confirmed yet. An `unknown` one has had no usable test. */
  state: "good" | "bad" | "doubtful" | "unknown";
  fault: PathFault | null;
  /** The test that shows the fault, or else the last good one. */
  shown: Attempt;
  /** Whether another test could change the state. For a good path, that means its hosts were late in every test. */
  retest: boolean;
}

function faultOf(attempt: Attempt, baseline: Baseline | null): PathFault | null {
  if (attempt.result !== "done") return attempt.result === "untested" ? null : attempt.result;
  // Heavy loss also makes a path slow.
  if (attempt.stalls < lossyStalls && baseline?.slowness(attempt)) return "slow";
  return attempt.stalls > 0 ? "loss" : null;
}

/** `attempts` must not be empty. Without a baseline, the path is never slow. */
export function judge(attempts: Attempt[], baseline: Baseline | null, badTestsNeeded = 2): Judgement {
  const usable = attempts.filter(({ result }) => result !== "untested");
  const bad = usable.filter((attempt) => faultOf(attempt, baseline));
  const good = usable.filter((attempt) => !bad.includes(attempt));
  const mayRetest = attempts.length < maxAttempts;
  const weightOf = (attempt: Attempt) =>
    attempt.result === "done" && faultOf(attempt, baseline) === "loss" ? attempt.stalls : lossyStalls / 2;
  // A lossy path sometimes fails to connect, so a test that got further says more.
  const shown = bad.findLast(({ result }) => result === "done") ?? bad.at(-1);
  const fault = shown && faultOf(shown, baseline);
  // A slow wire is slow every time, but a test in which a host was late may have hidden that.
  const wasQuick = good.some((attempt) => !baseline?.isExcused(attempt));
  if (shown && fault && !(fault === "slow" && wasQuick)) {
    const confirmed =
      bad.length >= badTestsNeeded && bad.reduce((sum, attempt) => sum + weightOf(attempt), 0) >= lossyStalls;
    if (confirmed) return { state: "bad", fault, shown, retest: false };
    if (good.length < 2 && mayRetest) return { state: "doubtful", fault, shown, retest: true };
  }
  const best = good.at(-1) ?? usable.findLast(({ result }) => result === "done");
  if (best)
    return { state: "good", fault: null, shown: best, retest: good.length > 0 && !wasQuick && mayRetest };
  const last = attempts.findLast(({ result }) => result === "untested") as Attempt;
  return { state: "unknown", fault: null, shown: last, retest: attempts.length < maxAttempts - 1 };
}

// Decides when a source that fails may be read again. A driver may log every failed firmware command.
import { limits } from "../../limits.js";

/**
 * How a read ended. A source that is absent has not failed, because devices come and go. One that was skipped
 * was not tried, because earlier reads are stuck.
 */
export type Outcome = { text: string } | "absent" | "failed" | "hung" | "skipped";

export class Backoff {
  readonly #failing = new Map<string, { failures: number; restMs: number; untilMs: number }>();
  readonly #reading = new Map<string, Promise<string | null>>();

  /** Calls `attempt` unless `source` is resting. Callers that overlap share one attempt. */
  read(source: string, attempt: () => Promise<Outcome>): Promise<string | null> {
    if (performance.now() < (this.#failing.get(source)?.untilMs ?? 0)) return Promise.resolve(null);
    const reading =
      this.#reading.get(source) ??
      attempt().then((outcome) => {
        this.#reading.delete(source);
        this.#record(source, outcome);
        return typeof outcome === "string" ? null : outcome.text;
      });
    this.#reading.set(source, reading);
    return reading;
  }

  /** Gives every source a fresh start. */
  forget(): void {
    this.#failing.clear();
  }

  #record(source: string, outcome: Outcome): void {
    if (outcome === "skipped") return;
    if (outcome !== "failed" && outcome !== "hung") return void this.#failing.delete(source);
    const before = this.#failing.get(source) ?? { failures: 0, restMs: 0 };
    const failures = before.failures + (outcome === "hung" ? limits.adapterFailures : 1);
    const restMs =
      failures < limits.adapterFailures
        ? 0
        : Math.min(before.restMs * 2 || limits.adapterFirstRestMs, limits.adapterLongestRestMs);
    this.#failing.set(source, { failures, restMs, untilMs: performance.now() + restMs });
  }
}

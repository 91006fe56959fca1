const periodMs = 4;
/** Timers count whole milliseconds, so even an idle process runs one this late. */
const graceMs = 1.5;

/** Measures how late this process's event loop runs, so that a busy host is not taken for a slow wire. */
export class LoopWatch {
  readonly #timer = setInterval(() => this.#tick(), periodMs).unref();
  #tickedAt = performance.now();
  #lateMs = 0;
  #longestMs = 0;

  /** The total time for which the loop has been late, up to this moment. */
  get lateMs(): number {
    return this.#lateMs + this.#overdueMs;
  }

  /** Returns the longest stall since the last call. */
  takeLongestMs(): number {
    const longest = Math.max(this.#longestMs, this.#overdueMs);
    this.#longestMs = 0;
    return longest;
  }

  stop(): void {
    clearInterval(this.#timer);
  }

  get #overdueMs(): number {
    return Math.max(0, performance.now() - this.#tickedAt - periodMs - graceMs);
  }

  #tick(): void {
    const ms = this.#overdueMs;
    this.#tickedAt = performance.now();
    this.#lateMs += ms;
    this.#longestMs = Math.max(this.#longestMs, ms);
  }
}

import type { Message } from "../../client/index.js";

const firstPauseMs = 10_000;
/** While a flood lasts, the pause between its digests doubles up to this. A day of it then stays under ntfy.sh's 250 messages. */
const longestPauseMs = 600_000;

/** Messages of one kind belong to one flood. */
const kindOf = ({ level, to, from }: Message) => `${level} ${to} ${from}`;

class TokenBucket {
  #fullAt = Number.NEGATIVE_INFINITY;

  constructor(
    private readonly size: number,
    private readonly refillMs: number,
  ) {}

  tokensAt(now: number): number {
    return this.size - Math.max(0, this.#fullAt - now) / this.refillMs;
  }

  /** An empty bucket stays empty, and runs up no debt. */
  take(now: number): void {
    this.#fullAt = Math.min(Math.max(this.#fullAt, now) + this.refillMs, now + this.size * this.refillMs);
  }
}

/** Decides when messages go one by one, and when they wait for a digest. It takes the time as an argument. */
export class Pacer {
  /** ntfy allows a burst of 60 requests, and then one every few seconds. A phone should buzz less than that. */
  readonly #burst = new TokenBucket(10, firstPauseMs);
  /** A trickle that empties this bucket is a flood too. */
  readonly #trickle = new TokenBucket(60, longestPauseMs);
  #flood: { digestAt: number; pauseMs: number } | null = null;
  /** When each kind of message was last sent during the flood. */
  readonly #kinds = new Map<string, number>();

  /** Returns how many of the waiting messages go into the next notification, or how long to wait before asking again. */
  plan(waiting: readonly Message[], now: number, isFull: boolean): { count: number } | { waitMs: number } {
    const tokens = this.#burst.tokensAt(now);
    if (tokens < 1) return { waitMs: (1 - tokens) * firstPauseMs };
    const flood = this.#floodAt(now);
    if (!flood) return { count: waiting.length <= tokens ? 1 : waiting.length };
    const waitMs = flood.digestAt + flood.pauseMs - now;
    // Something new, such as an error or a colleague's question, does not wait for the flood's next digest.
    const waits = waitMs > 0 && !isFull && waiting.every((message) => this.#kinds.has(kindOf(message)));
    return waits ? { waitMs } : { count: waiting.length };
  }

  noteSent(sent: readonly Message[], now: number): void {
    const before = this.#floodAt(now);
    const buckets = [this.#burst, this.#trickle];
    for (const bucket of buckets) bucket.take(now);
    if (sent.length === 1 && buckets.every((bucket) => bucket.tokensAt(now) >= 1)) return;
    this.#flood = {
      digestAt: now,
      pauseMs: before ? Math.min(2 * before.pauseMs, longestPauseMs) : firstPauseMs,
    };
    for (const [kind, at] of this.#kinds)
      if (!before || now - at > 2 * longestPauseMs) this.#kinds.delete(kind);
    for (const message of sent) this.#kinds.set(kindOf(message), now);
  }

  /** A flood is over once twice its pause has passed without a digest, and there is room for a trickle again. */
  #floodAt(now: number) {
    const flood = this.#flood;
    if (flood && now - flood.digestAt > 2 * flood.pauseMs && this.#trickle.tokensAt(now) >= 2)
      this.#flood = null;
    return this.#flood;
  }
}

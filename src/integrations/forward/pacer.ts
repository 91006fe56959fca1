import type { Message } from "../../client/index.js";

/** ntfy.sh allows a burst of 60 requests, and then one every few seconds. A phone should buzz less than that. */
const burst = 10;
const refillMs = 10_000;
/** While a flood lasts, the pause between its digests doubles up to this. A day of it then stays under ntfy.sh's 250 messages. */
const longestPauseMs = 600_000;

/** Messages of one kind belong to one flood. */
const kindOf = ({ level, to, from }: Message) => `${level} ${to} ${from}`;

/** Decides when messages go one by one, and when they wait for a digest. It is a token bucket, and takes the time as an argument. */
export class Pacer {
  /** When the bucket will be full again. */
  #fullAt = Number.NEGATIVE_INFINITY;
  #flood: { kinds: Set<string>; digestAt: number; pauseMs: number } | null = null;

  /** Returns how many of the waiting messages go into the next notification, or how long to wait before asking again. */
  plan(waiting: readonly Message[], now: number, isFull: boolean): { count: number } | { waitMs: number } {
    const tokens = burst - Math.max(0, this.#fullAt - now) / refillMs;
    if (tokens < 1) return { waitMs: (1 - tokens) * refillMs };
    const flood = this.#floodAt(now);
    if (!flood) return { count: waiting.length <= tokens ? 1 : waiting.length };
    // Something new, such as an error or a colleague's question, does not wait for the flood's next digest.
    const isMoreOfTheSame = waiting.every((message) => flood.kinds.has(kindOf(message)));
    const waitMs = flood.digestAt + flood.pauseMs - now;
    return isMoreOfTheSame && waitMs > 0 && !isFull ? { waitMs } : { count: waiting.length };
  }

  noteSent(sent: readonly Message[], now: number): void {
    this.#fullAt = Math.max(this.#fullAt, now) + refillMs;
    const before = this.#floodAt(now);
    const isOutOfTokens = this.#fullAt - now > (burst - 1) * refillMs;
    if (sent.length === 1 && !isOutOfTokens) return;
    const pauseMs = before ? Math.min(2 * before.pauseMs, longestPauseMs) : refillMs;
    const kinds = new Set([...(before?.kinds ?? []), ...sent.map(kindOf)]);
    this.#flood = { kinds, digestAt: now, pauseMs };
  }

  /** A flood is over once twice its pause has passed without a digest. */
  #floodAt(now: number) {
    if (this.#flood && now - this.#flood.digestAt > 2 * this.#flood.pauseMs) this.#flood = null;
    return this.#flood;
  }
}

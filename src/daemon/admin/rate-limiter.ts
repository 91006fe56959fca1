import { ChatError } from "../../errors.js";
import { limits } from "../../limits.js";
import { formatDuration } from "../../text/units.js";
import { formatRate, type Rate } from "../config/rate.js";

/** A token bucket for each user, which all of their connections to this node share. */
export class RateLimiter {
  /** When each user's bucket will be full again. Users whose bucket is full are left out now and then. */
  readonly #fullAt = new Map<string, number>();
  readonly #slowed = new Set<string>();
  #sweptAt = 0;
  /** Called when a user goes over the limit, and not again until their bucket has been full. */
  onSlowed: (user: string) => void = () => {};

  constructor(
    private rate: Rate | null,
    private readonly elapsedMs = () => performance.now(),
  ) {}

  /** What a sender is told when a message was delayed. */
  get warning(): string {
    return `You are sending faster than this node's rate limit of ${formatRate(this.rate)}, so your messages are being slowed down.`;
  }

  setRate(rate: Rate | null): void {
    if (formatRate(rate) !== formatRate(this.rate)) this.#fullAt.clear();
    this.rate = rate;
  }

  /** Counts one message, and returns how many milliseconds it has to wait. Throws `limit` if it would wait too long. */
  take(user: string): number {
    if (this.rate === null) return 0;
    const { messages, periodMs } = this.rate;
    const now = this.elapsedMs();
    if (now - this.#sweptAt >= periodMs) this.#sweep(now);
    const intervalMs = periodMs / messages;
    const fullAt = Math.max(now, this.#fullAt.get(user) ?? 0) + intervalMs;
    const waitMs = Math.round(fullAt - periodMs - now);
    if (waitMs > 0 && !this.#slowed.has(user)) {
      this.#slowed.add(user);
      this.onSlowed(user);
    }
    // However low the rate is, the first message over it is slowed down and not refused. Later ones pay for it.
    const retryAfterMs = waitMs - Math.max(limits.rateDelayMs, Math.ceil(intervalMs));
    if (retryAfterMs > 0) {
      throw new ChatError(
        "limit",
        `You are too far over this node's rate limit of ${formatRate(this.rate)}, so the message was not sent. Try again in ${formatDuration(retryAfterMs)}.`,
        { retryAfterMs },
      );
    }
    this.#fullAt.set(user, fullAt);
    return Math.min(Math.max(0, waitMs), limits.rateDelayMs);
  }

  /** Counts as many of `wanted` messages as can go without waiting, and returns their number. */
  takeSpare(user: string, wanted: number): number {
    if (this.rate === null) return wanted;
    const { messages, periodMs } = this.rate;
    const now = this.elapsedMs();
    const intervalMs = periodMs / messages;
    const fullAt = Math.max(now, this.#fullAt.get(user) ?? 0);
    const taken = Math.max(0, Math.min(wanted, Math.floor((now + periodMs - fullAt) / intervalMs)));
    this.#fullAt.set(user, fullAt + taken * intervalMs);
    return taken;
  }

  #sweep(now: number): void {
    this.#sweptAt = now;
    for (const [user, fullAt] of this.#fullAt) if (fullAt <= now) this.#fullAt.delete(user);
    for (const user of this.#slowed) if (!this.#fullAt.has(user)) this.#slowed.delete(user);
  }
}

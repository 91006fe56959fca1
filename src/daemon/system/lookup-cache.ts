import { limits } from "../../limits.js";
import type { Clock } from "../replication/environment.js";

interface Cached<Value> {
  value: Value | undefined;
  /** When the look-up that gave the value started. */
  askedAt: number;
  lookup: Promise<void> | undefined;
  /** Resolves when the look-up ends or is overdue, and is unset from then on. */
  wait: Promise<void> | undefined;
  retryAt: number;
}

/** An answer that is in use is renewed in the background at this age, so that a busy user never waits. */
const renewMs = limits.membershipMs / 3;
/** A request waits for a new answer if the old one has reached this age, because it might expire during the request. */
const staleMs = 2 * renewMs;
const retryMs = 1000;

/** Keeps the name service's answers. None is used once it is `limits.membershipMs` old, even if there is no newer one. */
export class LookupCache<Value> {
  readonly #entries = new Map<string, Cached<Value>>();
  #sweptAt = 0;

  constructor(
    private readonly lookUp: (key: string) => Promise<Value>,
    private readonly clock: Pick<Clock, "elapsed" | "after">,
  ) {}

  has(key: string): boolean {
    return this.#entries.has(key);
  }

  /** Returns undefined if there is no answer that may be used. It starts a look-up if one is due. */
  get(key: string): Value | undefined {
    const now = this.clock.elapsed();
    const { value, askedAt } = this.#renewed(key, now);
    return now - askedAt < limits.membershipMs ? value : undefined;
  }

  /** Returns a promise if it is worth waiting before `get`. It resolves within `limits.groupLookupMs`. */
  refresh(key: string): Promise<void> | undefined {
    const now = this.clock.elapsed();
    const { askedAt, wait } = this.#renewed(key, now);
    return now - askedAt < staleMs ? undefined : wait;
  }

  /** Returns the look-up that is under way, which may never end. */
  pending(key: string): Promise<void> | undefined {
    return this.#entries.get(key)?.lookup;
  }

  #renewed(key: string, now: number): Cached<Value> {
    let entry = this.#entries.get(key);
    if (!entry) {
      this.#sweep(now);
      entry = { value: undefined, askedAt: -Infinity, lookup: undefined, wait: undefined, retryAt: 0 };
      this.#entries.set(key, entry);
    }
    if (now - entry.askedAt >= renewMs && !entry.lookup && now >= entry.retryAt) this.#start(key, entry, now);
    return entry;
  }

  #start(key: string, entry: Cached<Value>, now: number): void {
    const { clock } = this;
    // After a failure nobody waits for the next try, or a directory that is down would slow every request.
    const failedBefore = entry.retryAt > 0 && now - entry.retryAt < limits.membershipMs;
    const lookup = this.lookUp(key).then(
      (value) => {
        Object.assign(entry, { value, askedAt: now, lookup: undefined, retryAt: 0 });
      },
      () => {
        Object.assign(entry, { lookup: undefined, retryAt: clock.elapsed() + retryMs });
      },
    );
    entry.lookup = lookup;
    if (failedBefore) return;
    const wait = new Promise<void>((resolve) => {
      const end = () => {
        if (entry.wait === wait) entry.wait = undefined;
        resolve();
      };
      const cancel = clock.after(limits.groupLookupMs, end);
      void lookup.then(cancel).then(end);
    });
    entry.wait = wait;
  }

  #sweep(now: number): void {
    if (now - this.#sweptAt < renewMs) return;
    this.#sweptAt = now;
    for (const [key, { askedAt, lookup, retryAt }] of this.#entries) {
      if (!lookup && now - Math.max(askedAt, retryAt) >= limits.membershipMs) this.#entries.delete(key);
    }
  }
}

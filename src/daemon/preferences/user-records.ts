import { ChatError } from "../../errors.js";
import { limits } from "../../limits.js";
import type { SharedDraft, SharedMap, SharedRecord } from "../shared-state/shared-map.js";

const minuteMs = 60_000;

/** Every change to the shared map goes to every node, so each user may make only so many. */
export class ChangeBudget {
  #counts = new Map<string, number>();
  #startedAt = Number.NEGATIVE_INFINITY;

  /** `action` continues the sentence "You may". */
  constructor(
    private readonly perMinute: number = limits.preferenceChangesPerMinute,
    private readonly action = "change topics and preferences",
  ) {}

  /** Counts some changes, or throws `limit` and counts none. */
  take(user: string, changes = 1): void {
    if (performance.now() - this.#startedAt >= minuteMs) {
      this.#counts = new Map();
      this.#startedAt = performance.now();
    }
    const count = (this.#counts.get(user) ?? 0) + changes;
    if (count > this.perMinute) {
      throw new ChatError(
        "limit",
        `You may ${this.action} ${this.perMinute} times a minute. Try again in a minute.`,
      );
    }
    this.#counts.set(user, count);
  }
}

/** One space of the shared map, in which each user has records with names of their own. */
export class UserRecords {
  constructor(
    private readonly map: SharedMap,
    private readonly space: string,
  ) {}

  /** Returns the user's records by name, including removals. */
  of(user: string): Map<string, SharedRecord> {
    return new Map(
      this.map.ownedBy(this.space, user).map((record) => [record.key.slice(user.length + 1), record]),
    );
  }

  get(user: string, name: string): SharedRecord | undefined {
    return this.map.get(this.space, keyOf(user, name));
  }

  /** A value of null removes the record. It throws at once if the write is refused, and resolves when it is on disk. */
  set(user: string, name: string, value: unknown, expires: number | null = null): Promise<void> {
    let durable = () => {};
    const promise = new Promise<void>((resolve) => {
      durable = resolve;
    });
    this.map.write(this.#draft(user, name, value, expires), durable);
    return promise;
  }

  seed(user: string, name: string, value: unknown): Promise<void> {
    return this.map.seed(this.#draft(user, name, value, null));
  }

  watch(listener: (record: SharedRecord) => void): void {
    this.map.watch(this.space, listener);
  }

  #draft(user: string, name: string, value: unknown, expires: number | null): SharedDraft {
    const json = value === null ? null : JSON.stringify(value);
    return { space: this.space, key: keyOf(user, name), owner: user, value: json, expires, final: false };
  }
}

/** No user's name has a space in it. */
const keyOf = (user: string, name: string) => `${user} ${name}`;

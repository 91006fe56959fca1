import { ChatError } from "../../errors.js";
import { limits } from "../../limits.js";

/** What a writer gives to `SharedMap.set`. */
export interface SharedDraft {
  /** Names one use of the map, such as `token`. It has at most 32 characters. */
  space: string;
  key: string;
  /** The user whose cap the record counts against. */
  owner: string;
  /** JSON, or null for a removal. */
  value: string | null;
  /** The wall-clock time after which the record is of no use, or null. The map drops it some days later. */
  expires: number | null;
  /** A final record, such as a revocation, beats every other record of its key. */
  final: boolean;
}

export interface SharedRecord extends Readonly<SharedDraft> {
  readonly version: number;
}

export type SharedListener = (record: SharedRecord) => void;

/**
 * A last-writer-wins map. Reads also return removals, whose `value` is null, and records that have expired but are
 * still kept, so a reader has to check both fields.
 */
export class SharedMap {
  readonly #spaces = new Map<string, Map<string, SharedRecord>>();
  readonly #listeners = new Map<string, Set<SharedListener>>();

  get(space: string, key: string): SharedRecord | undefined {
    return this.#spaces.get(space)?.get(key);
  }

  ownedBy(space: string, owner: string): SharedRecord[] {
    return this.all(space).filter((record) => record.owner === owner);
  }

  all(space: string): SharedRecord[] {
    return [...(this.#spaces.get(space)?.values() ?? [])];
  }

  /** The record is visible at once. Setting a key that has a final record changes nothing. */
  async set(draft: SharedDraft): Promise<void> {
    const { space, key, owner } = draft;
    const before = this.get(space, key);
    if (before?.final) return;
    if (!before && !draft.final && this.ownedBy(space, owner).length >= limits.sharedRecordsPerUser) {
      throw new ChatError(
        "limit",
        `${owner} has ${limits.sharedRecordsPerUser} records, which is the limit.`,
      );
    }
    const record = { ...draft, version: (before?.version ?? 0) + 1 };
    this.#spaces.set(space, (this.#spaces.get(space) ?? new Map()).set(key, record));
    for (const listener of this.#listeners.get(space) ?? []) listener(record);
  }

  /** Calls the listener for each local or remote change. Returns a function that stops the calls. */
  watch(space: string, listener: SharedListener): () => void {
    const listeners = this.#listeners.get(space) ?? new Set();
    this.#listeners.set(space, listeners.add(listener));
    return () => void listeners.delete(listener);
  }
}

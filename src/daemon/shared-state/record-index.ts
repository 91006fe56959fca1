import { bucketCount } from "../../protocol/wire/shared-state.js";
import { bytesOf, hashOf, type SharedDraft, type SharedRecord } from "./record.js";

/** A record as this node holds it. */
export interface Held {
  readonly record: SharedRecord;
  readonly hash: bigint;
  /** When the record may be dropped, by `Lifetimes.now`. It is null for a record that is kept for good. */
  deadline: number | null;
}

/** One owner's records in one space. */
interface Part {
  held: Set<Held>;
  bytes: number;
  /** How many of the records are neither removals nor final. */
  values: number;
}

interface Space {
  byKey: Map<string, Held>;
  byOwner: Map<string, Part>;
  bytes: number;
}

/** A bucket's hash is the exclusive or of its records' hashes, so that a change updates it in constant time. */
interface Bucket {
  held: Set<Held>;
  hash: bigint;
}

export const countsAsValue = ({ value, final }: SharedDraft): boolean => value !== null && !final;

/** Holds the records in memory, by key, by owner and by bucket, with their sizes and hashes. */
export class RecordIndex {
  readonly #spaces = new Map<string, Space>();
  readonly #buckets = new Map<number, Bucket>();
  #digest = 0n;
  #size = 0;
  #bytes = 0;

  /** Two nodes have the same digest if they have the same records. */
  get digest(): string {
    return this.#digest.toString(16);
  }

  get size(): number {
    return this.#size;
  }

  get bytes(): number {
    return this.#bytes;
  }

  get(space: string, key: string): Held | undefined {
    return this.#spaces.get(space)?.byKey.get(key);
  }

  /** Whether the record has been neither replaced nor dropped. */
  isCurrent(held: Held): boolean {
    return this.get(held.record.space, held.record.key) === held;
  }

  inSpace(space: string): Iterable<Held> {
    return this.#spaces.get(space)?.byKey.values() ?? [];
  }

  inBucket(bucket: number): Held[] {
    return [...(this.#buckets.get(bucket)?.held ?? [])];
  }

  all(): Held[] {
    return [...this.#spaces.values()].flatMap(({ byKey }) => [...byKey.values()]);
  }

  partOf(space: string, owner: string): Readonly<Part> {
    return this.#spaces.get(space)?.byOwner.get(owner) ?? { held: new Set(), bytes: 0, values: 0 };
  }

  bytesIn(space: string): number {
    return this.#spaces.get(space)?.bytes ?? 0;
  }

  bucketHashes(): string[] {
    return Array.from({ length: bucketCount }, (_, index) =>
      (this.#buckets.get(index)?.hash ?? 0n).toString(16),
    );
  }

  /** Adds a record, in place of any that its key has. */
  put(record: SharedRecord, deadline: number | null): Held {
    const before = this.get(record.space, record.key);
    if (before) this.remove(before);
    const held = { record, hash: hashOf(record), deadline };
    const { space, part, bucket } = this.#count(held, 1);
    space.byKey.set(record.key, held);
    part.held.add(held);
    bucket.held.add(held);
    return held;
  }

  remove(held: Held): void {
    const { record } = held;
    const { space, part, bucket } = this.#count(held, -1);
    space.byKey.delete(record.key);
    part.held.delete(held);
    bucket.held.delete(held);
    if (part.held.size === 0) space.byOwner.delete(record.owner);
    if (space.byKey.size === 0) this.#spaces.delete(record.space);
  }

  /** Adds a record to every total and hash, or takes it away from them. Returns the places where it belongs. */
  #count({ record, hash }: Held, sign: 1 | -1): { space: Space; part: Part; bucket: Bucket } {
    const space = getOrAdd(this.#spaces, record.space, () => ({
      byKey: new Map(),
      byOwner: new Map(),
      bytes: 0,
    }));
    const part = getOrAdd(space.byOwner, record.owner, () => ({
      held: new Set<Held>(),
      bytes: 0,
      values: 0,
    }));
    const bucket = getOrAdd(this.#buckets, bucketOf(hash), () => ({ held: new Set<Held>(), hash: 0n }));
    const bytes = sign * bytesOf(record);
    this.#size += sign;
    this.#bytes += bytes;
    this.#digest ^= hash;
    space.bytes += bytes;
    part.bytes += bytes;
    if (countsAsValue(record)) part.values += sign;
    bucket.hash ^= hash;
    return { space, part, bucket };
  }
}

function bucketOf(hash: bigint): number {
  return Number(hash % BigInt(bucketCount));
}

function getOrAdd<K, V>(map: Map<K, V>, key: K, create: () => NoInfer<V>): V {
  const value = map.get(key) ?? create();
  map.set(key, value);
  return value;
}

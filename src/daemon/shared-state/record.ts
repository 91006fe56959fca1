import { createHash } from "node:crypto";
import type { SharedRow } from "../../protocol/wire/shared-state.js";

/** What a writer gives to `SharedMap.set`. */
export interface SharedDraft {
  /** Names one use of the map, such as `token`. */
  space: string;
  key: string;
  /** The user whose cap the record counts against. A name that starts with a colon stands for the daemon itself. */
  owner: string;
  /** JSON, or null for a removal. */
  value: string | null;
  /** The wall-clock time after which the record is of no use, or null. The map drops it about a day later. */
  expires: number | null;
  /** A final record, such as a revocation, beats every other record of its key. */
  final: boolean;
}

export interface SharedRecord extends Readonly<SharedDraft> {
  readonly version: number;
}

/** What the map needs in memory for a record, apart from its strings. */
const recordOverheadBytes = 512;

/** What a record counts against the caps. */
export function bytesOf({ space, key, owner, value }: SharedDraft): number {
  return recordOverheadBytes + Buffer.byteLength(space + key + owner) + Buffer.byteLength(value ?? "");
}

export function toRow(record: SharedRecord, lifeMs: number | null): SharedRow {
  const { space, key, owner, value, expires, final, version } = record;
  return [space, key, owner, value, expires, final, version, lifeMs];
}

export function fromRow([space, key, owner, value, expires, final, version]: SharedRow): SharedRecord {
  return { space, key, owner, value, expires, final, version };
}

/** Returns 64 bits that stand for the whole record. */
export function hashOf(record: SharedRecord): bigint {
  const json = JSON.stringify(toRow(record, null).slice(0, -1));
  return createHash("sha256").update(json).digest().readBigUInt64BE();
}

/** Every node picks the same winner from two records of one key, in whichever order they arrive. */
export function beats(one: SharedRecord, other: SharedRecord): boolean {
  if (one.final !== other.final) return one.final;
  if (one.version !== other.version) return one.version > other.version;
  return hashOf(one) > hashOf(other);
}

/** Whether a full disk must not stop the record: it takes something away, or the daemon itself owns it. */
export function isEssential({ final, value, owner }: SharedDraft): boolean {
  return final || value === null || owner.startsWith(":");
}

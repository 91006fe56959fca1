import { limits } from "../../limits.js";
import { continues, type Entry, isPlain, latestStamp } from "../model/entry.js";

// How entries are written inside an `entries` frame: one JSON array, called a row, for each.

type Row = [number, number, number, string, string, string, string, string | null, string | null, 0 | 1];

export function toRow(entry: Entry): Row {
  const { stamp, time, kind, user, to, level, text, ref, extra, erased } = entry;
  return [stamp, time, kind, user, to, level, text, ref, extra, erased ? 1 : 0];
}

/** An entry that `continues` the one before it is written as its text alone. */
export function toRows(entries: readonly Entry[]): (Row | string)[] {
  return entries.map((entry, at) =>
    at > 0 && continues(entries[at - 1] as Entry, entry) ? entry.text : toRow(entry),
  );
}

const latestTimeMs = 8.64e15;
const isCount = (value: unknown, max: number): value is number =>
  Number.isInteger(value) && (value as number) >= 0 && (value as number) <= max;
const isText = (value: unknown, maxLength: number): value is string =>
  typeof value === "string" && value.length <= maxLength;

/**
 * Whether every release accepts these fields from a peer. A peer rejects the whole frame otherwise, and again on
 * every retry, so an entry that fails this check would block its log for good and must never be committed.
 *
 * It is written by hand because it runs for every message, and a schema library is several times slower.
 */
export function fitsInRow(
  fields: Record<"kind" | "user" | "to" | "level" | "text" | "ref" | "extra", unknown>,
): boolean {
  const { kind, user, to, level, text, ref, extra } = fields;
  return (
    isCount(kind, limits.entryKind) &&
    isText(user, 512) &&
    isText(to, 512) &&
    isText(level, 16) &&
    isText(text, limits.textBytes) &&
    (ref === null || isText(ref, 64)) &&
    (extra === null || isText(extra, limits.extraLength))
  );
}

function fromRow(row: unknown): Entry | null {
  if (!Array.isArray(row)) return null;
  const [stamp, time, kind, user, to, level, text, ref, extra, erased] = row as unknown[];
  const entry = { stamp, time, kind, user, to, level, text, ref, extra, erased: erased === 1 };
  return isCount(stamp, latestStamp) && isCount(time, latestTimeMs) && fitsInRow(entry)
    ? (entry as Entry)
    : null;
}

function fromText(text: string, previous: Entry | undefined): Entry | null {
  if (!previous || !isPlain(previous) || previous.stamp >= latestStamp || text.length > limits.textBytes)
    return null;
  const { stamp, time, kind, user, to, level } = previous;
  return { stamp: stamp + 1, time, kind, user, to, level, text, ref: null, extra: null, erased: false };
}

/** Returns null if any row is malformed. */
export function fromRows(rows: unknown): Entry[] | null {
  if (!Array.isArray(rows) || rows.length > limits.frameEntries) return null;
  const entries: Entry[] = [];
  for (const row of rows) {
    const entry = typeof row === "string" ? fromText(row, entries.at(-1)) : fromRow(row);
    if (!entry) return null;
    entries.push(entry);
  }
  return entries;
}

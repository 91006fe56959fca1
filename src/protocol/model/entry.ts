import { limits } from "../../limits.js";

export const Kind = { message: 0, edit: 1, delete: 2 } as const;

/** One append-only log. Each daemon start opens its own, so a sequence number is never used twice. */
export interface LogInfo {
  id: string;
  origin: string;
  /** The one node that it is offered to, or null for all. */
  dest: string | null;
  /** The stamp of its first entry, which orders one origin's logs. */
  born: number;
}

export interface Entry {
  /** Microseconds, above every stamp that the origin had stored. It orders; `time` is only shown. */
  stamp: number;
  time: number;
  /** A `Kind`. One from a later release is stored and relayed, but not shown. */
  kind: number;
  user: string;
  to: string;
  level: string;
  text: string;
  /** The id of the message that it edits or deletes. */
  ref: string | null;
  /** JSON for `file` and `via`. It travels unparsed, so that fields from later releases survive a relay. */
  extra: string | null;
  erased: boolean;
}

/** Roughly what an entry costs on disk and on the wire besides its text: headers and index rows. */
export const entryHeaderBytes = 160;

export function entryBytes(entry: Pick<Entry, "text">): number {
  return entryHeaderBytes + Buffer.byteLength(entry.text);
}

const isPlain = ({ kind, ref, extra, erased }: Entry) =>
  kind === Kind.message && ref === null && extra === null && !erased;

/** Whether only its text and the next stamp set it apart from the one before, as in one sender's batch. */
export function continues(previous: Entry, entry: Entry): boolean {
  return (
    entry.stamp === previous.stamp + 1 &&
    entry.time === previous.time &&
    entry.user === previous.user &&
    entry.to === previous.to &&
    entry.level === previous.level &&
    isPlain(previous) &&
    isPlain(entry)
  );
}

type Row = [number, number, number, string, string, string, string, string | null, string | null, 0 | 1];

export function toRow(entry: Entry): Row {
  const { stamp, time, kind, user, to, level, text, ref, extra, erased } = entry;
  return [stamp, time, kind, user, to, level, text, ref, extra, erased ? 1 : 0];
}

/** An entry that `continues` the one before it is its text alone. */
export function toRows(entries: readonly Entry[]): (Row | string)[] {
  return entries.map((entry, at) =>
    at > 0 && continues(entries[at - 1] as Entry, entry) ? entry.text : toRow(entry),
  );
}

const latestTimeMs = 8.64e15;
/** Leaves room to count on from any stamp without leaving the exact integers. */
export const latestStamp = 2 ** 53 - 2 ** 40;
const isCount = (value: unknown, most: number): value is number =>
  Number.isInteger(value) && (value as number) >= 0 && (value as number) <= most;
const isText = (value: unknown, most: number): value is string =>
  typeof value === "string" && value.length <= most;

/** Checked by hand, because a schema library is several times slower and this runs for every message. */
function fromRow(row: unknown): Entry | null {
  if (!Array.isArray(row)) return null;
  const [stamp, time, kind, user, to, level, text, ref, extra, erased] = row as unknown[];
  const valid =
    isCount(stamp, latestStamp) &&
    isCount(time, latestTimeMs) &&
    isCount(kind, 255) &&
    isText(user, 512) &&
    isText(to, 512) &&
    isText(level, 16) &&
    isText(text, limits.textBytes) &&
    (ref === null || isText(ref, 64)) &&
    (extra === null || isText(extra, 16_384));
  return valid ? { stamp, time, kind, user, to, level, text, ref, extra, erased: erased === 1 } : null;
}

function fromText(text: string, previous: Entry | undefined): Entry | null {
  if (!previous || !isPlain(previous) || previous.stamp >= latestStamp || text.length > limits.textBytes)
    return null;
  const { stamp, time, kind, user, to, level } = previous;
  return { stamp: stamp + 1, time, kind, user, to, level, text, ref: null, extra: null, erased: false };
}

/** Null if any row is malformed. */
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

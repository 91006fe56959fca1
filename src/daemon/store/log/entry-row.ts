import { type Entry, latestStamp } from "../../../protocol/model/entry.js";
import { fitsInRow } from "../../../protocol/wire/rows.js";

export const entryColumns =
  "pos, log, seq, thread, stamp, time, kind, erased, user, level, ref, extra, text, span";

export type EntryRow = [
  position: number,
  log: string,
  seq: number,
  audience: number,
  stamp: number,
  time: number,
  kind: number,
  erased: number,
  user: string,
  level: string,
  ref: string | null,
  extra: string | null,
  text: string,
  /** For a blank, how many entries before this one the row also stands for. */
  span: number,
];

const latestTimeMs = 8.64e15;
const isCount = (value: number, max: number) => Number.isInteger(value) && value >= 0 && value <= max;

/** SQLite has no checksums, so a page that was partly overwritten can yield rows that peers would reject. */
export function isWellFormed(row: EntryRow): boolean {
  const [, , seq, , stamp, time, kind, , user, level, ref, extra, text, span] = row;
  return (
    isCount(seq, Number.MAX_SAFE_INTEGER) &&
    isCount(span, seq - 1) &&
    isCount(stamp, latestStamp) &&
    isCount(time, latestTimeMs) &&
    fitsInRow({ kind, user, to: "", level, text, ref, extra })
  );
}

export function toEntry(row: EntryRow, to: string): Entry {
  const [, , , , stamp, time, kind, erased, user, level, ref, extra, text] = row;
  return { stamp, time, kind, user, to, level, text, ref, extra, erased: erased === 1 };
}

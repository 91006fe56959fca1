import { damagedRow } from "../database/damage.js";
import type { Db } from "../database/schema.js";

/** A check of the whole database keeps checkpoints waiting, so a larger one has only its entries read, in slices. */
const wholeCheckBytes = 64 * 1024 * 1024;
const slice = { entries: 4096, bytes: 16 * 1024 * 1024 };

export function databaseBytes(db: Db): number {
  const read = (name: string) => db.pragma(name, { simple: true }) as number;
  return read("page_count") * read("page_size");
}

/**
 * Reads part of the database, and throws if it is damaged. The first part is 0.
 * Returns the next part, or null if that was the last.
 */
export function checkPart(db: Db, after: number): number | null {
  if (after === 0 && databaseBytes(db) <= wholeCheckBytes) {
    if (db.pragma("quick_check(1)", { simple: true }) !== "ok") throw damagedRow();
    return null;
  }
  const rows = db
    .prepare<[number], [number, number]>(
      `SELECT pos, length(text) FROM entries WHERE pos > ? LIMIT ${slice.entries}`,
    )
    .raw();
  let next: number | null = null;
  let bytes = 0;
  for (const [position, length] of rows.iterate(after)) {
    if (position <= (next ?? after)) throw damagedRow();
    next = position;
    bytes += length;
    if (bytes >= slice.bytes) break;
  }
  return next;
}

import type { Statement } from "better-sqlite3";
import type { Entry } from "../../../protocol/model/entry.js";
import type { Db } from "../database/schema.js";

/** Where an entry goes. Each that continues it gets the next position and sequence number. */
export interface Place {
  position: number;
  log: string;
  seq: number;
  arrived: number;
  thread: number;
}

const columns = "pos, log, seq, stamp, time, arrived, kind, thread, erased, user, level, ref, extra, text";
const rowsAtOnce = [64, 16, 4, 1];

/** Writes entries. A statement for many rows, which binds only their texts, halves the cost of each. */
export class Inserts {
  readonly #statements = new Map<number, Statement>();

  constructor(private readonly db: Db) {}

  /** Every entry after the first `continues` the one before it. */
  add({ position, log, seq, arrived, thread }: Place, entries: readonly Entry[]): void {
    let at = 0;
    for (const rows of rowsAtOnce) {
      for (; entries.length - at >= rows; at += rows) {
        const { stamp, time, kind, erased, user, level, ref, extra, text } = entries[at] as Entry;
        const texts = rows === 1 ? text : entries.slice(at, at + rows).map((entry) => entry.text);
        // biome-ignore format: one row
        this.#statement(rows).run(position + at, log, seq + at, stamp, time, arrived, kind, thread, +erased, user, level, ref, extra, texts);
      }
    }
  }

  #statement(rows: number): Statement {
    let statement = this.#statements.get(rows);
    if (!statement) {
      statement = this.db.prepare(sqlFor(rows));
      this.#statements.set(rows, statement);
    }
    return statement;
  }
}

function sqlFor(rows: number): string {
  if (rows === 1) return `INSERT INTO entries (${columns}) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)`;
  const texts = Array.from({ length: rows }, (_, index) => `(${index}, ?)`);
  // Any failure rolls the whole transaction back, so SQLite need keep no journal of the statement.
  return `INSERT OR FAIL INTO entries (${columns})
    SELECT ? + column1, ?, ? + column1, ? + column1, ?, ?, ?, ?, ?, ?, ?, ?, ?, column2 FROM (VALUES ${texts})`;
}

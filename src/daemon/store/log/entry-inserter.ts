import type { Statement } from "better-sqlite3";
import type { Entry } from "../../../protocol/model/entry.js";
import type { Db } from "../database/schema.js";

/** Where the first entry of a group is stored. The others take the following positions and sequence numbers. */
export interface InsertLocation {
  position: number;
  log: string;
  seq: number;
  arrived: number;
  audience: number;
}

const columns = "pos, log, seq, stamp, time, arrived, kind, thread, erased, user, level, ref, extra, text";
const rowsPerStatement = [64, 16, 4, 1];

/** Inserts entries. A statement that inserts many rows and binds only their texts halves the cost of each. */
export class EntryInserter {
  readonly #statements = new Map<number, Statement>();

  constructor(private readonly db: Db) {}

  /** Each entry after the first must satisfy `continues`, because only its text is written. */
  insert({ position, log, seq, arrived, audience }: InsertLocation, entries: readonly Entry[]): void {
    let at = 0;
    for (const rows of rowsPerStatement) {
      for (; entries.length - at >= rows; at += rows) {
        const { stamp, time, kind, erased, user, level, ref, extra, text } = entries[at] as Entry;
        const texts = rows === 1 ? text : entries.slice(at, at + rows).map((entry) => entry.text);
        // biome-ignore format: one row
        this.#statement(rows).run(position + at, log, seq + at, stamp, time, arrived, kind, audience, +erased, user, level, ref, extra, texts);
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
  // Any failure rolls the whole transaction back, so OR FAIL spares SQLite a journal for the statement.
  return `INSERT OR FAIL INTO entries (${columns})
    SELECT ? + column1, ?, ? + column1, ? + column1, ?, ?, ?, ?, ?, ?, ?, ?, ?, column2 FROM (VALUES ${texts})`;
}

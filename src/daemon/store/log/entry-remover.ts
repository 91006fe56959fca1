import { blankKind } from "../../../protocol/model/entry.js";
import type { Db } from "../database/schema.js";

interface Blank {
  position: number;
  seq: number;
  span: number;
}

/** Makes every change to the rows of `entries` other than adding them. The caller keeps the counters right. */
export class EntryRemover {
  #removedRows = false;
  readonly #sql;

  constructor(db: Db) {
    const columns = "pos, log, seq, stamp, time, arrived, kind, thread, erased, user, level, ref, span";
    const parameters = columns.replace(/\w+/g, "@$&");
    const blank = `SELECT pos AS position, seq, span, kind, erased FROM entries`;
    this.#sql = {
      take: db.prepare<[number], object>(`DELETE FROM entries WHERE pos = ? RETURNING ${columns}`),
      put: db.prepare(`INSERT INTO entries (${columns}, extra, text) VALUES (${parameters}, @extra, '')`),
      removeRange: db.prepare(
        "DELETE FROM entries WHERE pos > ? AND pos <= ? AND pos NOT IN (SELECT value FROM json_each(?))",
      ),
      blankFrom: db.prepare<[string, number], Blank>(
        `SELECT position, seq, span FROM (${blank} WHERE log = ? AND seq >= ? ORDER BY seq LIMIT 1)
          WHERE kind = ${blankKind} AND erased`,
      ),
      setSpan: db.prepare("UPDATE entries SET span = ? WHERE pos = ?"),
    };
  }

  takeRemovedRows(): boolean {
    const removed = this.#removedRows;
    this.#removedRows = false;
    return removed;
  }

  remove(position: number): void {
    this.#take(position);
  }

  /** Removes the rows in (after, through], except those that are listed. */
  removeRange(after: number, through: number, except: readonly number[]): void {
    this.#removedRows = true;
    this.#sql.removeRange.run(after, through, JSON.stringify(except));
  }

  /** Empties a row's text. The row is removed and added again, because an update would not give its space back. */
  empty(position: number, changes: { extra: string | null; erased?: 1; kind?: number; ref?: null }): void {
    this.#sql.put.run({ ...this.#take(position), ...changes });
  }

  /** Returns the row of blanks that stands for this entry, if there is one. */
  findBlank(log: string, seq: number): Blank | undefined {
    const blank = this.#sql.blankFrom.get(log, seq);
    return blank && blank.seq - blank.span <= seq ? blank : undefined;
  }

  setSpan(position: number, span: number): void {
    this.#sql.setSpan.run(span, position);
  }

  #take(position: number): object | undefined {
    this.#removedRows = true;
    return this.#sql.take.get(position);
  }
}

import { isDamage } from "../database/damage.js";
import type { Db } from "../database/schema.js";

export type Row = Record<string, unknown>;

/** Reads the rows of a damaged database that can still be read. */
export class ReadableRows {
  /** Whether any read has met damage. */
  metDamage = false;

  /** `db` is null if the file cannot be opened at all. */
  constructor(private readonly db: Db | null) {}

  /** Yields the rows of a query up to the first that cannot be read. Returns whether it read them all. */
  *query(sql: string, ...values: unknown[]): Generator<Row, boolean> {
    try {
      if (this.db) yield* this.db.prepare<unknown[], Row>(sql).iterate(...values);
      return true;
    } catch (error) {
      if (!isDamage(error)) throw error;
      this.metDamage = true;
      return false;
    }
  }

  /** Yields a table's rows from both ends, as far as each end can be read. A row may come twice. */
  *fromBothEnds(table: string): Generator<Row> {
    const key = [...this.query("SELECT name FROM pragma_table_info(?) WHERE pk ORDER BY pk", table)];
    if (key.length === 0) return;
    const ordered = (direction: string) =>
      this.query(`SELECT * FROM ${table} ORDER BY ${key.map(({ name }) => `"${name}" ${direction}`).join()}`);
    if (!(yield* ordered("ASC"))) yield* ordered("DESC");
  }
}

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

  /** Yields the rows of a table in the order of its integer key, and steps over each damaged stretch up to `lastKey`. */
  *inOrder(table: string, key: string, lastKey: number): Generator<Row> {
    let lastRead = 0;
    for (let after = 0; after <= Math.max(lastKey, lastRead); after += 1 + ((after - lastRead) >> 8)) {
      const rows = this.query(`SELECT * FROM ${table} WHERE ${key} > ? ORDER BY ${key}`, after);
      let next = rows.next();
      for (; !next.done; next = rows.next()) {
        after = lastRead = Math.max(after, Number(next.value[key]));
        yield next.value;
      }
      if (next.value) return;
    }
  }
}

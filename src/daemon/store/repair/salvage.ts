import { codeOf } from "../../../errors.js";
import type { Db } from "../database/schema.js";
import { type EntryRow, entryColumns, isWellFormed } from "../log/entry-row.js";
import type { RawPages } from "./raw-pages.js";
import { type RawRecord, rawRecords } from "./raw-records.js";
import type { ReadableRows, Row } from "./readable-rows.js";

export interface Salvaged {
  entries: number;
  /** Entries that are known to be missing from the middle of their logs. */
  missing: number;
  /** No cursor that the old store gave out is beyond this position, as far as can be known. */
  lastPosition: number;
}

/** The other tables are derived from these. An entry needs its log and its audience, so it comes last. */
// biome-ignore format: one list
const copiedTables = ["facts", "starts", "once_keys", "marks", "nodes", "gaps", "tombstones", "shared", "shared_clock", "scheduled", "logs", "threads", "entries"];
const entryFields = entryColumns.split(", ");

/** No other table's rows have these shapes, except that a tombstone looks like a log. */
const shapes = {
  logs: ({ key, values }: RawRecord) =>
    key === null && values.length >= 6 && typeof values[1] === "string" && typeof values[3] === "number",
  threads: ({ key, values }: RawRecord) => key !== null && (values.length === 10 || values.length === 11),
  entries: ({ key, values }: RawRecord) => key !== null && values.length >= 14,
};

/** Copies what can be read into an empty store. Every entry keeps its position. */
export class Salvager {
  /** How many rows could be read, but made no sense or belonged to a log or an audience that could not. */
  rejected = 0;

  constructor(private readonly target: Db) {
    target.exec("DELETE FROM facts");
  }

  copyTables(source: ReadableRows): void {
    for (const table of copiedTables) this.#copy(table, source.fromBothEnds(table));
  }

  /** Adds the messages that SQLite could not reach, and the logs and audiences that they need. */
  copyUnreachableRows(pages: RawPages): void {
    for (const [table, hasShape] of Object.entries(shapes)) {
      const names = this.target
        .prepare<[string], string>("SELECT name FROM pragma_table_info(?)")
        .pluck()
        .all(table);
      this.#copy(table, recordsAsRows(pages, hasShape, names));
    }
    this.target.exec(
      "DELETE FROM logs WHERE id IN (SELECT id FROM tombstones) AND id NOT IN (SELECT log FROM entries)",
    );
  }

  /** Records what is missing, so that the daemon asks its peers for it. */
  finish(acknowledged: number): Salvaged {
    // A log's `head` column is the last entry that was pruned or skipped. Peers send a missing end without being asked.
    this.target.exec(`
      INSERT INTO holes SELECT log, previous + 1, first - 1 FROM (
        SELECT log, seq - span AS first, max(head, lag(seq, 1, 0) OVER (PARTITION BY log ORDER BY seq)) AS previous
        FROM entries JOIN logs ON logs.id = log
      ) WHERE first > previous + 1`);
    const ask = (sql: string) => this.target.prepare<[], number | null>(sql).pluck().get() ?? 0;
    return {
      entries: ask("SELECT count(*) FROM entries"),
      missing: ask("SELECT sum(last - first + 1) FROM holes"),
      lastPosition: Math.max(
        acknowledged,
        ask("SELECT value FROM facts WHERE name = 'position'"),
        ask("SELECT max(first) FROM starts"),
        ask("SELECT max(pos) FROM entries"),
      ),
    };
  }

  #copy(table: string, rows: Iterable<Row>): void {
    const { target } = this;
    const isUsable = table === "entries" ? this.#entryCheck() : () => true;
    const inserts = new Map<number, ReturnType<Db["prepare"]>>();
    for (const row of rows) {
      // A row that was written before a migration lacks the columns that it added.
      const names = Object.keys(row);
      const insert =
        inserts.get(names.length) ??
        target.prepare(
          `INSERT INTO ${table} (${names.map((name) => `"${name}"`)}) VALUES (${names.map((name) => `@${name}`)})
            ON CONFLICT DO NOTHING`,
        );
      inserts.set(names.length, insert);
      try {
        if (isUsable(row)) insert.run(row);
        else this.rejected++;
      } catch (error) {
        if (!/^SQLITE_(CONSTRAINT|MISMATCH)/.test(codeOf(error) ?? "")) throw error;
        this.rejected++;
      }
    }
  }

  #entryCheck(): (row: Row) => boolean {
    const idsIn = (table: string) => new Set(this.target.prepare(`SELECT id FROM ${table}`).pluck().all());
    const [logs, audiences] = [idsIn("logs"), idsIn("threads")];
    return (row) => {
      const fields = entryFields.map((name) => (name === "span" ? (row.span ?? 0) : row[name]));
      return logs.has(row.log) && audiences.has(row.thread) && isWellFormed(fields as EntryRow);
    };
  }
}

function* recordsAsRows(
  pages: RawPages,
  hasShape: (record: RawRecord) => boolean,
  names: string[],
): Generator<Row> {
  for (const record of rawRecords(pages)) {
    if (!hasShape(record) || record.values.length > names.length) continue;
    const values = record.key === null ? record.values : [record.key, ...record.values.slice(1)];
    yield Object.fromEntries(values.map((value, index) => [names[index], value]));
  }
}

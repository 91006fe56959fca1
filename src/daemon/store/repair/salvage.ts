import { codeOf } from "../../../errors.js";
import type { Db } from "../database/schema.js";
import { type EntryRow, entryColumns, isWellFormed } from "../log/entry-row.js";
import type { ReadableRows, Row } from "./readable-rows.js";

export interface Salvaged {
  entries: number;
  /** Rows that could be read, but make no sense or belong to a log or an audience that could not. */
  rejected: number;
  /** Entries that are known to be missing from the middle of their logs. */
  missing: number;
  /** No cursor that the old store gave out is beyond this position, as far as can be known. */
  lastPosition: number;
}

/** The other tables are derived from these and from `entries`. */
const copiedTables = ["facts", "starts", "logs", "once_keys", "marks", "nodes", "gaps", "tombstones"];
/** If the end of `entries` is damaged, this many positions beyond the last that is known are still tried. */
const unknownPositions = 1_000_000;
const entryFields = entryColumns.split(", ");

/** Copies what can be read into an empty store, and records what is missing. Every entry keeps its position. */
export function salvage(source: ReadableRows, target: Db, acknowledged: number): Salvaged {
  let rejected = 0;
  const copy = (table: string, rows: Iterable<Row>, accept: (row: Row) => boolean = () => true) => {
    let insert: ReturnType<Db["prepare"]> | undefined;
    for (const row of rows) {
      const names = Object.keys(row);
      insert ??= target.prepare(
        `INSERT INTO ${table} (${names.map((name) => `"${name}"`)}) VALUES (${names.map((name) => `@${name}`)})
          ON CONFLICT DO NOTHING`,
      );
      try {
        if (accept(row)) insert.run(row);
        else rejected++;
      } catch (error) {
        if (!/^SQLITE_(CONSTRAINT|MISMATCH)/.test(codeOf(error) ?? "")) throw error;
        rejected++;
      }
    }
  };
  const ask = (sql: string) => target.prepare<[], number | null>(sql).pluck().get() ?? 0;
  const all = (sql: string) => new Set(target.prepare(sql).pluck().all());

  target.exec("DELETE FROM facts");
  for (const table of copiedTables) copy(table, source.fromBothEnds(table));
  copy("threads", source.inOrder("threads", "id", unknownPositions));
  const known = Math.max(
    acknowledged,
    ask("SELECT value FROM facts WHERE name = 'position'"),
    ask("SELECT max(first) FROM starts"),
  );
  const [logs, audiences] = [all("SELECT id FROM logs"), all("SELECT id FROM threads")];
  copy("entries", source.inOrder("entries", "pos", known + unknownPositions), (row) => {
    const fields = entryFields.map((name) => (name === "span" ? (row.span ?? 0) : row[name]));
    return logs.has(row.log) && audiences.has(row.thread) && isWellFormed(fields as EntryRow);
  });

  // A log's `head` column is the last entry that was pruned or skipped. Peers send a missing end without being asked.
  target.exec(`
    INSERT INTO holes SELECT log, previous + 1, first - 1 FROM (
      SELECT log, seq - span AS first, max(head, lag(seq, 1, 0) OVER (PARTITION BY log ORDER BY seq)) AS previous
      FROM entries JOIN logs ON logs.id = log
    ) WHERE first > previous + 1`);
  return {
    entries: ask("SELECT count(*) FROM entries"),
    rejected,
    missing: ask("SELECT sum(last - first + 1) FROM holes"),
    lastPosition: Math.max(known, ask("SELECT max(pos) FROM entries")),
  };
}

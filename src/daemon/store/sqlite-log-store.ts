import { continues, type Entry, entryBytes } from "../../protocol/model/entry.js";
import { formatMessageId } from "../../protocol/model/ids.js";
import type { Batch, LogStore, Segment } from "../replication/environment.js";
import { accountOf, parseExtra } from "./log/extra.js";
import { Inserts } from "./log/inserts.js";
import { type EntryRow, entryColumns, toEntry } from "./log/rows.js";
import type { Tables } from "./tables.js";

export interface LedgerEvents {
  committed(bytes: number): void;
  synced(): void;
  delivered(): void;
}

/** The store as the replication core sees it. */
export class StoreLedger implements LogStore {
  readonly #inserts: Inserts;
  readonly #sql;

  constructor(
    private readonly tables: Tables,
    private readonly node: string,
    private readonly start: string,
    private readonly events: LedgerEvents,
  ) {
    const { db } = tables;
    this.#inserts = new Inserts(db);
    this.#sql = {
      read: db
        .prepare<[string, number, number], EntryRow>(
          `SELECT ${entryColumns} FROM entries WHERE log = ? AND seq > ? AND seq <= ? ORDER BY seq`,
        )
        .raw(),
    };
  }

  load(): ReturnType<LogStore["load"]> {
    return { logs: this.tables.logs.stored(), highestStamp: this.tables.tally.facts.highestStamp };
  }

  commit(batch: Batch): number {
    const { writer, tally, logs, onceKeys } = this.tables;
    const first = tally.facts.position + 1;
    let bytes = 0;
    if (tally.promised.size > 0) tally.promised.clear();
    writer.transact(() => {
      const arrived = writer.now();
      for (const run of batch.segments) bytes += this.#append(run, arrived);
      for (const { log, through, missed } of batch.skips) logs.skip(log, through, missed);
      for (const key of batch.onceKeys) onceKeys.add(key);
    });
    this.events.committed(bytes);
    return first;
  }

  sync(done: () => void): void {
    this.tables.writer.sync(() => {
      done();
      this.events.synced();
    });
  }

  read(log: string, after: number, through: number, mostBytes: number): Omit<Segment, "log"> | null {
    const entries: Entry[] = [];
    let seq = 0;
    let bytes = 0;
    for (const row of this.#sql.read.iterate(log, after, through)) {
      if (entries.length === 0) seq = row[2];
      else if (row[2] !== seq + entries.length) break;
      const entry = toEntry(row, this.tables.tally.threads.get(row[3]));
      entries.push(entry);
      bytes += entryBytes(entry) + (entry.extra?.length ?? 0);
      if (bytes >= mostBytes) break;
    }
    return entries.length > 0 ? { seq, entries } : null;
  }

  findOnce(key: string, now: number): string | null {
    return this.tables.onceKeys.find(key, now);
  }

  noteDelivered(log: string, seq: number): void {
    this.tables.logs.noteDelivered(log, seq);
    this.events.delivered();
  }

  #append({ log, seq: firstSeq, entries }: Segment, arrived: number): number {
    const { tally, cursors, logs, revisions, attachments } = this.tables;
    const { threads } = tally;
    cursors.claim(this.start, tally.facts.position + 1);
    logs.admit(log);
    let total = 0;
    for (let at = 0, end = 1; at < entries.length; at = end++) {
      const first = entries[at] as Entry;
      const seq = firstSeq + at;
      const id = first.ref !== null || revisions.expecting ? formatMessageId(log.id, seq) : null;
      if (id !== null) revisions.before(id, first);
      else while (end < entries.length && continues(entries[end - 1] as Entry, entries[end] as Entry)) end++;
      const alike = entries.slice(at, end);
      const from = `${first.user}@${log.origin}`;
      const thread = threads.find(first.to, from) ?? threads.add(first.to, from, accountOf(first));
      const position = tally.facts.position + 1;
      this.#inserts.add({ position, log: log.id, seq, arrived, thread: thread.id }, alike);
      for (const entry of alike) {
        const bytes = entryBytes(entry);
        tally.add(entry, tally.facts.position + 1, thread, bytes);
        total += bytes;
      }
      const { file } = parseExtra(first.extra);
      if (file) attachments.add(position, file, log.origin === this.node ? first.user : null);
      if (id !== null) revisions.after(id, first, position);
    }
    return total;
  }
}

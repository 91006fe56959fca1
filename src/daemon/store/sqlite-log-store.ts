import { continues, type Entry, entryBytes, isPlain } from "../../protocol/model/entry.js";
import { formatMessageId } from "../../protocol/model/ids.js";
import type { Batch, LogStore, Segment } from "../replication/environment.js";
import { EntryInserter } from "./log/entry-inserter.js";
import { accountOf, parseExtra } from "./log/extra.js";
import type { Tables } from "./tables.js";

export interface LogStoreEvents {
  committed(bytes: number): void;
  synced(): void;
  delivered(): void;
}

/** The store as replication sees it. Every entry is written through this class. */
export class SqliteLogStore implements LogStore {
  readonly #inserter: EntryInserter;

  constructor(
    private readonly tables: Tables,
    private readonly node: string,
    private readonly start: string,
    private readonly events: LogStoreEvents,
  ) {
    this.#inserter = new EntryInserter(tables.db);
  }

  load(): ReturnType<LogStore["load"]> {
    return { logs: this.tables.logs.stored(), highestStamp: this.tables.counters.facts.highestStamp };
  }

  commit(batch: Batch): number {
    const { transactions, clock, counters, logs, onceKeys } = this.tables;
    const firstPosition = counters.lastPosition + 1;
    let bytes = 0;
    transactions.run(() => {
      const arrived = clock.now();
      for (const segment of batch.segments) bytes += this.#append(segment, arrived);
      for (const { log, through, missed } of batch.skips) logs.skip(log, through, missed);
      for (const key of batch.onceKeys) onceKeys.add(key);
    });
    this.events.committed(bytes);
    return firstPosition;
  }

  sync(done: () => void): void {
    this.tables.transactions.sync(() => {
      done();
      this.events.synced();
    });
  }

  read(log: string, after: number, through: number, maxBytes: number): Omit<Segment, "log"> | null {
    return this.tables.entries.segment(log, after, through, maxBytes);
  }

  findOnce(key: string, now: number): string | null {
    return this.tables.onceKeys.find(key, now);
  }

  noteDelivered(log: string, seq: number): void {
    this.tables.logs.noteDelivered(log, seq);
    this.events.delivered();
  }

  /** Stores a segment and returns its size. Consecutive plain messages from one sender are inserted together. */
  #append({ log, seq: firstSeq, entries }: Segment, arrived: number): number {
    const { audiences, counters, cursors, logs, projector, attachments } = this.tables;
    cursors.recordStart(this.start, counters.lastPosition + 1);
    logs.addIfNew(log);
    let totalBytes = 0;
    for (let index = 0, end = 1; index < entries.length; index = end++) {
      const first = entries[index] as Entry;
      const seq = firstSeq + index;
      const projectedId = !isPlain(first) || projector.awaitsOriginals ? formatMessageId(log.id, seq) : null;
      if (projectedId !== null) projector.beforeInsert(projectedId, first);
      else while (end < entries.length && continues(entries[end - 1] as Entry, entries[end] as Entry)) end++;
      const group = entries.slice(index, end);
      const from = `${first.user}@${log.origin}`;
      const audience = audiences.find(first.to, from) ?? audiences.add(first.to, from, accountOf(first));
      const position = counters.lastPosition + 1;
      this.#inserter.insert({ position, log: log.id, seq, arrived, audience: audience.id }, group);
      for (const entry of group) {
        const bytes = entryBytes(entry);
        counters.onAdded(entry, counters.lastPosition + 1, audience, bytes);
        totalBytes += bytes;
      }
      const { file } = parseExtra(first.extra);
      if (file) attachments.add(position, file, log.origin === this.node ? first.user : null);
      if (projectedId !== null)
        projector.afterInsert(projectedId, { position, log, seq, audience, entry: first });
    }
    return totalBytes;
  }
}

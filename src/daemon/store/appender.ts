import { continues, type Entry, entryBytes, isPlain } from "../../protocol/model/entry.js";
import { formatMessageId } from "../../protocol/model/ids.js";
import type { Segment } from "../replication/environment.js";
import { EntryInserter } from "./log/entry-inserter.js";
import { accountOf, parseExtra } from "./log/extra.js";
import type { Tables } from "./tables.js";

/** Adds entries to the store, and brings its counters and projections up to date. It runs inside a transaction. */
export class Appender {
  readonly #inserter: EntryInserter;

  constructor(
    private readonly tables: Tables,
    private readonly node: string,
    private readonly start: string,
  ) {
    this.#inserter = new EntryInserter(tables.db);
  }

  /** Stores a segment and returns its size. Consecutive plain messages from one sender are inserted together. */
  append({ log, seq: firstSeq, entries }: Segment, arrived: number): number {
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

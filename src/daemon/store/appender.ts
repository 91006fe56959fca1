import {
  blankKind,
  continues,
  deleteKindCode,
  type Entry,
  entryBytes,
  entryHeaderBytes,
  isPlain,
} from "../../protocol/model/entry.js";
import { formatMessageId } from "../../protocol/model/ids.js";
import { isGroupTarget } from "../../protocol/model/names.js";
import type { Segment } from "../replication/environment.js";
import type { Audience } from "./log/audiences.js";
import { EntryInserter } from "./log/entry-inserter.js";
import { accountOf, audienceSenderOf, parseExtra, senderOf } from "./log/extra.js";
import type { Tables } from "./tables.js";

const isBlank = (entry: Entry) => entry.kind === blankKind && entry.erased;
const continuesBlank = (previous: Entry, entry: Entry) =>
  isBlank(entry) && entry.user === previous.user && entry.to === previous.to;

/** Adds entries to the store, and brings its counters and projections up to date. */
export class Appender {
  readonly #inserter: EntryInserter;

  constructor(
    private readonly tables: Tables,
    private readonly node: string,
    private readonly start: string,
  ) {
    this.#inserter = new EntryInserter(tables.db);
  }

  /** Runs the transaction that appends these segments. A nearly full disk takes deletes, but nothing else. */
  inTransaction(segments: readonly Segment[], write: () => void): void {
    const { transactions } = this.tables;
    const onlyDeletes = segments.every(({ entries }) => entries.every(({ kind }) => kind === deleteKindCode));
    if (onlyDeletes) {
      transactions.runToFreeSpace(write);
      return;
    }
    let bytes = 0;
    for (const { entries } of segments) for (const entry of entries) bytes += entryBytes(entry);
    transactions.requireRoom(bytes);
    transactions.run(write);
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
      const from = audienceSenderOf(first, senderOf(first, log));
      const checked = isGroupTarget(first.to) && this.#isChecked(first);
      const audience =
        audiences.find(first.to, from, checked) ?? audiences.add(first.to, from, accountOf(first), checked);
      if (isBlank(first)) {
        while (end < entries.length && continuesBlank(first, entries[end] as Entry)) end++;
        this.#appendBlanks(log.id, seq, end - index, { ...first, text: "", ref: null }, audience, arrived);
        continue;
      }
      const projectedId = !isPlain(first) || projector.awaitsOriginals ? formatMessageId(log.id, seq) : null;
      if (projectedId !== null) projector.beforeInsert(projectedId, first);
      else while (end < entries.length && continues(entries[end - 1] as Entry, entries[end] as Entry)) end++;
      const group = entries.slice(index, end);
      const position = counters.lastPosition + 1;
      this.#inserter.insert({ position, log: log.id, seq, arrived, audience: audience.id }, group);
      for (const entry of group) {
        const textBytes = Buffer.byteLength(entry.text);
        counters.onAdded(entry, counters.lastPosition + 1, audience, textBytes);
        totalBytes += entryHeaderBytes + textBytes;
      }
      const { file } = parseExtra(first.extra);
      if (file) attachments.add(position, file, log.origin === this.node ? first.user : null);
      if (projectedId !== null)
        projector.afterInsert(projectedId, { position, log, seq, audience, entry: first });
    }
    return totalBytes;
  }

  /** Release 0.1.0 never notes a check. Its deletes erase all the same, so those who saw the message must hear of them. */
  #isChecked({ kind, ref, extra }: Entry): boolean {
    if (parseExtra(extra).checked) return true;
    return (
      kind === deleteKindCode && ref !== null && this.tables.entries.find(ref)?.audience.checked === true
    );
  }

  /** A run of blanks takes a position for each, but only the last has a row. */
  #appendBlanks(
    log: string,
    firstSeq: number,
    count: number,
    blank: Entry,
    audience: Audience,
    arrived: number,
  ): void {
    const { counters, remover, eraser } = this.tables;
    const position = counters.lastPosition + count;
    const seq = firstSeq + count - 1;
    this.#inserter.insert({ position, log, seq, arrived, audience: audience.id }, [blank]);
    counters.onAdded(blank, position, audience, 0);
    remover.setSpan(position, count - 1);
    eraser.mergeBlanks(log, seq);
  }
}

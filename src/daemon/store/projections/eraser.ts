import { blankKind } from "../../../protocol/model/entry.js";
import type { Db } from "../database/schema.js";
import type { EntryRemover } from "../log/entry-remover.js";
import { erasedExtra } from "../log/extra.js";
import type { Attachments } from "./attachments.js";
import { type CountedRow, countedColumns, type UsageCounters } from "./usage-counters.js";

/**
 * Takes the content out of stored entries, and gives the space back to their senders. Something must stand for each
 * entry until it is pruned, because peers would report a hole in a log as lost messages.
 */
export class Eraser {
  readonly #row;

  constructor(
    db: Db,
    private readonly remover: EntryRemover,
    private readonly counters: UsageCounters,
    private readonly attachments: Attachments,
  ) {
    this.#row = db.prepare<[number], CountedRow>(`SELECT ${countedColumns} FROM entries WHERE pos = ?`);
  }

  /** Erases an entry of a deleted message. Its sender, target and time remain. */
  erase(row: CountedRow): void {
    this.#empty(row, { extra: erasedExtra(row.extra), erased: 1 });
    this.counters.onScrubNeeded();
  }

  /** Removes the text and the file of an expired message that a stored revision is still shown for. */
  expire(row: CountedRow): void {
    this.#empty(row, { extra: erasedExtra(row.extra) });
  }

  /** Turns a superseded entry into a blank, which only holds its place in the log. */
  blank(position: number): void {
    const row = this.#read(position);
    this.#empty(row, { extra: erasedExtra(row.extra), erased: 1, kind: blankKind, ref: null });
    this.mergeBlanks(row.log, row.seq);
  }

  /** Joins the blanks before and after this one to it, so that a run of any length takes one row. */
  mergeBlanks(log: string, seq: number): void {
    const { remover } = this;
    const middle = remover.findBlank(log, seq);
    if (!middle) return;
    const before = remover.findBlank(log, middle.seq - middle.span - 1);
    const after = remover.findBlank(log, middle.seq + 1);
    const [first, last] = [before ?? middle, after ?? middle];
    if (first === last) return;
    for (const blank of [before, middle]) {
      if (!blank || blank === last) continue;
      this.counters.onRemoved(this.#read(blank.position));
      remover.remove(blank.position);
    }
    remover.setSpan(last.position, last.seq - first.seq + first.span);
  }

  #empty(row: CountedRow, changes: Parameters<EntryRemover["empty"]>[1]): void {
    this.remover.empty(row.position, changes);
    this.attachments.remove(row.position);
    this.counters.onChanged(row, { ...row, ...changes, textBytes: 0 });
  }

  #read(position: number): CountedRow {
    return this.#row.get(position) as CountedRow;
  }
}

import { ChatError } from "../../../errors.js";
import { type Entry, entryBytes, Kind, type LogInfo } from "../../../protocol/model/entry.js";
import { parseCursor, parseMessageId } from "../../../protocol/model/ids.js";
import type { Message } from "../../../protocol/model/message.js";
import { quoted } from "../../../text/display.js";
import type { View } from "../../messaging/visibility.js";
import type { Thread } from "../projections/audiences.js";
import type { Tables } from "../tables.js";
import { parseExtra } from "./extra.js";
import { type EntryRow, entryColumns, isoTime, isShown, toEntry, toLevel, toMessage } from "./rows.js";

export interface Stored {
  position: number;
  log: LogInfo;
  seq: number;
  thread: Thread;
  entry: Entry;
}

/** How many positions one step of a subscriber's catch-up looks at. */
const scanWindow = 4096;

/** Reads that take little time however much is stored, and so run on the main thread. */
export class Messages {
  readonly #sql;

  constructor(private readonly tables: Tables) {
    const select = <P extends unknown[]>(where: string) =>
      tables.db.prepare<P, EntryRow>(`SELECT ${entryColumns} FROM entries ${where}`).raw();
    this.#sql = {
      byId: select<[string, number]>("WHERE log = ? AND seq = ?"),
      byPosition: select<[number]>("WHERE pos = ?"),
      revision: select<[number]>(
        "WHERE pos = (SELECT edit FROM revisions WHERE original = ?) AND NOT erased",
      ),
      arrivals: select<[number, number, string]>(
        "NOT INDEXED WHERE pos > ? AND pos <= ? AND thread IN (SELECT value FROM json_each(?)) ORDER BY pos",
      ),
      oldest: tables.db.prepare<[], number | null>("SELECT min(pos) FROM entries").pluck(),
    };
  }

  get newest(): number {
    return this.tables.tally.facts.position;
  }

  /** The position just before all that is stored. */
  get beginning(): number {
    return (this.#sql.oldest.get() ?? this.newest + 1) - 1;
  }

  cursorAt(position: number): string {
    return this.tables.cursors.at(position);
  }

  threadsIn(view: View): Thread[] {
    return this.tables.tally.threads.all.filter((thread) => view.takes(thread));
  }

  find(id: string): Stored | null {
    const parsed = parseMessageId(id);
    return this.#stored(parsed ? this.#sql.byId.get(parsed.log, parsed.seq) : undefined);
  }

  at(position: number): Stored | null {
    return this.#stored(this.#sql.byPosition.get(position));
  }

  /** The message itself; for an edit or a delete, the one that it concerns. */
  originalOf(stored: Stored): Stored | null {
    const original = stored.entry.ref === null ? stored : this.find(stored.entry.ref);
    return original?.entry.kind === Kind.message ? original : null;
  }

  /** Its newest edit. */
  revisionOf({ position, entry }: Stored): Stored | null {
    return entry.erased ? null : this.#stored(this.#sql.revision.get(position));
  }

  /** As it was sent. */
  toMessage({ entry, log, seq, position }: Pick<Stored, "entry" | "log" | "seq" | "position">): Message {
    return toMessage(entry, log, seq, this.cursorAt(position));
  }

  /** With its newest revision in its place. */
  toLatest(stored: Stored): Message {
    const message = this.toMessage(stored);
    const edit = this.revisionOf(stored)?.entry;
    if (!edit) return message;
    const { file } = parseExtra(edit.extra);
    const edited = isoTime(edit.time);
    return { ...message, text: edit.text, level: toLevel(edit.level), edited, ...(file && { file }) };
  }

  /** The next entries of a view in arrival order, and how far that looked. */
  arrivals(view: View, after: number, mostBytes: number): { found: Stored[]; through: number } {
    const from = Math.max(after, this.beginning);
    const through = Math.min(this.newest, from + scanWindow);
    const threads = JSON.stringify(this.threadsIn(view).map(({ id }) => id));
    const found: Stored[] = [];
    let bytes = 0;
    for (const row of this.#sql.arrivals.iterate(from, through, threads)) {
      const stored = this.#stored(row) as Stored;
      if (isShown(stored.entry)) found.push(stored);
      bytes += entryBytes(stored.entry);
      if (bytes >= mostBytes) return { found, through: stored.position };
    }
    return { found, through };
  }

  /** Whether going on from this position would skip something of the view that was pruned. */
  isPruned(view: View, position: number): boolean {
    if (position >= this.beginning) return false;
    if (position < this.tables.tally.facts.forgotten) return true;
    return this.threadsIn(view).some(({ pruned }) => pruned > position);
  }

  /** With a view, a cursor that would skip pruned messages is refused too. */
  positionOf(cursor: string, view?: View): number {
    const place = this.tables.cursors.locate(cursor, this.newest);
    const pruned = place && view && this.isPruned(view, place.position);
    if (place && !place.lost && !pruned) return place.position;
    let why = "is from another node, or from before this node's store was replaced";
    if (!parseCursor(cursor)) why = "is not a cursor: use the `cursor` of a message from this node";
    else if (pruned) why = "is too old: messages after it have been pruned";
    else if (place) why = "is newer than this node's store, which was restored or lost its last writes";
    const resume = this.cursorAt(place && !pruned ? place.position : this.beginning);
    throw new ChatError(
      "bad_cursor",
      `${quoted(cursor)} ${why}. To get all that is left, start after ${resume}.`,
      {
        resume,
      },
    );
  }

  #stored(row: EntryRow | undefined): Stored | null {
    if (!row) return null;
    const [position, log, seq, threadId] = row;
    const thread = this.tables.tally.threads.get(threadId);
    return { position, log: this.tables.logs.get(log), seq, thread, entry: toEntry(row, thread) };
  }
}

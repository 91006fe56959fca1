import { type Entry, entryBytes, type LogInfo, originalKind } from "../../../protocol/model/entry.js";
import { parseMessageId } from "../../../protocol/model/ids.js";
import type { Segment } from "../../replication/environment.js";
import type { Db } from "../database/schema.js";
import type { Audience, Audiences } from "./audiences.js";
import type { Logs } from "./logs.js";

export interface StoredEntry {
  /** The entry's place in this node's order of arrival. */
  position: number;
  log: LogInfo;
  seq: number;
  audience: Audience;
  entry: Entry;
}

const columns = "pos, log, seq, thread, stamp, time, kind, erased, user, level, ref, extra, text";

type Row = [
  position: number,
  log: string,
  seq: number,
  audience: number,
  stamp: number,
  time: number,
  kind: number,
  erased: number,
  user: string,
  level: string,
  ref: string | null,
  extra: string | null,
  text: string,
];

function toEntry(row: Row, { to }: Audience): Entry {
  const [, , , , stamp, time, kind, erased, user, level, ref, extra, text] = row;
  return { stamp, time, kind, user, to, level, text, ref, extra, erased: erased === 1 };
}

/** How many positions one call of `scan` looks at. */
const scanPositions = 4096;

/** Reads entries. These reads are quick however large the store is, so they run on the main thread. */
export class Entries {
  readonly #sql;

  constructor(
    db: Db,
    private readonly logs: Logs,
    private readonly audiences: Audiences,
    private readonly totals: { readonly lastPosition: number },
  ) {
    const select = <P extends unknown[]>(where: string) =>
      db.prepare<P, Row>(`SELECT ${columns} FROM entries ${where}`).raw();
    this.#sql = {
      byId: select<[string, number]>("WHERE log = ? AND seq = ?"),
      byPosition: select<[number]>("WHERE pos = ?"),
      segment: select<[string, number, number]>("WHERE log = ? AND seq > ? AND seq <= ? ORDER BY seq"),
      scan: select<[number, number, string]>(
        "NOT INDEXED WHERE pos > ? AND pos <= ? AND thread IN (SELECT value FROM json_each(?)) ORDER BY pos",
      ),
      exists: db.prepare<[string, number]>("SELECT 1 FROM entries WHERE log = ? AND seq = ?"),
      oldest: db.prepare<[], number | null>("SELECT min(pos) FROM entries").pluck(),
    };
  }

  get lastPosition(): number {
    return this.totals.lastPosition;
  }

  /** The position just before the oldest stored entry. */
  get prunedThrough(): number {
    return (this.#sql.oldest.get() ?? this.lastPosition + 1) - 1;
  }

  has(id: string): boolean {
    const parsed = parseMessageId(id);
    return parsed !== null && this.#sql.exists.get(parsed.log, parsed.seq) !== undefined;
  }

  find(id: string): StoredEntry | null {
    const parsed = parseMessageId(id);
    const row = parsed && this.#sql.byId.get(parsed.log, parsed.seq);
    return row ? this.#toStored(row) : null;
  }

  at(position: number): StoredEntry | null {
    const row = this.#sql.byPosition.get(position);
    return row ? this.#toStored(row) : null;
  }

  /** Returns the original message that the entry refers to, or the entry itself if it is an original. */
  originalOf(stored: StoredEntry): StoredEntry | null {
    const original = stored.entry.ref === null ? stored : this.find(stored.entry.ref);
    return original?.entry.kind === originalKind ? original : null;
  }

  /** Returns the next entries of these audiences in order of arrival, and the last position that it looked at. */
  scan(
    audiences: readonly Audience[],
    after: number,
    maxBytes: number,
  ): { found: StoredEntry[]; through: number } {
    const from = Math.max(after, this.prunedThrough);
    const through = Math.min(this.lastPosition, from + scanPositions);
    const found: StoredEntry[] = [];
    let bytes = 0;
    for (const row of this.#sql.scan.iterate(from, through, JSON.stringify(audiences.map(({ id }) => id)))) {
      const stored = this.#toStored(row);
      found.push(stored);
      bytes += entryBytes(stored.entry);
      if (bytes >= maxBytes) return { found, through: stored.position };
    }
    return { found, through };
  }

  /** Returns the first consecutive entries of a log in (after, through], cut at about `maxBytes`. */
  segment(log: string, after: number, through: number, maxBytes: number): Omit<Segment, "log"> | null {
    const entries: Entry[] = [];
    let seq = 0;
    let bytes = 0;
    for (const row of this.#sql.segment.iterate(log, after, through)) {
      const [, , rowSeq, audience] = row;
      if (entries.length === 0) seq = rowSeq;
      else if (rowSeq !== seq + entries.length) break;
      const entry = toEntry(row, this.audiences.get(audience));
      entries.push(entry);
      bytes += entryBytes(entry) + (entry.extra?.length ?? 0);
      if (bytes >= maxBytes) break;
    }
    return entries.length > 0 ? { seq, entries } : null;
  }

  #toStored(row: Row): StoredEntry {
    const [position, log, seq, audienceId] = row;
    const audience = this.audiences.get(audienceId);
    return { position, log: this.logs.get(log), seq, audience, entry: toEntry(row, audience) };
  }
}

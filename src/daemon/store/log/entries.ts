import {
  blankKind,
  type Entry,
  entryBytes,
  type LogInfo,
  originalKind,
} from "../../../protocol/model/entry.js";
import { parseMessageId } from "../../../protocol/model/ids.js";
import type { Segment } from "../../replication/environment.js";
import { type Damage, damagedRow } from "../database/damage.js";
import type { Db } from "../database/schema.js";
import type { Audience, Audiences } from "./audiences.js";
import { type EntryRow, entryColumns, isWellFormed, toEntry } from "./entry-row.js";
import type { Logs } from "./logs.js";

export interface StoredEntry {
  /** The entry's place in this node's order of arrival. */
  position: number;
  log: LogInfo;
  seq: number;
  audience: Audience;
  entry: Entry;
}

interface EntriesServices {
  db: Db;
  damage: Damage;
  logs: Logs;
  audiences: Audiences;
  counters: { readonly facts: { readonly position: number; readonly pruned: number } };
}

/** How many positions one call of `scan` looks at. */
const scanPositions = 4096;

/**
 * Reads entries. These reads are quick however large the store is, so they run on the main thread.
 * An entry on a damaged page is treated as missing.
 */
export class Entries {
  readonly #sql;

  constructor(private readonly services: EntriesServices) {
    const select = <P extends unknown[]>(where: string) =>
      services.db.prepare<P, EntryRow>(`SELECT ${entryColumns} FROM entries ${where}`).raw();
    this.#sql = {
      byId: select<[string, number]>(`WHERE log = ? AND seq = ? AND kind <> ${blankKind}`),
      byPosition: select<[number]>("WHERE pos = ?"),
      newestReferring: select<[string, number]>(
        "WHERE ref = ? AND kind = ? ORDER BY stamp DESC, log DESC LIMIT 1",
      ),
      referring: select<[string, number, number]>(
        "WHERE ref = ? AND kind = ? AND NOT erased ORDER BY stamp DESC, log DESC LIMIT +?",
      ),
      anyOfLog: services.db.prepare<[string]>("SELECT 1 FROM entries WHERE log = ? LIMIT 1"),
      segment: select<[string, number, number]>("WHERE log = ? AND seq > ? AND +pos > ? ORDER BY seq"),
      scan: select<[number, number, string]>(
        "NOT INDEXED WHERE pos > ? AND pos <= ? AND thread IN (SELECT value FROM json_each(?)) ORDER BY pos",
      ),
      next: services.db.prepare<[number], number>("SELECT pos FROM entries WHERE pos > ? LIMIT 1").pluck(),
      exists: services.db.prepare<[string, number]>(
        `SELECT 1 FROM entries WHERE log = ? AND seq = ? AND kind <> ${blankKind}`,
      ),
    };
  }

  get lastPosition(): number {
    return this.services.counters.facts.position;
  }

  /** The last position that has been pruned. An original is kept beyond that for as long as a revision is shown for it. */
  get prunedThrough(): number {
    return this.services.counters.facts.pruned;
  }

  has(id: string): boolean {
    const parsed = parseMessageId(id);
    return parsed !== null && this.#sql.exists.get(parsed.log, parsed.seq) !== undefined;
  }

  hasAnyOf(log: string): boolean {
    return this.#sql.anyOfLog.get(log) !== undefined;
  }

  find(id: string): StoredEntry | null {
    const parsed = parseMessageId(id);
    return parsed && this.#read(() => this.#sql.byId.get(parsed.log, parsed.seq));
  }

  at(position: number): StoredEntry | null {
    return this.#read(() => this.#sql.byPosition.get(position));
  }

  /** Returns the first entry that retention has not reached. */
  oldest(): StoredEntry | null {
    const position = this.#sql.next.get(this.prunedThrough);
    return position === undefined ? null : this.at(position);
  }

  /** Returns the last entry of a kind, in the shared order, that refers to this message. */
  newestReferringTo(id: string, kind: number): StoredEntry | null {
    return this.#read(() => this.#sql.newestReferring.get(id, kind));
  }

  /** Returns the last `count` entries of a kind that refer to this message and are not erased, newest first. */
  referringTo(id: string, kind: number, count: number): StoredEntry[] {
    return this.services.damage.attempt(
      () => this.#sql.referring.all(id, kind, count).map((row) => this.#toStored(row)),
      () => [],
    );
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
    const { damage } = this.services;
    const start = Math.max(after, this.prunedThrough);
    // Merged blanks can leave millions of positions without a row.
    const from = damage.attempt(
      () => Math.max(start, (this.#sql.next.get(start) ?? this.lastPosition + 1) - 1),
      () => start,
    );
    const through = Math.min(this.lastPosition, from + scanPositions);
    const ids = audiences.map(({ id }) => id);
    const collect = (candidates: Iterable<StoredEntry>) => {
      const found: StoredEntry[] = [];
      let bytes = 0;
      for (const stored of candidates) {
        found.push(stored);
        bytes += entryBytes(stored.entry);
        if (bytes >= maxBytes) return { found, through: stored.position };
      }
      return { found, through };
    };
    return damage.attempt(
      () => collect(this.#each(this.#sql.scan.iterate(from, through, JSON.stringify(ids)))),
      () => collect(this.#readOneByOne(from, through, new Set(ids))),
    );
  }

  /** Returns the first consecutive entries of a log in (after, through], cut at about `maxBytes`. */
  segment(log: string, after: number, through: number, maxBytes: number): Omit<Segment, "log"> | null {
    const segment: Omit<Segment, "log"> = { seq: 0, entries: [] };
    const read = (from: number) => {
      this.#fillSegment(
        segment,
        this.#sql.segment.iterate(log, from, this.prunedThrough),
        from,
        through,
        maxBytes,
      );
      return true;
    };
    // Damage ends a segment. If it comes first, the segment starts beyond it.
    for (
      let from = after;
      from < through && segment.entries.length === 0;
      from += 1 + ((from - after) >> 8)
    ) {
      // biome-ignore format: one attempt
      if (this.services.damage.attempt(() => read(from), () => false)) break;
    }
    return segment.entries.length > 0 ? segment : null;
  }

  #fillSegment(
    segment: Omit<Segment, "log">,
    rows: Iterable<EntryRow>,
    after: number,
    through: number,
    maxBytes: number,
  ): void {
    let bytes = 0;
    for (const row of rows) {
      const { seq: lastSeq, entry } = this.#toStored(row);
      const firstSeq = Math.max(after + 1, lastSeq - row[13]);
      if (segment.entries.length === 0) segment.seq = firstSeq;
      else if (firstSeq !== segment.seq + segment.entries.length) return;
      for (let seq = firstSeq; seq <= lastSeq; seq++) {
        if (seq > through || bytes >= maxBytes) return;
        segment.entries.push(entry);
        bytes += entryBytes(entry) + (entry.extra?.length ?? 0);
      }
      if (lastSeq >= through || bytes >= maxBytes) return;
    }
  }

  *#each(rows: Iterable<EntryRow>): Iterable<StoredEntry> {
    for (const row of rows) yield this.#toStored(row);
  }

  *#readOneByOne(after: number, through: number, audiences: ReadonlySet<number>): Iterable<StoredEntry> {
    for (let position = after + 1; position <= through; position++) {
      const stored = this.at(position);
      if (stored && audiences.has(stored.audience.id)) yield stored;
    }
  }

  #read(get: () => EntryRow | undefined): StoredEntry | null {
    try {
      const row = get();
      return row ? this.#toStored(row) : null;
    } catch (error) {
      // A transaction that has met damage must not commit.
      if (this.services.db.inTransaction || !this.services.damage.note(error)) throw error;
      return null;
    }
  }

  #toStored(row: EntryRow): StoredEntry {
    const [position, logId, seq, audienceId] = row;
    if (!isWellFormed(row)) throw damagedRow();
    const audience = this.services.audiences.get(audienceId);
    let log: LogInfo;
    try {
      log = this.services.logs.get(logId);
    } catch {
      throw damagedRow();
    }
    return { position, log, seq, audience, entry: toEntry(row, audience.to) };
  }
}

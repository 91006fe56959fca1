import assert from "node:assert/strict";
import { type Entry, entryHeaderBytes, originalKind } from "../../../protocol/model/entry.js";
import type { StoreClock } from "../database/clock.js";
import type { Db } from "../database/schema.js";
import type { Audience, Audiences } from "../log/audiences.js";
import { accountOf } from "../log/extra.js";

/** The rows of the `facts` table. Their names are part of the store's format. */
const initialFacts = {
  /** The position of the entry that arrived last. */
  position: 0,
  highestStamp: 0,
  /** Up to this position, the store no longer knows which audiences the pruned entries had. */
  forgotten: 0,
  /** A hint of the position that the search index has reached. */
  indexed: 0,
  /** How many entries have been erased. */
  erasures: 0,
  /** How many of the erased entries are also gone from the search index and the WAL. */
  scrubbed: 0,
};

/** What the counters need to know about a stored entry. */
export interface CountedRow extends Pick<Entry, "stamp" | "time" | "kind" | "user" | "extra"> {
  position: number;
  audience: number;
  erased: number;
  bytes: number;
}

export const countedColumns = `pos AS position, thread AS audience, stamp, time, kind, user, extra, erased,
  ${entryHeaderBytes} + octet_length(text) AS bytes`;

const maxUnsavedEntries = 4096;

/**
 * The store's running totals. Saving them with every commit would double its writes, so they are saved
 * now and then, and `load` counts the few entries that came later. A start never reads the whole store.
 */
export class UsageCounters {
  #facts = { ...initialFacts };
  #bytes = 0;
  #messages = 0;
  readonly #bytesByAccount = new Map<string, number>();
  readonly #unsavedAccounts = new Set<string>();
  #savedPosition = 0;
  /** `load` can only count additions again, so any other change must be saved in the transaction that makes it. */
  #mustSave = false;
  readonly #sql;

  constructor(
    db: Db,
    private readonly audiences: Audiences,
    private readonly clock: StoreClock,
  ) {
    this.#sql = {
      facts: db.prepare<[], [string, number]>("SELECT name, value FROM facts").raw(),
      saveFact: db.prepare("REPLACE INTO facts VALUES (?, ?)"),
      usage: db.prepare<[], [string, number]>("SELECT account, bytes FROM usage WHERE bytes > 0").raw(),
      saveUsage: db.prepare("REPLACE INTO usage VALUES (?, ?)"),
      entriesAfter: db.prepare<[number], CountedRow>(`SELECT ${countedColumns} FROM entries WHERE pos > ?`),
    };
    this.load();
  }

  get facts(): Readonly<typeof initialFacts> {
    return this.#facts;
  }

  get lastPosition(): number {
    return this.#facts.position;
  }

  /** The bytes that count against `retain-size`. */
  get bytes(): number {
    return this.#bytes;
  }

  /** The number of original messages that are not erased. */
  get messages(): number {
    return this.#messages;
  }

  bytesOf(account: string): number {
    return this.#bytesByAccount.get(account) ?? 0;
  }

  /** Reads the totals and the audiences from the database, at startup and after a rollback. */
  load(): void {
    this.audiences.load();
    this.#facts = { ...initialFacts, ...Object.fromEntries(this.#sql.facts.all()) };
    this.#savedPosition = this.lastPosition;
    this.#bytesByAccount.clear();
    this.#bytes = 0;
    for (const [account, bytes] of this.#sql.usage.all()) this.#charge(account, bytes);
    this.#unsavedAccounts.clear();
    this.#mustSave = false;
    this.#messages = this.audiences.all.reduce((sum, { messages }) => sum + messages, 0);
    for (const row of this.#sql.entriesAfter.all(this.#savedPosition)) {
      this.onAdded(row, row.position, this.audiences.get(row.audience), row.bytes);
    }
  }

  onAdded(entry: Entry | CountedRow, position: number, audience: Audience, bytes: number): void {
    const facts = this.#facts;
    assert(position > facts.position, "Positions must only grow.");
    facts.position = position;
    if (entry.stamp > facts.highestStamp) facts.highestStamp = entry.stamp;
    if (entry.kind === originalKind) {
      this.audiences.onOriginalAdded(audience, position, entry.time, Boolean(entry.erased));
      if (!entry.erased) this.#messages++;
    } else this.audiences.onEntryAdded(audience);
    this.#charge(accountOf(entry), bytes);
  }

  onErased(row: CountedRow): void {
    assert(!row.erased, "An entry must be erased only once.");
    this.#subtract(row, row.bytes - entryHeaderBytes);
    this.#facts.erasures++;
  }

  onPruned(row: CountedRow, now: number): void {
    this.audiences.onEntryPruned(this.audiences.get(row.audience), row.position, now);
    this.#subtract(row, row.bytes);
  }

  onIndexed(position: number): void {
    this.#facts.indexed = position;
  }

  onScrubbed(erasures: number): void {
    this.#facts.scrubbed = erasures;
  }

  /** Removes an audience whose entries have all been pruned. */
  forgetAudience(audience: Audience): void {
    this.#facts.forgotten = Math.max(this.#facts.forgotten, audience.prunedThrough);
    this.audiences.remove(audience);
    this.#mustSave = true;
  }

  saveIfDue(): void {
    if (this.#mustSave || this.lastPosition - this.#savedPosition >= maxUnsavedEntries) this.save();
  }

  save(): void {
    this.audiences.save();
    for (const account of this.#unsavedAccounts) this.#sql.saveUsage.run(account, this.bytesOf(account));
    for (const fact of Object.entries({ ...this.#facts, ...this.clock.snapshot() }))
      this.#sql.saveFact.run(fact);
    this.#unsavedAccounts.clear();
    this.#savedPosition = this.lastPosition;
    this.#mustSave = false;
  }

  #subtract(row: CountedRow, bytes: number): void {
    if (row.kind === originalKind && !row.erased) {
      this.audiences.onMessageRemoved(this.audiences.get(row.audience));
      this.#messages--;
    }
    this.#charge(accountOf(row), -bytes);
    this.#mustSave = true;
  }

  #charge(account: string, bytes: number): void {
    this.#bytesByAccount.set(account, this.bytesOf(account) + bytes);
    this.#unsavedAccounts.add(account);
    this.#bytes += bytes;
  }
}

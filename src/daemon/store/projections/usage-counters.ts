import assert from "node:assert/strict";
import { type Entry, entryHeaderBytes, originalKind } from "../../../protocol/model/entry.js";
import type { StoreClock } from "../database/clock.js";
import type { Db } from "../database/schema.js";
import type { Audience, Audiences } from "../log/audiences.js";
import { accountOf } from "../log/extra.js";
import { isRemains, remainsBytes, type Usage } from "./entry-cost.js";

/** The rows of the `facts` table. Their names are part of the store's format. */
const initialFacts = {
  /** The position of the entry that arrived last. */
  position: 0,
  highestStamp: 0,
  /** The entries up to this position have been pruned, except for originals whose revisions are still stored. */
  pruned: 0,
  /** Up to this position, the store no longer knows which audiences the pruned entries had. */
  forgotten: 0,
  /** Format 1 did not count `extra`, so counting it for the entries up to this position could prune them. */
  extraCountedAfter: 0,
  /** How many times text has been erased or pruned. */
  erasures: 0,
  /** How many of those times the text is also gone from the search index and the WAL. */
  scrubbed: 0,
};

/** What the counters need to know about a stored entry. */
export interface CountedRow extends Pick<Entry, "stamp" | "time" | "kind" | "user" | "ref" | "extra"> {
  position: number;
  log: string;
  seq: number;
  audience: number;
  erased: number;
  textBytes: number;
}

export const countedColumns = `pos AS position, log, seq, thread AS audience, stamp, time, kind, user, ref, extra,
  erased, octet_length(text) AS textBytes`;

const maxUnsavedEntries = 4096;
const nothing: Readonly<Usage> = { live: 0, remains: 0 };

/**
 * The store's running totals. Saving them with every commit would double its writes, so they are saved
 * now and then, and `load` counts the few entries that came later. A start never reads the whole store.
 */
export class UsageCounters {
  #facts = { ...initialFacts };
  #total = { ...nothing };
  readonly #byAccount = new Map<string, Usage>();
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
      usage: db.prepare<[], Usage & { account: string }>(
        "SELECT account, bytes AS live, remains FROM usage WHERE bytes + remains > 0",
      ),
      saveUsage: db.prepare("REPLACE INTO usage VALUES (?, @live, @remains)"),
      dropUsage: db.prepare("DELETE FROM usage WHERE account = ?"),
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
    return this.#total.live;
  }

  get total(): Readonly<Usage> {
    return this.#total;
  }

  /** The number of original messages that are not erased, leaving out those for groups. */
  get messages(): number {
    return this.audiences.messages;
  }

  bytesOf(account: string): number {
    return this.usageOf(account).live;
  }

  usageOf(account: string): Readonly<Usage> {
    return this.#byAccount.get(account) ?? nothing;
  }

  /** Reads the totals and the audiences from the database, at startup and after a rollback. */
  load(): void {
    this.audiences.load();
    this.#facts = { ...initialFacts, ...Object.fromEntries(this.#sql.facts.all()) };
    this.#savedPosition = this.lastPosition;
    this.#byAccount.clear();
    this.#total = { ...nothing };
    for (const { account, live, remains } of this.#sql.usage.all()) this.#add(account, live, remains);
    this.#unsavedAccounts.clear();
    this.#mustSave = false;
    for (const row of this.#sql.entriesAfter.iterate(this.#savedPosition)) {
      this.onAdded(row, row.position, this.audiences.get(row.audience), row.textBytes);
    }
  }

  onAdded(entry: Entry | CountedRow, position: number, audience: Audience, textBytes: number): void {
    const facts = this.#facts;
    assert(position > facts.position, "Positions must only grow.");
    facts.position = position;
    if (entry.stamp > facts.highestStamp) facts.highestStamp = entry.stamp;
    if (entry.kind === originalKind)
      this.audiences.onOriginalAdded(audience, position, entry.time, Boolean(entry.erased));
    else this.audiences.onEntryAdded(audience);
    this.#charge(entry, position, textBytes, 1);
  }

  onChanged(before: CountedRow, after: CountedRow): void {
    if (before.kind === originalKind && !before.erased && after.erased)
      this.audiences.onMessageRemoved(this.audiences.get(before.audience));
    this.#charge(before, before.position, before.textBytes, -1);
    this.#charge(after, after.position, after.textBytes, 1);
    this.#mustSave = true;
  }

  onRemoved(row: CountedRow): void {
    const audience = this.audiences.get(row.audience);
    if (row.kind === originalKind && !row.erased) this.audiences.onMessageRemoved(audience);
    this.audiences.onEntryRemoved(audience);
    this.#charge(row, row.position, row.textBytes, -1);
    this.#mustSave = true;
  }

  /** Called for each row that pruning passes, whether or not it is kept. */
  onPruned(row: CountedRow, now: number): void {
    this.audiences.onPruned(this.audiences.get(row.audience), row.position, now);
    this.#facts.pruned = row.position;
    this.#mustSave = true;
  }

  onScrubNeeded(): void {
    this.#facts.erasures++;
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
    for (const account of this.#unsavedAccounts) {
      const usage = this.usageOf(account);
      if (usage.live + usage.remains > 0) this.#sql.saveUsage.run(account, usage);
      else {
        this.#sql.dropUsage.run(account);
        this.#byAccount.delete(account);
      }
    }
    for (const fact of Object.entries({ ...this.#facts, ...this.clock.snapshot() }))
      this.#sql.saveFact.run(fact);
    this.#unsavedAccounts.clear();
    this.#savedPosition = this.lastPosition;
    this.#mustSave = false;
  }

  #charge(entry: Entry | CountedRow, position: number, textBytes: number, sign: 1 | -1): void {
    const { extra } = entry;
    const extraBytes =
      extra !== null && position > this.#facts.extraCountedAfter ? Buffer.byteLength(extra) : 0;
    if (isRemains(entry)) this.#add(accountOf(entry), 0, sign * (remainsBytes + textBytes));
    else this.#add(accountOf(entry), sign * (entryHeaderBytes + textBytes + extraBytes), 0);
  }

  #add(account: string, live: number, remains: number): void {
    let usage = this.#byAccount.get(account);
    if (!usage) {
      usage = { ...nothing };
      this.#byAccount.set(account, usage);
    }
    usage.live += live;
    usage.remains += remains;
    this.#total.live += live;
    this.#total.remains += remains;
    this.#unsavedAccounts.add(account);
  }
}

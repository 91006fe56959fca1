import { type Entry, entryHeaderBytes, Kind } from "../../../protocol/model/entry.js";
import type { Db } from "../database/schema.js";
import { accountOf } from "../log/extra.js";
import { type Thread, Threads } from "./audiences.js";

const noFacts = {
  /** The newest arrival position. */
  position: 0,
  highestStamp: 0,
  /** Up to here, nothing is known of what was pruned. */
  forgotten: 0,
  /** A hint of how far the search index has come. */
  indexed: 0,
  /** How many erasures there were, and how many of them have left the index and the WAL. */
  erasures: 0,
  scrubbed: 0,
  /** The store's clock, and the wall clock at that moment. */
  clock: 0,
  wall: 0,
};

/** What the counts need to know of a stored entry. */
export interface Counted extends Pick<Entry, "stamp" | "time" | "kind" | "user" | "extra"> {
  pos: number;
  thread: number;
  erased: number;
  bytes: number;
}

export const countedColumns = `pos, thread, stamp, time, kind, user, extra, erased,
  ${entryHeaderBytes} + octet_length(text) AS bytes`;

const savedEveryEntries = 4096;

/**
 * The store's running totals. Saving them with every commit would double its writes, so they are saved
 * now and then, and loading counts the few entries since. A start never reads the whole store.
 */
export class UsageCounters {
  readonly threads: Threads;
  facts = { ...noFacts };
  bytes = 0;
  messages = 0;
  /** Bytes that each account has been allowed since the last commit, and so are not yet in its usage. */
  readonly promised = new Map<string, number>();
  readonly #usage = new Map<string, number>();
  readonly #changed = new Set<string>();
  #savedPosition = 0;
  #mustSave = false;
  readonly #sql;

  constructor(db: Db) {
    this.threads = new Threads(db);
    this.#sql = {
      facts: db.prepare<[], [string, number]>("SELECT name, value FROM facts").raw(),
      saveFact: db.prepare("REPLACE INTO facts VALUES (?, ?)"),
      usage: db.prepare<[], [string, number]>("SELECT account, bytes FROM usage WHERE bytes > 0").raw(),
      saveUsage: db.prepare("REPLACE INTO usage VALUES (?, ?)"),
      since: db.prepare<[number], Counted>(`SELECT ${countedColumns} FROM entries WHERE pos > ?`),
    };
    this.load();
  }

  /** Also how memory is brought back in line after a transaction has failed. */
  load(): void {
    this.threads.load();
    this.facts = { ...noFacts, ...Object.fromEntries(this.#sql.facts.all()) };
    this.#savedPosition = this.facts.position;
    this.#usage.clear();
    this.bytes = 0;
    for (const [account, bytes] of this.#sql.usage.all()) this.#charge(account, bytes);
    this.#changed.clear();
    this.#mustSave = false;
    this.messages = this.threads.all.reduce((sum, { messages }) => sum + messages, 0);
    for (const row of this.#sql.since.all(this.#savedPosition)) {
      this.add(row, row.pos, this.threads.get(row.thread), row.bytes);
    }
  }

  usageOf(account: string): number {
    return this.#usage.get(account) ?? 0;
  }

  add(entry: Entry | Counted, position: number, thread: Thread, bytes: number): void {
    this.facts.position = position;
    if (entry.stamp > this.facts.highestStamp) this.facts.highestStamp = entry.stamp;
    thread.entries++;
    if (entry.kind === Kind.message) {
      thread.lastTime = entry.time;
      thread.newest = position;
    }
    this.#count(entry, thread, 1);
    this.#charge(accountOf(entry), bytes);
  }

  erase(row: Counted): void {
    this.#count(row, this.threads.get(row.thread), -1);
    this.#charge(accountOf(row), entryHeaderBytes - row.bytes);
    this.facts.erasures++;
    this.#mustSave = true;
  }

  prune(row: Counted, now: number): void {
    const thread = this.threads.get(row.thread);
    thread.entries--;
    thread.pruned = row.pos;
    thread.prunedAt = now;
    this.#count(row, thread, -1);
    this.#charge(accountOf(row), -row.bytes);
    this.#mustSave = true;
  }

  /** Counting anew finds additions only, so any other change is saved in its own transaction. */
  get due(): boolean {
    return this.#mustSave || this.facts.position - this.#savedPosition >= savedEveryEntries;
  }

  save(): void {
    this.threads.save();
    for (const account of this.#changed) this.#sql.saveUsage.run(account, this.usageOf(account));
    for (const fact of Object.entries(this.facts)) this.#sql.saveFact.run(fact);
    this.#changed.clear();
    this.#savedPosition = this.facts.position;
    this.#mustSave = false;
  }

  #count({ kind, erased }: Entry | Counted, thread: Thread, change: number): void {
    this.threads.touch(thread);
    if (kind !== Kind.message || erased) return;
    thread.messages += change;
    this.messages += change;
  }

  #charge(account: string, bytes: number): void {
    this.#usage.set(account, this.usageOf(account) + bytes);
    this.#changed.add(account);
    this.bytes += bytes;
  }
}

import type { Db } from "../database/schema.js";

/** Entries with one audience, so that visibility is decided once for all of them. */
export interface Thread {
  readonly id: number;
  readonly to: string;
  /** Empty for a room. */
  readonly from: string;
  readonly creator: string;
  entries: number;
  /** Originals that are not erased. */
  messages: number;
  /** Of the original that arrived last: its time, and its position. */
  lastTime: number | null;
  newest: number;
  /** The position of its newest pruned entry, and when that went, by the store's clock. */
  pruned: number;
  prunedAt: number;
}

function senderFor(to: string, from: string): string {
  return to.startsWith("#") ? "" : from;
}

function keyOf(to: string, from: string): string {
  return to.startsWith("#") ? to : `${from}\0${to}`;
}

/** Every thread, in memory. Changes reach the disk with `save`. */
export class Threads {
  readonly #byKey = new Map<string, Thread>();
  readonly #byId = new Map<number, Thread>();
  readonly #created = new Map<string, number>();
  readonly #changed = new Set<Thread>();
  readonly #sql;

  constructor(db: Db) {
    this.#sql = {
      all: db.prepare<[], Thread>(
        `SELECT id, target AS "to", sender AS "from", creator, entries, messages, last_time AS lastTime,
          newest, pruned, pruned_at AS prunedAt FROM threads`,
      ),
      add: db.prepare("INSERT INTO threads (target, sender, creator) VALUES (?, ?, ?)"),
      save: db.prepare(
        `UPDATE threads SET entries = @entries, messages = @messages, last_time = @lastTime,
          newest = @newest, pruned = @pruned, pruned_at = @prunedAt WHERE id = @id`,
      ),
      drop: db.prepare("DELETE FROM threads WHERE id = ?"),
    };
  }

  get all(): Thread[] {
    return [...this.#byId.values()];
  }

  load(): void {
    const threads = this.#sql.all.all();
    for (const collection of [this.#byKey, this.#byId, this.#created, this.#changed]) collection.clear();
    for (const thread of threads) this.#remember(thread);
  }

  get(id: number): Thread {
    const thread = this.#byId.get(id);
    if (!thread) throw new Error(`The store has an entry in thread ${id}, and no such thread`);
    return thread;
  }

  find(to: string, from: string): Thread | undefined {
    return this.#byKey.get(keyOf(to, from));
  }

  createdBy(account: string): number {
    return this.#created.get(account) ?? 0;
  }

  add(to: string, sender: string, creator: string): Thread {
    const from = senderFor(to, sender);
    const id = Number(this.#sql.add.run(to, from, creator).lastInsertRowid);
    const thread = {
      id,
      to,
      from,
      creator,
      entries: 0,
      messages: 0,
      lastTime: null,
      newest: 0,
      pruned: 0,
      prunedAt: 0,
    };
    this.#remember(thread);
    return thread;
  }

  touch(thread: Thread): void {
    this.#changed.add(thread);
  }

  drop(thread: Thread): void {
    this.#sql.drop.run(thread.id);
    this.#byKey.delete(keyOf(thread.to, thread.from));
    this.#byId.delete(thread.id);
    this.#changed.delete(thread);
    this.#created.set(thread.creator, this.createdBy(thread.creator) - 1);
  }

  save(): void {
    for (const thread of this.#changed) this.#sql.save.run(thread);
    this.#changed.clear();
  }

  #remember(thread: Thread): void {
    this.#byKey.set(keyOf(thread.to, thread.from), thread);
    this.#byId.set(thread.id, thread);
    this.#created.set(thread.creator, this.createdBy(thread.creator) + 1);
  }
}

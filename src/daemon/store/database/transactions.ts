import { closeSync, fdatasync, fsyncSync, openSync } from "node:fs";
import { dirname } from "node:path";
import { messageOf, storageError } from "../../../errors.js";
import type { UsageCounters } from "../projections/usage-counters.js";
import type { Db } from "./schema.js";

/** Transactions, and the way from committed to durable. */
export class Writer {
  /** Why the last write failed, until one works. */
  error: string | null = null;
  failures = 0;
  /** Every position up to here would survive a power cut. */
  durable: number;
  readonly #reloads: (() => void)[] = [];
  readonly #wal: number;
  readonly #sql;
  readonly #clockAtZero: number;

  constructor(
    private readonly db: Db,
    private readonly tally: UsageCounters,
    longestPauseMs: number,
    private readonly onFatal: (error: Error) => void,
  ) {
    this.#sql = { begin: db.prepare("BEGIN IMMEDIATE"), commit: db.prepare("COMMIT") };
    this.#wal = openSync(`${db.name}-wal`, "r");
    // A killed daemon may have left commits in the page cache, and peers are about to be told of them.
    fsyncSync(this.#wal);
    const folder = openSync(dirname(db.name), "r");
    fsyncSync(folder);
    closeSync(folder);
    this.durable = tally.facts.position;

    const { clock, wall } = tally.facts;
    const pauseMs = Math.min(Math.max(0, Date.now() - wall), longestPauseMs);
    const newest = db
      .prepare<[], number>("SELECT arrived FROM entries ORDER BY pos DESC LIMIT 1")
      .pluck()
      .get();
    this.#clockAtZero = Math.max(clock + pauseMs, newest ?? 0) - performance.now();
  }

  /** The store's own clock, which ages entries. No jump of the wall clock can make it empty the store. */
  now(): number {
    return Math.round(this.#clockAtZero + performance.now());
  }

  /** For whoever keeps part of the store in memory. */
  onRollback(reload: () => void): void {
    this.#reloads.push(reload);
  }

  /** All or nothing. Throws a ChatError. */
  transact<T>(write: () => T): T {
    try {
      this.#sql.begin.run();
      const result = write();
      if (this.tally.due) this.saveTally();
      this.#sql.commit.run();
      this.error = null;
      return result;
    } catch (error) {
      this.failures++;
      this.#rollBack();
      const failure = storageError(error);
      if (failure.code === "storage") this.error = failure.message;
      throw failure;
    }
  }

  saveTally(): void {
    Object.assign(this.tally.facts, { clock: this.now(), wall: Date.now() });
    this.tally.save();
  }

  sync(done: () => void): void {
    const { position } = this.tally.facts;
    fdatasync(this.#wal, (error) => {
      if (!this.db.open) return;
      // The kernel has dropped the pages by now, so a second try would succeed and prove nothing.
      if (error) return this.onFatal(new Error(`The disk failed to sync the store: ${error.message}`));
      this.durable = Math.max(this.durable, position);
      done();
    });
  }

  close(): void {
    closeSync(this.#wal);
  }

  #rollBack(): void {
    try {
      if (this.db.inTransaction) this.db.exec("ROLLBACK");
      this.tally.load();
      for (const reload of this.#reloads) reload();
    } catch (error) {
      this.onFatal(new Error(`The store cannot be read: ${messageOf(error)}`));
    }
  }
}

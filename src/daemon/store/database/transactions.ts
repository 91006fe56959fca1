import assert from "node:assert/strict";
import { closeSync, fdatasync, fsyncSync, openSync } from "node:fs";
import { dirname } from "node:path";
import { messageOf, storageError } from "../../../errors.js";
import type { Db } from "./schema.js";

/** The part of the store that is kept in memory, and has to stay in step with the database. */
export interface CachedState {
  lastPosition(): number;
  /** Called at the end of each transaction, just before it commits. */
  beforeCommit(): void;
  /** Called after a rollback, to read everything from the database again. */
  reload(): void;
}

/** Runs write transactions, and syncs them to disk. */
export class Transactions {
  #lastError: string | null = null;
  #failures = 0;
  #durablePosition: number;
  readonly #walFd: number;
  readonly #sql;

  constructor(
    private readonly db: Db,
    private readonly cached: CachedState,
    private readonly onFatal: (error: Error) => void,
  ) {
    this.#sql = { begin: db.prepare("BEGIN IMMEDIATE"), commit: db.prepare("COMMIT") };
    this.#walFd = openSync(`${db.name}-wal`, "r");
    // A killed daemon may have left commits in the page cache, and peers are about to be told of them.
    fsyncSync(this.#walFd);
    const folder = openSync(dirname(db.name), "r");
    fsyncSync(folder);
    closeSync(folder);
    this.#durablePosition = cached.lastPosition();
  }

  /** Why the last write failed, or null if it succeeded. */
  get lastError(): string | null {
    return this.#lastError;
  }

  /** How many transactions have failed since the daemon started. */
  get failures(): number {
    return this.#failures;
  }

  /** Every position up to this one would survive a power cut. */
  get durablePosition(): number {
    return this.#durablePosition;
  }

  /** Commits all that `write` changes or none of it. Throws a ChatError if nothing was written. */
  run<T>(write: () => T): T {
    assert(!this.db.inTransaction, "Transactions must not nest.");
    try {
      this.#sql.begin.run();
      const result = write();
      this.cached.beforeCommit();
      this.#sql.commit.run();
      this.#lastError = null;
      return result;
    } catch (error) {
      this.#failures++;
      this.#rollBack();
      const failure = storageError(error);
      if (failure.code === "storage") this.#lastError = failure.message;
      throw failure;
    }
  }

  /** Calls back once everything that was committed before the call is on disk. */
  sync(done: () => void): void {
    const position = this.cached.lastPosition();
    fdatasync(this.#walFd, (error) => {
      if (!this.db.open) return;
      // The kernel has dropped the pages by now, so a second try would succeed and prove nothing.
      if (error) return this.onFatal(new Error(`The disk failed to sync the store: ${error.message}`));
      this.#durablePosition = Math.max(this.#durablePosition, position);
      done();
    });
  }

  close(): void {
    closeSync(this.#walFd);
  }

  #rollBack(): void {
    try {
      if (this.db.inTransaction) this.db.exec("ROLLBACK");
      this.cached.reload();
    } catch (error) {
      this.onFatal(new Error(`The store cannot be read: ${messageOf(error)}`));
    }
  }
}

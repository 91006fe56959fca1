import assert from "node:assert/strict";
import { dirname } from "node:path";
import { type ChatError, codeOf, diskFullError, messageOf, storageError } from "../../../errors.js";
import { AcknowledgedNote } from "./acknowledged.js";
import type { Damage } from "./damage.js";
import type { DiskSpace } from "./disk-space.js";
import type { Db } from "./schema.js";
import type { Wal } from "./wal.js";

/** The part of the store that is kept in memory, and has to stay in step with the database. */
export interface CachedState {
  lastPosition(): number;
  /** Called at the end of each transaction, just before it commits. */
  beforeCommit(): void;
  afterCommit(): void;
  /** Returns whether any row of `entries` was removed since the last call. */
  takeRemovedRows(): boolean;
  /** Called after a rollback, to read everything from the database again. */
  reload(): void;
}

export interface Database {
  db: Db;
  wal: Wal;
  disk: DiskSpace;
  damage: Damage;
}

export interface TransactionEvents {
  /** New entries were refused for lack of room. */
  full(): void;
  fatal(error: Error): void;
}

/** Runs write transactions, and syncs them to disk. */
export class Transactions {
  /** How many entries the last run had made durable that are no longer in the store. */
  readonly vanished: number;
  #lastError: string | null = null;
  #failures = 0;
  /** The size of the last entries that were refused for lack of room, or null if the last ones were taken. */
  #refusedBytes: number | null = null;
  /** Set if the state in memory could not be read again after a rollback. Nothing may be written then. */
  #stuck: ChatError | null = null;
  #durablePosition: number;
  readonly #acknowledged: AcknowledgedNote;
  readonly #sql;

  constructor(
    private readonly database: Database,
    private readonly cached: CachedState,
    private readonly events: TransactionEvents,
  ) {
    const { db } = database;
    this.#sql = { begin: db.prepare("BEGIN IMMEDIATE"), commit: db.prepare("COMMIT") };
    this.#durablePosition = cached.lastPosition();
    this.#acknowledged = new AcknowledgedNote(dirname(db.name));
    this.vanished = Math.max(0, this.#acknowledged.previous - this.#durablePosition);
  }

  /** Why the last write failed, or null if it succeeded. */
  get lastError(): string | null {
    const stillFull =
      this.#refusedBytes !== null && !this.database.disk.hasRoomForEntries(this.#refusedBytes);
    return stillFull ? diskFullError().message : this.#lastError;
  }

  /** How many writes have failed since the daemon started. */
  get failures(): number {
    return this.#failures;
  }

  /** Every position up to this one would survive a power cut. */
  get durablePosition(): number {
    return this.#durablePosition;
  }

  /** Throws a ChatError if new entries of this size would leave no room for deleting and pruning. */
  requireRoom(bytes: number): void {
    this.#refusedBytes = this.database.disk.hasRoomForEntries(bytes) ? null : bytes;
    if (this.#refusedBytes === null) return;
    this.#failures++;
    this.events.full();
    throw diskFullError();
  }

  /** Commits all that `write` changes or none of it. Throws a ChatError if nothing was written. */
  run<T>(write: () => T): T {
    return this.#run(write, false);
  }

  /** Like `run`, for a write that frees space. On a full disk it may use the reserve, and then `write` is called twice. */
  runToFreeSpace<T>(write: () => T): T {
    this.database.disk.makeRoomInWal();
    return this.#run(write, true);
  }

  /** Calls back once everything that was committed before the call is on disk. */
  sync(done: () => void): void {
    const position = this.cached.lastPosition();
    this.database.wal.sync((error) => {
      if (!this.database.db.open) return;
      // The kernel has dropped the pages by now, so a second try would succeed and prove nothing.
      if (error) return this.events.fatal(new Error(`The disk failed to sync the store: ${error.message}`));
      if (position > this.#durablePosition) {
        this.#durablePosition = position;
        this.#acknowledged.write(position);
      }
      done();
    });
  }

  close(): void {
    this.#acknowledged.close();
  }

  #run<T>(write: () => T, mayUseReserve: boolean): T {
    const { db, wal, disk, damage } = this.database;
    assert(!db.inTransaction, "Transactions must not nest.");
    let result: T;
    try {
      if (this.#stuck) throw this.#stuck;
      this.#sql.begin.run();
      result = write();
      this.cached.beforeCommit();
      this.#sql.commit.run();
    } catch (error) {
      if (!this.#stuck) this.#rollBack();
      if (mayUseReserve && codeOf(error) === "SQLITE_FULL" && disk.releaseReserve())
        return this.#run(write, false);
      this.#failures++;
      const failure = storageError(damage.explain(error));
      if (failure.code === "storage") this.#lastError = failure.message;
      throw failure;
    }
    this.#lastError = null;
    this.cached.afterCommit();
    wal.onCommitted(this.cached.takeRemovedRows());
    return result;
  }

  #rollBack(): void {
    const { db, damage } = this.database;
    try {
      if (db.inTransaction) db.exec("ROLLBACK");
      this.cached.reload();
    } catch (error) {
      if (damage.note(error)) this.#stuck = storageError(damage.explain(error));
      else this.events.fatal(new Error(`The store cannot be read: ${messageOf(error)}`));
    }
  }
}

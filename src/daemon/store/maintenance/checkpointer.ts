import { setTimeout as sleep } from "node:timers/promises";
import { codeOf } from "../../../errors.js";
import type { Database } from "../database/transactions.js";
import type { CheckpointMode } from "../database/wal.js";
import { WorkerQueue } from "../workers/worker-queue.js";
import type { CheckpointTasks } from "./checkpoint-worker.js";

export const checkpointBytes = 8 * 1024 * 1024;
/** The main thread copies this much in a few milliseconds, which is less than starting the worker takes. */
const quickBytes = 512 * 1024;
const maxWorkerPasses = 4;
const readerRetryMs = 20;
const failureRetryMs = 1000;

export interface CheckpointerEvents {
  /** The WAL starts afresh with the next commit. */
  finished(): void;
  failed(error: unknown): void;
}

/** Copies the WAL into the database whenever it has grown large. It sets no timer while nothing is written. */
export class Checkpointer {
  readonly #worker: WorkerQueue<CheckpointTasks>;
  #running = false;

  constructor(
    private readonly database: Database,
    private readonly events: CheckpointerEvents,
  ) {
    this.#worker = new WorkerQueue(new URL("./checkpoint-worker.js", import.meta.url), database.db.name);
  }

  startIfDue(): void {
    if (this.#running || this.database.wal.bytes < checkpointBytes) return;
    this.#running = true;
    void this.#runUntilDone();
  }

  /** Resolves with false if a reader still needed the WAL. */
  async run(mode: CheckpointMode): Promise<boolean> {
    const { db, wal, disk } = this.database;
    // On a tight disk the main thread must be able to empty the WAL at any moment, so the worker stays out of it.
    for (let pass = 0; pass < maxWorkerPasses && wal.uncopiedBytes > quickBytes && !disk.isTight; pass++) {
      await this.#worker.run(":checkpoint", "checkpoint", null);
    }
    // SQLite reuses the WAL only once all of it is copied, so the main thread copies what the worker left.
    const finished = db.open && wal.checkpoint(mode);
    if (finished) this.events.finished();
    return finished;
  }

  close(): void {
    this.#worker.close();
  }

  async #runUntilDone(): Promise<void> {
    const { db, wal, disk } = this.database;
    while (db.open && wal.bytes >= checkpointBytes) {
      try {
        if (!(await this.run("RESTART"))) await sleep(readerRetryMs, null, { ref: false });
      } catch (error) {
        if (!db.open || (codeOf(error) === "SQLITE_FULL" && disk.releaseReserve())) continue;
        this.events.failed(error);
        await sleep(failureRetryMs, null, { ref: false });
      }
    }
    this.#running = false;
  }
}

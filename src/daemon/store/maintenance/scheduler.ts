import type { Db } from "../database/schema.js";
import type { UsageCounters } from "../projections/usage-counters.js";
import type { Searcher } from "../search/searcher.js";
import { WorkerQueue } from "../workers/worker-queue.js";
import type { CheckpointTasks } from "./checkpoint-worker.js";

const pageBytes = 4096;
/** A commit writes a page of the table and of each index, however small it is. */
const commitBytes = 3 * pageBytes;
const checkpointBytes = 12 * 1024 * 1024;
const scrubDelayMs = 200;
const retryMs = 5000;

/** Decides when the worker checkpoints, indexes and scrubs. It sets no timer while nothing is written. */
export class MaintenanceScheduler {
  #walBytes = 0;
  private readonly worker: WorkerQueue<CheckpointTasks>;
  readonly #running = new Set<string>();
  #scrubPauseMs = scrubDelayMs;

  constructor(
    private readonly db: Db,
    private readonly counters: UsageCounters,
    private readonly searcher: Searcher,
    private readonly onFailed: (task: string, error: unknown) => void,
  ) {
    this.worker = new WorkerQueue(new URL("./checkpoint-worker.js", import.meta.url), db.name);
    this.#startDueTasks();
  }

  onWritten(bytes: number): void {
    this.#walBytes += commitBytes + bytes;
    this.#startDueTasks();
  }

  close(): void {
    this.worker.close();
  }

  #startDueTasks(): void {
    const { erasures, scrubbed } = this.counters.facts;
    if (this.#walBytes >= checkpointBytes)
      this.#startUnlessRunning("checkpoint", () => this.#checkpoint("PASSIVE"));
    if (erasures > scrubbed) this.#startUnlessRunning("scrub", () => this.#scrub());
  }

  #startUnlessRunning(task: string, run: () => Promise<unknown>): void {
    if (this.#running.has(task)) return;
    this.#running.add(task);
    void run()
      .catch((error: unknown) => {
        if (this.db.open) this.onFailed(task, error);
        return pause(retryMs);
      })
      .then(() => {
        this.#running.delete(task);
        if (this.db.open) this.#startDueTasks();
      });
  }

  /** SQLite reuses the WAL only once all of it is copied, so the main thread copies what the worker left. */
  async #checkpoint(mode: "PASSIVE" | "TRUNCATE"): Promise<boolean> {
    const { db } = this;
    this.#walBytes = 0;
    await this.worker.run(":checkpoint", "checkpoint", null);
    db.pragma("busy_timeout = 0");
    try {
      return db.pragma(`wal_checkpoint(${mode})`, { simple: true }) === 0;
    } finally {
      db.pragma("busy_timeout = 2000");
    }
  }

  /** Removes erased text from the index and the WAL. It pauses so as to use at most a tenth of the worker's time. */
  async #scrub(): Promise<void> {
    await pause(this.#scrubPauseMs);
    const { erasures } = this.counters.facts;
    const began = performance.now();
    await this.searcher.scrub();
    this.#scrubPauseMs = scrubDelayMs + 10 * (performance.now() - began);
    if (await this.#checkpoint("TRUNCATE")) this.counters.onScrubbed(erasures);
  }
}

function pause(ms: number): Promise<void> {
  return new Promise((resolve) => setTimeout(resolve, ms).unref());
}

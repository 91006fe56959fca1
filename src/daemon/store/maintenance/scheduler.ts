import type { Db } from "../database/schema.js";
import type { UsageCounters } from "../projections/usage-counters.js";
import type { WorkerQueue } from "./worker-queue.js";

const pageBytes = 4096;
/** A commit writes a page of the table and of each index, however small it is. */
const commitBytes = 3 * pageBytes;
const checkpointBytes = 12 * 1024 * 1024;
/** Below this, the next search indexes what is missing in a few tens of milliseconds. */
const indexBytes = 2 * 1024 * 1024;
const scrubDelayMs = 200;
const retryMs = 5000;

/** Decides when the worker checkpoints, indexes and scrubs. It sets no timer while nothing is written. */
export class MaintenanceScheduler {
  #walBytes = 0;
  #unindexedBytes = 0;
  readonly #running = new Set<string>();
  #scrubPauseMs = scrubDelayMs;

  constructor(
    private readonly db: Db,
    private readonly counters: UsageCounters,
    private readonly worker: WorkerQueue,
    private readonly onFailed: (task: string, error: unknown) => void,
  ) {
    this.#startDueTasks();
  }

  onWritten(bytes: number): void {
    this.#walBytes += commitBytes + bytes;
    this.#unindexedBytes += bytes;
    this.#startDueTasks();
  }

  /** Brings the index up to a position, in steps between which other tasks get their turn. */
  async indexThrough(owner: string, through: number): Promise<void> {
    for (let indexed = -1; indexed < through; ) {
      indexed = await this.worker.run(owner, "index", through);
      this.counters.onIndexed(indexed);
    }
  }

  #startDueTasks(): void {
    const { erasures, scrubbed } = this.counters.facts;
    if (this.#walBytes >= checkpointBytes)
      this.#startUnlessRunning("checkpoint", () => this.#checkpoint("PASSIVE"));
    if (this.#unindexedBytes >= indexBytes) this.#startUnlessRunning("index", () => this.#indexAll());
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

  #indexAll(): Promise<void> {
    this.#unindexedBytes = 0;
    return this.indexThrough(":index", this.counters.facts.position);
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
    await this.#indexAll();
    const began = performance.now();
    await this.worker.run(":index", "scrub", null);
    this.#scrubPauseMs = scrubDelayMs + 10 * (performance.now() - began);
    if (await this.#checkpoint("TRUNCATE")) this.counters.onScrubbed(erasures);
  }
}

function pause(ms: number): Promise<void> {
  return new Promise((resolve) => setTimeout(resolve, ms).unref());
}

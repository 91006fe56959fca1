import type { Logger } from "pino";
import { messageOf } from "../../../errors.js";
import type { Tables } from "../tables.js";
import type { Background } from "./worker-queue.js";

const pageBytes = 4096;
/** A commit writes a page of the table and of each index, however small it is. */
const commitBytes = 3 * pageBytes;
const checkpointBytes = 12 * 1024 * 1024;
/** Below this, the next search indexes what is missing in a few tens of milliseconds. */
const indexBytes = 2 * 1024 * 1024;
const scrubDelayMs = 200;
const retryMs = 5000;

/** Decides when the worker checkpoints, indexes and scrubs. With no writes, it does nothing. */
export class Upkeep {
  #walBytes = 0;
  #unindexedBytes = 0;
  readonly #busy = new Set<string>();
  #scrubRestMs = scrubDelayMs;

  constructor(
    private readonly tables: Tables,
    private readonly background: Background,
    private readonly log: Logger,
  ) {
    this.#plan();
  }

  onWritten(bytes: number): void {
    this.#walBytes += commitBytes + bytes;
    this.#unindexedBytes += bytes;
    this.#plan();
  }

  /** Brings the index up to a position, in steps between which other jobs get their turn. */
  async index(owner: string, through: number): Promise<void> {
    for (let indexed = -1; indexed < through; ) {
      indexed = await this.background.run(owner, "index", through);
      this.tables.tally.facts.indexed = indexed;
    }
  }

  #plan(): void {
    const { erasures, scrubbed } = this.tables.tally.facts;
    if (this.#walBytes >= checkpointBytes) this.#once("checkpoint", () => this.#checkpoint("PASSIVE"));
    if (this.#unindexedBytes >= indexBytes) this.#once("index", () => this.#indexAll());
    if (erasures > scrubbed) this.#once("scrub", () => this.#scrub());
  }

  #once(task: string, run: () => Promise<unknown>): void {
    if (this.#busy.has(task)) return;
    this.#busy.add(task);
    void run()
      .catch((error: unknown) => {
        if (this.tables.db.open) this.log.warn({ event: "upkeep-failed", task }, messageOf(error));
        return pause(retryMs);
      })
      .then(() => {
        this.#busy.delete(task);
        if (this.tables.db.open) this.#plan();
      });
  }

  #indexAll(): Promise<void> {
    this.#unindexedBytes = 0;
    return this.index(":index", this.tables.tally.facts.position);
  }

  /** The WAL starts over only when a writer finds all of it copied, so the last bit is done here. */
  async #checkpoint(mode: "PASSIVE" | "TRUNCATE"): Promise<boolean> {
    const { db } = this.tables;
    this.#walBytes = 0;
    await this.background.run(":checkpoint", "checkpoint", null);
    db.pragma("busy_timeout = 0");
    try {
      return db.pragma(`wal_checkpoint(${mode})`, { simple: true }) === 0;
    } finally {
      db.pragma("busy_timeout = 2000");
    }
  }

  /** Erased text lingers in the index and the WAL. This takes at most a tenth of the worker's time. */
  async #scrub(): Promise<void> {
    await pause(this.#scrubRestMs);
    const { tally } = this.tables;
    const { erasures } = tally.facts;
    await this.#indexAll();
    const began = performance.now();
    await this.background.run(":index", "scrub", null);
    this.#scrubRestMs = scrubDelayMs + 10 * (performance.now() - began);
    if (await this.#checkpoint("TRUNCATE")) tally.facts.scrubbed = erasures;
  }
}

function pause(ms: number): Promise<void> {
  return new Promise((resolve) => setTimeout(resolve, ms).unref());
}

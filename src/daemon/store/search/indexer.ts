import { existsSync } from "node:fs";
import type { Logger } from "pino";
import { codeOf, messageOf } from "../../../errors.js";
import type { Db } from "../database/schema.js";
import type { Cursors } from "../log/cursors.js";
import type { Entries } from "../log/entries.js";
import { WorkerQueue } from "../workers/worker-queue.js";
import { indexErrorPrefix, markingErrors, readProgress, removeIndex } from "./index-file.js";
import type { IndexFailure } from "./index-reader.js";
import type { IndexWriter } from "./index-writer.js";
import type { Scope } from "./message-reader.js";
import { SharedFlag, type WorkerData } from "./worker-data.js";

export interface IndexerServices {
  db: Db;
  entries: Entries;
  cursors: Cursors;
  logger: Logger;
  /** Whether the partition can spare this many bytes for the index. */
  hasRoomFor(bytes: number): boolean;
  onFailed(task: string, error: unknown): void;
}

/** One batch needs at most this much room, with its WAL. */
const batchBytes = 8 * 1024 * 1024;
/** After a failure that may well happen again, indexing rests for this long. */
const restMs = 60_000;
const owner = ":index";

/** Decides when the search index is made, extended and deleted. Searches are right whatever state it is in. */
export class Indexer {
  readonly #path: string;
  /** Set while there is an index that describes the store. */
  readonly #usable: SharedFlag;
  readonly #worker: WorkerQueue<IndexWriter>;
  #indexed = 0;
  #lastChange: Promise<unknown> = Promise.resolve();
  #catchingUp: Promise<void> | undefined;
  #target = 0;
  #restUntil = 0;
  #rebuiltAt = Number.NEGATIVE_INFINITY;

  /** `closeReader` resolves once the query worker has closed the index. */
  constructor(
    private readonly services: IndexerServices,
    data: WorkerData,
    private readonly closeReader: () => Promise<void>,
  ) {
    this.#path = data.indexPath;
    this.#usable = new SharedFlag(data.indexReadable);
    this.#worker = new WorkerQueue(new URL("./index-worker.js", import.meta.url), data);
    if (existsSync(this.#path)) this.#adopt();
  }

  /** How many stored entries the index has not reached. */
  get unindexed(): number {
    const { pruned, through } = this.#scope();
    return Math.max(0, through - Math.max(this.#indexed, pruned));
  }

  /** Indexes what is stored now, as far as there is room. It never rejects. */
  catchUp(): Promise<void> {
    this.#target = this.services.entries.lastPosition;
    this.#catchingUp ??= this.#advance().finally(() => {
      this.#catchingUp = undefined;
    });
    return this.#catchingUp;
  }

  scrub(): Promise<void> {
    return this.#change(async () => {
      if (!this.#usable.isSet || !this.services.hasRoomFor(batchBytes)) return this.#remove();
      try {
        if (!(await this.#worker.run(owner, "scrub", this.#scope()))) await this.#remove();
      } catch (error) {
        // The words have to go even so, and deleting the files needs neither room nor a sound store.
        await this.#remove();
        this.#onFailed(error);
      }
    });
  }

  drop(): Promise<void> {
    this.#target = 0;
    return this.#change(() => this.#remove());
  }

  onReadFailed({ message, code }: IndexFailure): void {
    if (this.#usable.isSet)
      this.#onFailed(Object.assign(new Error(message), { code: `${indexErrorPrefix}${code}` }));
  }

  close(): void {
    this.#worker.close();
  }

  #scope(): Scope {
    const { prunedThrough, lastPosition } = this.services.entries;
    return { pruned: prunedThrough, through: lastPosition };
  }

  /** Takes over the index that an earlier run left, if it still describes the store. */
  #adopt(): void {
    const { cursors, entries, logger } = this.services;
    try {
      const progress = markingErrors(() => readProgress(this.#path));
      if (progress && cursors.locate(progress.cursor, entries.lastPosition)?.lost === false) {
        this.#indexed = progress.indexed;
        this.#usable.set();
        return;
      }
      const cause = progress ? "does not match the store" : "was written by another release";
      logger.info({ event: "index-outdated" }, `The search index ${cause}, so it is being rebuilt.`);
      this.#rebuild();
    } catch (error) {
      this.#onFailed(error);
    }
  }

  async #advance(): Promise<void> {
    const step = async () => {
      const { pruned } = this.#scope();
      const resting = performance.now() < this.#restUntil;
      if (resting || this.#target === 0 || !this.services.hasRoomFor(batchBytes)) return false;
      if (!this.#usable.isSet) {
        await this.#remove();
        await this.#worker.run(owner, "create", this.#scope());
        this.#usable.set();
      }
      const through = this.#target;
      const { indexed, more } = await this.#worker.run(owner, "advance", { pruned, through });
      this.#indexed = indexed;
      return more || this.#target > through;
    };
    try {
      while (await this.#change(step));
    } catch (error) {
      this.#onFailed(error);
    }
  }

  #onFailed(error: unknown): void {
    const { db, logger, onFailed } = this.services;
    if (!db.open) return;
    const code = codeOf(error) ?? "";
    const inIndex = code.startsWith(indexErrorPrefix);
    if (inIndex && !/FULL|IOERR|BUSY|READONLY|NOMEM/.test(code)) {
      const text = `The search index is damaged (${messageOf(error)}), so it is being rebuilt. Until then, searches are slower.`;
      logger.warn({ event: "index-damaged" }, text);
      // A disk that keeps damaging the index must not keep the worker busy.
      if (performance.now() < this.#rebuiltAt + restMs) this.#restUntil = performance.now() + restMs;
      this.#rebuiltAt = performance.now();
      this.#rebuild();
      return;
    }
    onFailed("index", error);
    this.#restUntil = performance.now() + restMs;
    if (inIndex) this.#rebuild();
  }

  #rebuild(): void {
    const { db, onFailed } = this.services;
    this.#usable.clear();
    this.drop()
      .then(() => this.#catchingUp)
      .then(() => this.catchUp())
      .catch((error: unknown) => db.open && onFailed("index", error));
  }

  /** Both workers close the files first, because an open file keeps its room. */
  async #remove(): Promise<void> {
    this.#usable.clear();
    this.#indexed = 0;
    await this.closeReader();
    if (this.#worker.hasWorker) await this.#worker.run(owner, "closeIndex", null);
    await removeIndex(this.#path);
  }

  /** Runs the changes to the index one at a time. */
  #change<Result>(change: () => Promise<Result>): Promise<Result> {
    const changed = this.#lastChange.then(change);
    this.#lastChange = changed.catch(() => {});
    return changed;
  }
}

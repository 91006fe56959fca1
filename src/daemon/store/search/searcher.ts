import type { Logger } from "pino";
import type { Db } from "../database/schema.js";
import type { Entries } from "../log/entries.js";
import type { UsageCounters } from "../projections/usage-counters.js";
import { type TaskInput, type TaskOutput, WorkerQueue } from "../workers/worker-queue.js";
import { type PageQuery, Queries } from "./queries.js";
import type { SearchTasks } from "./search-tasks.js";

interface SearcherServices {
  db: Db;
  entries: Entries;
  counters: UsageCounters;
  settings: { retainBytes: number };
  logger: Logger;
  /** Whether the partition can spare this many bytes for the index. */
  hasRoomFor?(bytes: number): boolean;
  onFailed(task: string, error: unknown): void;
}

/** Any query on a store of this size takes a few milliseconds, which is less than starting the worker. */
const smallStoreBytes = 1024 * 1024;
/** A page of history within these bounds comes straight from an index, so it is read on the main thread. */
const quickPage = { audiences: 32, last: 1000 };
/** Below this, the next search indexes what is missing in a few tens of milliseconds. */
const indexBytes = 2 * 1024 * 1024;

/** Runs the queries whose cost grows with the store, and keeps the search index up to date. */
export class Searcher {
  readonly #queries: Queries;
  readonly #worker: WorkerQueue<SearchTasks>;
  #unindexedBytes = 0;
  #indexing = false;

  constructor(private readonly services: SearcherServices) {
    this.#queries = new Queries(services.db);
    this.#worker = new WorkerQueue(new URL("./search-worker.js", import.meta.url), services.db.name);
  }

  /** How many stored entries the index has not reached. */
  get unindexed(): number {
    const { position, indexed } = this.services.counters.facts;
    return Math.max(0, position - Math.max(indexed, this.services.entries.prunedThrough));
  }

  /** Returns the positions of a page of history. `user` is whose turn the query takes in the worker's queue. */
  async page(user: string, query: PageQuery): Promise<number[]> {
    const { search, since, until, last = 0, audiences } = query;
    if (search?.match) {
      await this.#indexThrough(user, query.through);
      return this.#worker.run(user, "page", query);
    }
    const filtered = search !== undefined || since !== undefined || until !== undefined;
    const quick = !filtered && last <= quickPage.last && audiences.length <= quickPage.audiences;
    return quick ? this.#queries.page(query) : this.query(user, "page", query);
  }

  /** Runs a query whose cost grows with the store. It goes to the worker unless the store is small. */
  async query<Name extends "page" | "unread" | "firstPosition">(
    user: string,
    name: Name,
    input: TaskInput<SearchTasks[Name]>,
  ): Promise<TaskOutput<SearchTasks[Name]>> {
    if (this.services.counters.bytes > smallStoreBytes) return this.#worker.run(user, name, input);
    return this.#queries[name](input as never) as TaskOutput<SearchTasks[Name]>;
  }

  /** Called when entries of about this size have been stored or pruned. */
  onWritten(bytes: number): void {
    this.#unindexedBytes += bytes;
    if (this.#unindexedBytes < indexBytes || this.#indexing) return;
    if (this.services.hasRoomFor?.(this.#unindexedBytes) === false) return;
    this.#indexing = true;
    this.#indexAll()
      .catch((error: unknown) => this.services.db.open && this.services.onFailed("index", error))
      .finally(() => {
        this.#indexing = false;
      });
  }

  /** Resolves once the index's files hold no word of any entry that was erased or pruned before the call. */
  async scrub(): Promise<void> {
    await this.#indexAll();
    await this.#worker.run(":index", "scrub", null);
  }

  /** Deletes the index's files, to free their room. */
  async dropIndex(): Promise<void> {
    await this.#worker.run(":index", "drop", null);
    this.services.counters.onIndexed(0);
  }

  close(): void {
    this.#worker.close();
  }

  #indexAll(): Promise<void> {
    this.#unindexedBytes = 0;
    return this.#indexThrough(":index", this.services.counters.lastPosition);
  }

  /** Brings the index up to a position, in steps between which other tasks get their turn. */
  async #indexThrough(owner: string, through: number): Promise<void> {
    for (let indexed = -1; indexed < through; ) {
      indexed = await this.#worker.run(owner, "index", through);
      this.services.counters.onIndexed(indexed);
    }
  }
}

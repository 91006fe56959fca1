import { dirname, join } from "node:path";
import type { Mark } from "../../../protocol/model/position.js";
import type { UsageCounters } from "../projections/usage-counters.js";
import { type Steps, takeTurn } from "../workers/serve-tasks.js";
import { WorkerQueue } from "../workers/worker-queue.js";
import type { FoldedHit, FoldedPageQuery } from "./folded-page.js";
import { Indexer, type IndexerServices } from "./indexer.js";
import type { FirstUnseenQuery, MarksQuery } from "./log-walker.js";
import { wordListsOf } from "./message-test.js";
import type { PageQuery } from "./page-finder.js";
import { type FirstPositionQuery, Queries, type SendersQuery } from "./queries.js";
import type { QueryTasks } from "./query-worker.js";
import type { LastReadQuery, Unread, UnreadQuery } from "./unread.js";
import { SharedFlag, type WorkerData } from "./worker-data.js";

interface SearcherServices extends IndexerServices {
  counters: UsageCounters;
  settings: { retainBytes: number };
  damage: { note(error: unknown): unknown };
}

/** Most queries on a store of this size take a few milliseconds, which is less than starting a worker. */
const smallStoreBytes = 1024 * 1024;
/** A store of this size is indexed in about the time that the query worker takes to start. */
const tinyStoreBytes = 128 * 1024;
/** A page of history within these bounds comes straight from an index, so it is read on the main thread. */
const quickPage = { audiences: 32, last: 1000 };
/** Reading this many entries takes about a millisecond. */
const quickEntries = 2048;
/** Below this, a search scans what is not indexed in a few tens of milliseconds. */
const indexBytes = 2 * 1024 * 1024;
/** Indexing would take a core from delivery, so it waits until writes have paused for this long. */
const lullMs = 100;
/** It does not wait out a longer burst than this. */
const maxIndexDelayMs = 5000;

/**
 * Runs the queries whose cost grows with the store, and keeps the search index up to date. Queries and the index
 * have a worker each. In each method, `user` is whose turn the query takes.
 */
export class Searcher {
  readonly #queries: Queries;
  readonly #worker: WorkerQueue<QueryTasks>;
  readonly #indexer: Indexer;
  readonly #storeDamaged = new SharedFlag();
  #unindexedBytes = 0;
  /** When the index first fell `indexBytes` behind in the present burst of writes. */
  #dueSince: number | undefined;
  #writtenAt = 0;
  #lull: NodeJS.Timeout | undefined;

  constructor(private readonly services: SearcherServices) {
    const { db, settings } = services;
    const data: WorkerData = {
      storePath: db.name,
      indexPath: join(dirname(db.name), "search.db"),
      retainBytes: settings.retainBytes,
      indexReadable: new SharedFlag().cell,
      storeDamaged: this.#storeDamaged.cell,
    };
    this.#queries = new Queries(db, this.#storeDamaged.set);
    this.#worker = new WorkerQueue(new URL("./query-worker.js", import.meta.url), data);
    this.#indexer = new Indexer(services, data, async () => {
      if (this.#worker.hasWorker) await this.#worker.run(":index", "closeIndex", null);
    });
  }

  /** How many stored entries the index has not reached. */
  get unindexed(): number {
    return this.#indexer.unindexed;
  }

  /** Returns the positions of a page of history. */
  async page(user: string, query: PageQuery): Promise<number[]> {
    const { criteria, since, until, last = 0, audiences } = query;
    const inWorker = async () => {
      const { positions, failure } = await this.#worker.run(user, "page", query);
      if (failure) this.#indexer.onReadFailed(failure);
      return positions;
    };
    // A small store is read at once for mentions and filters. A search also starts the index.
    if (!criteria || (!criteria.search && this.#isSmall)) {
      const quick =
        (since ?? until) === undefined && last <= quickPage.last && audiences.length <= quickPage.audiences;
      return this.#run(this.#queries.page(query), inWorker, quick || this.#isSmall);
    }
    // Somebody who searches is likely to search again, so the index catches up meanwhile.
    const indexed = wordListsOf(criteria).length > 0 && this.unindexed > 0 ? this.#catchUp() : undefined;
    const positions = await inWorker().finally(this.#reportDamage);
    if (this.services.counters.bytes <= tinyStoreBytes) await indexed;
    return positions;
  }

  foldedPage(user: string, query: FoldedPageQuery): Promise<FoldedHit[]> {
    return this.#run(
      this.#queries.foldedPage(query),
      () => this.#worker.run(user, "foldedPage", query),
      true,
    );
  }

  unread(user: string, query: UnreadQuery): Promise<Unread[]> {
    return this.#run(this.#queries.unread(query), () => this.#worker.run(user, "unread", query));
  }

  lastRead(user: string, query: LastReadQuery): Promise<Map<string, number>> {
    const quick = Math.min(query.entries, query.through - query.after) <= quickEntries;
    return this.#run(this.#queries.lastRead(query), () => this.#worker.run(user, "lastRead", query), quick);
  }

  firstPosition(user: string, query: FirstPositionQuery): Promise<number | null> {
    return this.#run(this.#queries.firstPosition(query), () =>
      this.#worker.run(user, "firstPosition", query),
    );
  }

  senders(user: string, query: SendersQuery): Promise<string[]> {
    return this.#run(this.#queries.senders(query), () => this.#worker.run(user, "senders", query));
  }

  marks(user: string, query: MarksQuery): Promise<{ marks: Mark[]; floor: number }> {
    return this.#run(this.#queries.logs.marks(query), () => this.#worker.run(user, "marks", query));
  }

  firstUnseen(user: string, query: FirstUnseenQuery): Promise<number | null> {
    return this.#run(this.#queries.logs.firstUnseen(query), () =>
      this.#worker.run(user, "firstUnseen", query),
    );
  }

  /** Called when entries of about this size have been stored or pruned. */
  onWritten(bytes: number): void {
    this.#unindexedBytes += bytes;
    this.#writtenAt = performance.now();
    if (this.#unindexedBytes < indexBytes) return;
    this.#dueSince ??= this.#writtenAt;
    this.#lull ??= setTimeout(this.#checkForLull, lullMs).unref();
    if (this.#writtenAt - this.#dueSince >= maxIndexDelayMs) void this.#catchUp();
  }

  /** Resolves once the index's files hold no word of any entry that was erased or pruned before the call. */
  scrub(): Promise<void> {
    return this.#indexer.scrub();
  }

  /** Deletes the index's files, to free their room. Later searches and writes rebuild it once there is room. */
  dropIndex(): Promise<void> {
    return this.#indexer.drop();
  }

  close(): void {
    clearTimeout(this.#lull);
    this.#worker.close();
    this.#indexer.close();
  }

  get #isSmall(): boolean {
    return this.services.counters.bytes <= smallStoreBytes;
  }

  readonly #checkForLull = (): void => {
    if (performance.now() - this.#writtenAt < lullMs) {
      this.#lull?.refresh();
      return;
    }
    this.#lull = this.#dueSince = undefined;
    void this.#catchUp();
  };

  #catchUp(): Promise<void> {
    this.#unindexedBytes = 0;
    return this.#indexer.catchUp().then(this.#reportDamage);
  }

  /** A query that is likely to be quick gets one turn on the main thread, and starts again in the worker if it needs more. */
  async #run<Result>(
    steps: Steps<Result>,
    inWorker: () => Promise<Result>,
    quick = this.#isSmall,
  ): Promise<Result> {
    const finished = quick ? takeTurn(steps) : undefined;
    const output = finished ? finished.output : await inWorker();
    this.#reportDamage();
    return output;
  }

  readonly #reportDamage = (): void => {
    if (!this.#storeDamaged.clear()) return;
    const error = new Error("database disk image is malformed");
    this.services.damage.note(Object.assign(error, { code: "SQLITE_CORRUPT" }));
  };
}

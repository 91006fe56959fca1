import { join } from "node:path";
import type { Logger } from "pino";
import { messageOf } from "../../errors.js";
import type { Status } from "../../protocol/api/results.js";
import type { LogInfo } from "../../protocol/model/entry.js";
import { type FileInfo, isoTime } from "../../protocol/model/message.js";
import type { Settings } from "../config/settings.js";
import type { LogStore } from "../replication/environment.js";
import type { Transactions } from "./database/transactions.js";
import { KnownNodes } from "./known-nodes.js";
import type { Audiences } from "./log/audiences.js";
import type { Cursors } from "./log/cursors.js";
import type { Entries } from "./log/entries.js";
import { parseExtra } from "./log/extra.js";
import type { OnceKeys } from "./log/once-keys.js";
import { Retention } from "./maintenance/retention.js";
import { MaintenanceScheduler } from "./maintenance/scheduler.js";
import { WorkerQueue } from "./maintenance/worker-queue.js";
import type { TaskInput, TaskOutput } from "./maintenance/worker-tasks.js";
import type { Attachments } from "./projections/attachments.js";
import type { KindTable } from "./projections/kind-table.js";
import type { Projector } from "./projections/projector.js";
import type { UsageCounters } from "./projections/usage-counters.js";
import { ReadMarkers } from "./read-markers.js";
import { type PageQuery, Queries } from "./search/queries.js";
import { SqliteLogStore } from "./sqlite-log-store.js";
import { openTables, type Tables } from "./tables.js";

export interface StoreOptions {
  settings: Pick<Settings, "node" | "stateDir" | "retainMs" | "retainBytes">;
  /** A random id for this run of the daemon. */
  start: string;
  kinds: KindTable;
  logger: Logger;
  events: {
    pruned(log: string, floor: number): void;
    /** An entry that named this file was erased or pruned. Other entries may still name it. */
    fileReleased(sha256: string): void;
    fatal(error: Error): void;
  };
}

/** Any query on a store of this size takes a few milliseconds, which is less than starting the worker. */
const smallStoreBytes = 1024 * 1024;
/** A page of history within these bounds comes straight from an index, so it is read on the main thread. */
const quickPage = { audiences: 32, last: 1000 };
const hintDelayMs = 250;

/**
 * Everything that a node keeps, except the contents of files. Entries are written only through `logStore`, so the
 * tables are offered here with only the methods that read them.
 */
export class Store {
  readonly logStore: LogStore;
  readonly entries: Entries;
  readonly audiences: Pick<Audiences, "all" | "find" | "countCreatedBy">;
  readonly counters: Pick<UsageCounters, "facts" | "bytes" | "bytesOf">;
  readonly cursors: Pick<Cursors, "at" | "locate">;
  readonly onceKeys: Pick<OnceKeys, "find" | "countOf">;
  readonly attachments: Pick<Attachments, "isNamed" | "isOwned" | "bytesOf">;
  readonly projections: Pick<Projector, "revisionOf" | "annotate">;
  readonly writes: Pick<Transactions, "lastError" | "failures">;
  readonly readMarkers: ReadMarkers;
  readonly nodes: KnownNodes;
  readonly #tables: Tables;
  readonly #queries: Queries;
  readonly #worker: WorkerQueue;
  readonly #maintenance: MaintenanceScheduler;
  readonly #retention: Retention;
  #hintTimer: NodeJS.Timeout | undefined;

  constructor({ settings, start, kinds, logger, events }: StoreOptions) {
    const path = join(settings.stateDir, "messages.db");
    const tables = openTables(path, kinds, settings.retainMs, events.fatal);
    this.#tables = tables;
    this.entries = tables.entries;
    this.audiences = tables.audiences;
    this.counters = tables.counters;
    this.cursors = tables.cursors;
    this.onceKeys = tables.onceKeys;
    this.attachments = tables.attachments;
    this.projections = tables.projector;
    this.writes = tables.transactions;
    this.#queries = new Queries(tables.db);
    this.#worker = new WorkerQueue(path);
    const onFailed = (task: string, error: unknown) =>
      logger.warn({ event: "upkeep-failed", task }, messageOf(error));
    this.#maintenance = new MaintenanceScheduler(tables.db, tables.counters, this.#worker, onFailed);
    this.readMarkers = new ReadMarkers(tables, () => this.#maintenance.onWritten(0));
    this.nodes = new KnownNodes(tables.db, () => this.#saveHintsSoon());

    const onEntriesChanged = (bytes: number) => {
      this.#maintenance.onWritten(bytes);
      for (const sha256 of tables.attachments.takeReleased()) events.fileReleased(sha256);
    };
    this.#retention = new Retention(tables, settings, {
      pruned: (floors, bytes) => {
        for (const [id, floor] of floors) events.pruned(id, floor);
        onEntriesChanged(bytes);
      },
      failed: (error) => onFailed("retention", error),
    });
    this.logStore = new SqliteLogStore(tables, settings.node, start, {
      committed: onEntriesChanged,
      synced: () => this.#retention.onSynced(),
      delivered: () => this.#saveHintsSoon(),
    });
  }

  status(): Omit<Status["store"], "fileBytes"> & Pick<Status, "gaps" | "cursor"> {
    const { counters, transactions, logs, entries, cursors } = this.#tables;
    const { position, indexed } = counters.facts;
    return {
      messages: counters.messages,
      bytes: counters.bytes,
      unindexed: Math.max(0, position - Math.max(indexed, entries.prunedThrough)),
      error: transactions.lastError,
      gaps: logs.gaps().map((gap) => ({ ...gap, time: isoTime(gap.time) })),
      cursor: cursors.at(position),
    };
  }

  /** Returns the file that a stored message names, or null if it names none. */
  findAttachment(message: string): { message: string; log: LogInfo; file: FileInfo } | null {
    const stored = this.entries.find(message);
    const file = stored && parseExtra(stored.entry.extra).file;
    return file ? { message, log: stored.log, file } : null;
  }

  /** Returns the positions of a page of history. `user` is whose turn the query takes in the worker's queue. */
  async page(user: string, query: PageQuery): Promise<number[]> {
    const { search, since, until, last = 0, audiences } = query;
    if (search?.match) {
      await this.#maintenance.indexThrough(user, query.through);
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
    input: TaskInput<Name>,
  ): Promise<TaskOutput<Name>> {
    if (this.counters.bytes > smallStoreBytes) return this.#worker.run(user, name, input);
    return this.#queries[name](input as never) as TaskOutput<Name>;
  }

  close(): void {
    const { db, transactions, counters } = this.#tables;
    this.#retention.close();
    this.#worker.close();
    this.#saveHints(() => counters.save());
    db.close();
    transactions.close();
  }

  #saveHintsSoon(): void {
    this.#hintTimer ??= setTimeout(
      () => this.#saveHints(() => this.#maintenance.onWritten(0)),
      hintDelayMs,
    ).unref();
  }

  /** Saves how far each log is delivered and where each node listens, and runs `also` in the same transaction. */
  #saveHints(also: () => void): void {
    clearTimeout(this.#hintTimer);
    this.#hintTimer = undefined;
    try {
      this.#tables.transactions.run(() => {
        this.#tables.logs.saveDelivered();
        this.nodes.save();
        also();
      });
    } catch {
      // Losing a hint does no harm, because peers announce all of it again.
    }
  }
}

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
import type { Attachments } from "./projections/attachments.js";
import type { KindTable } from "./projections/kind-table.js";
import type { Projector } from "./projections/projector.js";
import type { UsageCounters } from "./projections/usage-counters.js";
import { ReadMarkers } from "./read-markers.js";
import { Retirement } from "./retirement.js";
import { Searcher } from "./search/searcher.js";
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
  readonly retirement: Retirement;
  readonly searcher: Searcher;
  readonly #tables: Tables;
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
    const onFailed = (task: string, error: unknown) =>
      logger.warn({ event: "upkeep-failed", task }, messageOf(error));
    this.searcher = new Searcher({ ...tables, settings, logger, onFailed });
    this.#maintenance = new MaintenanceScheduler(tables.db, tables.counters, this.searcher, onFailed);
    this.readMarkers = new ReadMarkers(tables, () => this.#maintenance.onWritten(0));
    this.nodes = new KnownNodes(tables, settings, () => this.#saveHintsSoon());
    this.retirement = new Retirement(tables, this.nodes, settings, {
      written: (bytes) => this.#maintenance.onWritten(bytes),
      failed: (error) => onFailed("retirement", error),
    });

    const onEntriesChanged = (bytes: number) => {
      this.#maintenance.onWritten(bytes);
      this.searcher.onWritten(bytes);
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
      whenWritable: (done) => done(),
      delivered: () => this.#saveHintsSoon(),
    });
  }

  status(): Omit<Status["store"], "fileBytes"> & Pick<Status, "gaps" | "cursor"> {
    const { counters, transactions, logs, cursors } = this.#tables;
    const { position } = counters.facts;
    return {
      messages: counters.messages,
      bytes: counters.bytes,
      unindexed: this.searcher.unindexed,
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

  close(): void {
    const { db, transactions, counters } = this.#tables;
    this.#retention.close();
    this.retirement.close();
    this.#maintenance.close();
    this.searcher.close();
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

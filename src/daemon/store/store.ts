import type { FileHandle } from "node:fs/promises";
import type { Logger } from "pino";
import { diskFullError, messageOf } from "../../errors.js";
import type { Status } from "../../protocol/api/results.js";
import type { LogInfo } from "../../protocol/model/entry.js";
import { type FileInfo, isoTime } from "../../protocol/model/message.js";
import type { Settings } from "../config/settings.js";
import type { LogStore } from "../replication/environment.js";
import type { SharedStore } from "../shared-state/shared-store.js";
import type { StoreClock } from "./database/clock.js";
import type { Damage } from "./database/damage.js";
import type { DiskSpace } from "./database/disk-space.js";
import { endEpoch, openEpoch } from "./database/epoch.js";
import { takeSnapshot } from "./database/snapshot.js";
import type { Transactions } from "./database/transactions.js";
import { KnownNodes } from "./known-nodes.js";
import type { Audiences } from "./log/audiences.js";
import type { Cursors } from "./log/cursors.js";
import type { Entries } from "./log/entries.js";
import { parseExtra } from "./log/extra.js";
import type { OnceKeys } from "./log/once-keys.js";
import { Survey } from "./log/survey.js";
import { Maintenance } from "./maintenance/maintenance.js";
import type { WritePacer } from "./maintenance/write-pacer.js";
import { openOrRepair } from "./open.js";
import type { Attachments } from "./projections/attachments.js";
import type { KindTable } from "./projections/kind-table.js";
import type { Projector } from "./projections/projector.js";
import type { UsageCounters } from "./projections/usage-counters.js";
import { ReadMarkers } from "./read-markers.js";
import { Retirement } from "./retirement.js";
import { ScheduledMessages } from "./scheduled-messages.js";
import { Searcher } from "./search/searcher.js";
import { SqliteLogStore } from "./sqlite-log-store.js";
import { SqliteSharedStore } from "./sqlite-shared-store.js";
import { closeTables, type Tables } from "./tables.js";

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
    /** The partition is too full for new entries. */
    full(): void;
    fatal(error: Error): void;
  };
}

const hintDelayMs = 250;
const logFullEveryMs = 60_000;
const postponedAdvice =
  "A peer could not send some messages, because its store is damaged. After that peer has been repaired, restart this daemon to get them.";

/**
 * Everything that a node keeps, except the contents of files. Entries are written only through `logStore`, so the
 * tables are offered here with only the methods that read them.
 */
export class Store {
  /** Only producers of this epoch may send. */
  readonly epoch: string;
  readonly logStore: LogStore;
  readonly sharedStore: SharedStore;
  readonly entries: Entries;
  readonly audiences: Pick<Audiences, "all" | "groups" | "hasGroup" | "get" | "find" | "countCreatedBy">;
  readonly counters: Pick<UsageCounters, "facts" | "bytes" | "bytesOf" | "usageOf">;
  readonly cursors: Pick<Cursors, "at" | "locate">;
  readonly onceKeys: Pick<OnceKeys, "find" | "countOf">;
  readonly attachments: Pick<Attachments, "isNamed" | "isOwned" | "bytesOf">;
  readonly projections: Pick<Projector, "revisionOf" | "fileRevisionOf" | "annotate">;
  readonly writes: Pick<Transactions, "lastError" | "failures" | "requireRoom">;
  readonly pacer: Pick<WritePacer, "admit">;
  readonly disk: Pick<DiskSpace, "hasRoomFor">;
  readonly damage: Damage;
  readonly clock: Pick<StoreClock, "now">;
  readonly readMarkers: ReadMarkers;
  readonly scheduled: ScheduledMessages;
  readonly nodes: KnownNodes;
  readonly retirement: Retirement;
  readonly searcher: Searcher;
  readonly survey: Survey;
  readonly #tables: Tables;
  readonly #maintenance: Maintenance;
  /** What went wrong before this start. */
  readonly #pastProblems: string[] = [];
  #hasPostponed = false;
  #loggedFullAt = Number.NEGATIVE_INFINITY;
  #hintTimer: NodeJS.Timeout | undefined;

  constructor({ settings, start, kinds, logger, events }: StoreOptions) {
    const report = (event: string, problem: string) => {
      this.#pastProblems.push(problem);
      logger.error({ event }, problem);
    };
    const tables = openOrRepair(settings, kinds, {
      damaged: (problem) => logger.error({ event: "store-damaged" }, problem),
      repaired: (summary) => report("store-repaired", summary),
      full: () => {
        if (performance.now() - this.#loggedFullAt >= logFullEveryMs) {
          this.#loggedFullAt = performance.now();
          logger.warn({ event: "disk-full" }, diskFullError().message);
        }
        this.searcher.dropIndex().catch((error) => onFailed("index", error));
        events.full();
      },
      fatal(error) {
        endEpoch(settings.stateDir);
        events.fatal(error);
      },
    });
    const { vanished } = tables.transactions;
    this.epoch = openEpoch(settings.stateDir, vanished > 0);
    if (vanished > 0) {
      report(
        "store-lost-writes",
        `The last ${vanished} entries that this node had acknowledged were missing from its store when it started. Unless a backup was restored, the disk has lost writes. Peers will send back those that they have.`,
      );
    }
    this.disk = tables.disk;
    this.damage = tables.damage;
    this.clock = tables.clock;
    this.#tables = tables;
    this.entries = tables.entries;
    this.survey = new Survey(tables.db, tables.clock);
    this.audiences = tables.audiences;
    this.counters = tables.counters;
    this.cursors = tables.cursors;
    this.onceKeys = tables.onceKeys;
    this.attachments = tables.attachments;
    this.projections = tables.projector;
    this.writes = tables.transactions;
    const onFailed = (task: string, error: unknown) => {
      if (!tables.damage.note(error)) logger.warn({ event: "upkeep-failed", task }, messageOf(error));
    };
    try {
      if (tables.projector.hasUnfinishedDeletes)
        tables.transactions.runToFreeSpace(() => tables.projector.finishDeletes());
    } catch (error) {
      // History shows no reactions of a deleted message, so this can wait for the next start.
      onFailed("upgrade", error);
    }
    const hasRoomFor = (bytes: number) => !tables.disk.isTight && tables.disk.hasRoomFor(bytes);
    this.searcher = new Searcher({ ...tables, settings, logger, onFailed, hasRoomFor });
    const onEntriesChanged = (bytes: number) => {
      this.#maintenance.onCommitted();
      this.searcher.onWritten(bytes);
      for (const sha256 of tables.attachments.takeReleased()) events.fileReleased(sha256);
    };
    this.#maintenance = new Maintenance(tables, settings, this.searcher, {
      pruned({ floors, bytes }) {
        for (const [id, floor] of floors) events.pruned(id, floor);
        onEntriesChanged(bytes);
      },
      failed: onFailed,
    });
    this.pacer = this.#maintenance.pacer;
    this.readMarkers = new ReadMarkers(tables, () => this.#maintenance.onCommitted());
    this.scheduled = new ScheduledMessages(tables, () => this.#maintenance.onCommitted());
    this.sharedStore = new SqliteSharedStore(tables, () => this.#maintenance.onCommitted());
    this.nodes = new KnownNodes(tables, settings, () => this.#saveHintsSoon());
    this.retirement = new Retirement(tables, this.nodes, settings, {
      written: () => this.#maintenance.onCommitted(),
      failed: (error) => onFailed("retirement", error),
    });
    this.logStore = new SqliteLogStore(tables, settings.node, start, {
      committed: onEntriesChanged,
      postponed: () => {
        if (!this.#hasPostponed) logger.warn({ event: "peer-damaged" }, postponedAdvice);
        this.#hasPostponed = true;
      },
      synced: () => this.#maintenance.onSynced(),
      whenWritable: (done) => this.#maintenance.pacer.whenWritable(done),
      delivered: () => this.#saveHintsSoon(),
    });
  }

  status(): Omit<Status["store"], "fileBytes"> & Pick<Status, "gaps" | "cursor" | "warnings"> {
    const { counters, transactions, logs, cursors, damage } = this.#tables;
    const { position } = counters.facts;
    return {
      messages: counters.messages,
      bytes: counters.bytes,
      unindexed: this.searcher.unindexed,
      error: transactions.lastError,
      damaged: damage.problem !== null,
      warnings: [
        damage.problem,
        this.#maintenance.pacer.problem,
        this.#holesProblem(),
        ...this.#pastProblems,
      ].filter((problem) => problem !== null),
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

  snapshot(signal: AbortSignal, onComplete: () => void): Promise<FileHandle> {
    return takeSnapshot(this.#tables, signal, onComplete);
  }

  close(): void {
    this.retirement.close();
    this.#maintenance.close();
    this.searcher.close();
    this.#saveHints(() => this.#tables.counters.save());
    closeTables(this.#tables);
  }

  #holesProblem(): string | null {
    const { missing } = this.#tables.logs.holes;
    if (missing === 0) return null;
    const outlook = this.#hasPostponed ? postponedAdvice : "It is asking its peers for them.";
    return `This node lacks ${missing} entries because of damage. ${outlook}`;
  }

  #saveHintsSoon(): void {
    this.#hintTimer ??= setTimeout(
      () => this.#saveHints(() => this.#maintenance.onCommitted()),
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

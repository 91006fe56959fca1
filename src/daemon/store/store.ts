import { join } from "node:path";
import type { Logger } from "pino";
import { ChatError, messageOf } from "../../errors.js";
import type { Status } from "../../protocol/api/results.js";
import type { LogInfo } from "../../protocol/model/entry.js";
import type { FileInfo } from "../../protocol/model/message.js";
import type { Settings } from "../config/settings.js";
import { newId } from "../system/new-id.js";
import { openDatabase } from "./database/schema.js";
import { type Addresses, Nodes } from "./known-nodes.js";
import { Messages } from "./log/entries.js";
import { parseExtra } from "./log/extra.js";
import { isoTime } from "./log/rows.js";
import { Retention } from "./maintenance/retention.js";
import { Upkeep } from "./maintenance/scheduler.js";
import { Background } from "./maintenance/worker-queue.js";
import type { JobInput, JobOutput } from "./maintenance/worker-tasks.js";
import { Marks } from "./read-markers.js";
import { type PageQuery, Queries } from "./search/queries.js";
import { StoreLedger } from "./sqlite-log-store.js";
import { openTables, type Tables } from "./tables.js";

export interface StoreEvents {
  pruned(log: string, floor: number): void;
  /** No stored entry may be naming this file any more. */
  fileReleased(sha256: string): void;
  fatal(error: Error): void;
}

/** Any query over this much takes a few milliseconds: less than starting the worker. */
const smallStoreBytes = 1024 * 1024;
const fewThreads = 32;
const hintDelayMs = 250;

/** Everything that a node keeps, except the contents of files. */
export class Store {
  readonly tables: Tables;
  readonly logStore: StoreLedger;
  readonly messages: Messages;
  readonly marks: Marks;
  readonly nodes: Nodes;
  readonly #queries: Queries;
  readonly #background: Background;
  readonly #upkeep: Upkeep;
  readonly #retention: Retention;
  #hintTimer: NodeJS.Timeout | undefined;

  constructor(settings: Settings, start: string, log: Logger, events: StoreEvents) {
    const path = join(settings.stateDir, "messages.db");
    const tables = open(path, settings.retainMs, events.fatal);
    this.tables = tables;
    this.messages = new Messages(tables);
    this.marks = new Marks(tables);
    this.nodes = new Nodes(tables);
    this.#queries = new Queries(tables.db);
    this.#background = new Background(path);
    this.#upkeep = new Upkeep(tables, this.#background, log);

    const written = (bytes: number) => {
      this.#upkeep.onWritten(bytes);
      for (const sha256 of tables.attachments.takeReleased()) events.fileReleased(sha256);
    };
    this.#retention = new Retention(tables, settings, {
      pruned: (floors, bytes) => {
        for (const [id, floor] of floors) events.pruned(id, floor);
        written(bytes);
      },
      failed: (error) => log.warn({ event: "upkeep-failed", task: "retention" }, messageOf(error)),
    });
    this.logStore = new StoreLedger(tables, settings.node, start, {
      committed: written,
      synced: () => this.#retention.onSynced(),
      delivered: () => this.#saveHintsSoon(),
    });
  }

  status(): Omit<Status["store"], "fileBytes"> & Pick<Status, "gaps" | "cursor"> {
    const { tally, writer, logs } = this.tables;
    const { position, indexed } = tally.facts;
    return {
      messages: tally.messages,
      bytes: tally.bytes,
      unindexed: Math.max(0, position - Math.max(indexed, this.messages.beginning)),
      error: writer.error,
      gaps: logs.gaps().map((gap) => ({ ...gap, time: isoTime(gap.time) })),
      cursor: this.messages.cursorAt(position),
    };
  }

  /** Returns the file that a stored message names, or null if it names none. */
  findAttachment(message: string): { message: string; log: LogInfo; file: FileInfo } | null {
    const stored = this.messages.find(message);
    const file = stored && parseExtra(stored.entry.extra).file;
    return file ? { message, log: stored.log, file } : null;
  }

  learn(node: string, addresses: Partial<Addresses>): boolean {
    const news = this.nodes.learn(node, addresses);
    if (news) this.#saveHintsSoon();
    return news;
  }

  /** For a write that is no entry. */
  onWritten(): void {
    this.#upkeep.onWritten(0);
  }

  async page(user: string, query: PageQuery): Promise<number[]> {
    const { search, since, until, last, threads } = query;
    if (search?.match) {
      await this.#upkeep.index(user, query.through);
      return this.#background.run(user, "page", query);
    }
    const plain = !search && since === undefined && until === undefined && (last ?? 0) <= 1000;
    return plain && threads.length <= fewThreads
      ? this.#queries.page(query)
      : this.query(user, "page", query);
  }

  async query<N extends "page" | "unread" | "start">(
    user: string,
    name: N,
    input: JobInput<N>,
  ): Promise<JobOutput<N>> {
    if (this.tables.tally.bytes > smallStoreBytes) return this.#background.run(user, name, input);
    return this.#queries[name](input as never) as JobOutput<N>;
  }

  close(): void {
    const { db, writer } = this.tables;
    this.#retention.close();
    this.#background.close();
    this.#saveHints(() => writer.saveTally());
    db.close();
    writer.close();
  }

  #saveHintsSoon(): void {
    this.#hintTimer ??= setTimeout(() => this.#saveHints(() => this.onWritten()), hintDelayMs).unref();
  }

  #saveHints(also: () => void): void {
    clearTimeout(this.#hintTimer);
    this.#hintTimer = undefined;
    try {
      this.tables.writer.transact(() => {
        this.tables.logs.saveDelivered();
        this.nodes.save();
        also();
      });
    } catch {
      // Peers say all of it again.
    }
  }
}

function open(path: string, retainMs: number, onFatal: (error: Error) => void): Tables {
  try {
    const tables = openTables(openDatabase(path), retainMs, onFatal);
    if (tables.cursors.empty) tables.writer.transact(() => tables.cursors.claim(newId(), 0));
    return tables;
  } catch (error) {
    if (error instanceof ChatError) throw error;
    throw new ChatError(
      "storage",
      `The store ${path} cannot be opened: ${messageOf(error)}. If it is damaged, move it away or restore a backup; peers then refill the history.`,
    );
  }
}

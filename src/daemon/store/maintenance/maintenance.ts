import type { Database } from "../database/transactions.js";
import type { Searcher } from "../search/searcher.js";
import { Checkpointer } from "./checkpointer.js";
import type { Pruned } from "./pruner.js";
import { type RetainedTables, Retention } from "./retention.js";
import { Scrubber } from "./scrubber.js";
import { checkStore } from "./startup-check.js";
import { WritePacer } from "./write-pacer.js";

export interface MaintenanceEvents {
  pruned(pruned: Pruned): void;
  failed(task: string, error: unknown): void;
}

/** Wires together the store's background work. No part of it queues behind another, or behind a search. */
export class Maintenance {
  readonly pacer: WritePacer;
  readonly #checkpointer: Checkpointer;
  readonly #retention: Retention;
  readonly #stopped = new AbortController();

  constructor(
    tables: RetainedTables & Database,
    settings: { retainMs: number; retainBytes: number },
    searcher: Searcher,
    events: MaintenanceEvents,
  ) {
    const onFailed = (task: string) => (error: unknown) => {
      if (tables.db.open) events.failed(task, error);
    };
    const checkpointer = new Checkpointer(tables, {
      finished: () => this.pacer.onCheckpoint(),
      failed: onFailed("checkpoint"),
    });
    const scrubber = new Scrubber({ ...tables, searcher, checkpointer, onFailed: onFailed("scrub") });
    this.#checkpointer = checkpointer;
    this.pacer = new WritePacer({
      wal: tables.wal,
      isPruningBehind: () => this.#retention.isBehind,
      afterCommits() {
        checkpointer.startIfDue();
        scrubber.startIfDue();
      },
    });
    this.#retention = new Retention(tables, settings, {
      committed: (pruned) => {
        this.onCommitted();
        if (pruned) events.pruned(pruned);
      },
      failed: onFailed("retention"),
      whenWalHasRoom: (run) => this.pacer.whenWalHasRoom(run),
    });
    this.onCommitted();
    checkStore(tables.db, this.#stopped.signal).catch(onFailed("check"));
  }

  onCommitted(): void {
    this.pacer.onCommitted();
  }

  onSynced(): void {
    this.#retention.onSynced();
  }

  close(): void {
    this.#stopped.abort();
    this.#retention.close();
    this.pacer.close();
    this.#checkpointer.close();
  }
}

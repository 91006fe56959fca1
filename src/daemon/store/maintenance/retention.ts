import type { StoreClock } from "../database/clock.js";
import type { Db } from "../database/schema.js";
import type { Transactions } from "../database/transactions.js";
import type { Audiences } from "../log/audiences.js";
import type { Logs } from "../log/logs.js";
import type { OnceKeys } from "../log/once-keys.js";
import type { Attachments } from "../projections/attachments.js";
import type { Projector } from "../projections/projector.js";
import { type CountedRow, countedColumns, type UsageCounters } from "../projections/usage-counters.js";

interface RetainedTables {
  db: Db;
  clock: StoreClock;
  transactions: Transactions;
  audiences: Audiences;
  counters: UsageCounters;
  logs: Logs;
  attachments: Attachments;
  projector: Projector;
  onceKeys: OnceKeys;
}

export interface RetentionEvents {
  pruned(floors: ReadonlyMap<string, number>, bytes: number): void;
  failed(error: unknown): void;
}

interface Row extends CountedRow {
  log: string;
  seq: number;
  arrived: number;
}

/** These bound one step of pruning, so that it blocks the main thread for only a few milliseconds. */
const stepEntries = 1000;
const stepBytes = 4 * 1024 * 1024;
/** Pruning removes this fraction more than it must, so that it runs in batches and not after every commit. */
const slack = 0.01;
const sweepMs = 3_600_000;
const retryMs = 5000;

/** Removes the entries that arrived first, once they are too old or the store is too large. */
export class Retention {
  #timer: NodeJS.Timeout | undefined;
  #dueAt = Number.POSITIVE_INFINITY;
  #sweptAt = Number.NEGATIVE_INFINITY;
  #failedAt = Number.NEGATIVE_INFINITY;
  readonly #sql;

  constructor(
    private readonly tables: RetainedTables,
    private readonly settings: { retainMs: number; retainBytes: number },
    private readonly events: RetentionEvents,
  ) {
    const { db } = tables;
    this.#sql = {
      oldest: db.prepare<[number], Row>(
        `SELECT log, seq, arrived, ${countedColumns} FROM entries WHERE pos <= ? ORDER BY pos LIMIT ${stepEntries}`,
      ),
      oldestArrival: db.prepare<[], number>("SELECT arrived FROM entries ORDER BY pos LIMIT 1").pluck(),
      drop: db.prepare("DELETE FROM entries WHERE pos <= ?"),
    };
    this.#runIn(0);
  }

  onSynced(): void {
    this.#runIn(this.tables.counters.bytes > this.settings.retainBytes ? 0 : this.settings.retainMs);
  }

  close(): void {
    clearTimeout(this.#timer);
    this.#dueAt = Number.NEGATIVE_INFINITY;
  }

  #runIn(delayMs: number): void {
    const now = performance.now();
    const dueAt = Math.max(now + Math.min(delayMs, sweepMs), this.#failedAt + retryMs);
    if (dueAt >= this.#dueAt) return;
    clearTimeout(this.#timer);
    this.#dueAt = dueAt;
    this.#timer = setTimeout(() => this.#run(), dueAt - now).unref();
  }

  #run(): void {
    this.#dueAt = Number.POSITIVE_INFINITY;
    const { retainMs } = this.settings;
    try {
      if (this.#prune() || this.#sweep()) {
        this.#runIn(0);
        return;
      }
      const oldest = this.#sql.oldestArrival.get();
      const leftMs = oldest === undefined ? sweepMs : oldest + retainMs - this.tables.clock.now();
      this.#runIn(Math.max(leftMs, Math.min(retainMs * slack, 60_000), 50));
    } catch (error) {
      this.#failedAt = performance.now();
      this.events.failed(error);
      this.#runIn(0);
    }
  }

  /** Returns whether it pruned anything. */
  #prune(): boolean {
    const { counters, clock, transactions, logs, attachments, projector } = this.tables;
    const { retainMs, retainBytes } = this.settings;
    const now = clock.now();
    const excess = counters.bytes > retainBytes ? counters.bytes - retainBytes * (1 - slack) : 0;
    const rows: Row[] = [];
    let bytes = 0;
    // Only durable entries are pruned, because the others may not have been offered to a peer yet.
    for (const row of this.#sql.oldest.iterate(transactions.durablePosition)) {
      if (bytes >= stepBytes || (bytes >= excess && row.arrived + retainMs > now)) break;
      rows.push(row);
      bytes += row.bytes;
    }
    const through = rows.at(-1)?.position;
    if (through === undefined) return false;
    const floors = new Map(rows.map(({ log, seq }) => [log, seq]));
    transactions.run(() => {
      this.#sql.drop.run(through);
      attachments.prune(through);
      projector.onPruned(through);
      for (const [log, seq] of floors) logs.raiseHead(log, seq);
      for (const row of rows) counters.onPruned(row, now);
    });
    this.events.pruned(floors, bytes);
    return true;
  }

  /** Removes expired once-keys, and other rows that have outlived their entries. Returns whether there is more to do. */
  #sweep(): boolean {
    const { audiences, counters, clock, transactions, logs, projector, onceKeys } = this.tables;
    const now = clock.now();
    if (now - this.#sweptAt < Math.min(sweepMs, this.settings.retainMs)) return false;
    return transactions.run(() => {
      if (onceKeys.sweep(Date.now())) return true;
      projector.sweep((log, seq) => logs.mayStillArrive(log, seq));
      // An empty audience is kept for a while, because it shows which cursors would skip its pruned messages.
      for (const audience of audiences.all) {
        if (audience.entries > 0 || audience.prunedAt + this.settings.retainMs > now) continue;
        counters.forgetAudience(audience);
      }
      counters.save();
      this.#sweptAt = now;
      return false;
    });
  }
}

import { type Counted, countedColumns } from "../projections/usage-counters.js";
import type { Tables } from "../tables.js";

export interface RetentionEvents {
  pruned(floors: ReadonlyMap<string, number>, bytes: number): void;
  failed(error: unknown): void;
}

interface Row extends Counted {
  log: string;
  seq: number;
  arrived: number;
}

/** One step holds the main thread for a few milliseconds. */
const stepEntries = 1000;
const stepBytes = 4 * 1024 * 1024;
/** Pruning a little more than it must, it runs in batches and not with every commit. */
const slack = 0.01;
const sweepMs = 3_600_000;
const retryMs = 5000;

/** Drops the oldest arrivals once they are too old, or the store too large. */
export class Retention {
  #timer: NodeJS.Timeout | undefined;
  #dueAt = Number.POSITIVE_INFINITY;
  #sweptAt = Number.NEGATIVE_INFINITY;
  #failedAt = Number.NEGATIVE_INFINITY;
  readonly #sql;

  constructor(
    private readonly tables: Tables,
    private readonly keep: { retainMs: number; retainBytes: number },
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
    this.#runIn(this.tables.tally.bytes > this.keep.retainBytes ? 0 : this.keep.retainMs);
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
    const { retainMs } = this.keep;
    try {
      if (this.#prune() || this.#sweep()) {
        this.#runIn(0);
        return;
      }
      const oldest = this.#sql.oldestArrival.get();
      const leftMs = oldest === undefined ? sweepMs : oldest + retainMs - this.tables.writer.now();
      this.#runIn(Math.max(leftMs, Math.min(retainMs * slack, 60_000), 50));
    } catch (error) {
      this.#failedAt = performance.now();
      this.events.failed(error);
      this.#runIn(0);
    }
  }

  /** Returns whether it pruned anything. */
  #prune(): boolean {
    const { tally, writer, logs, attachments, revisions } = this.tables;
    const { retainMs, retainBytes } = this.keep;
    const now = writer.now();
    const excess = tally.bytes > retainBytes ? tally.bytes - retainBytes * (1 - slack) : 0;
    const rows: Row[] = [];
    let bytes = 0;
    // What is not yet durable may not have been offered to a peer either.
    for (const row of this.#sql.oldest.iterate(writer.durable)) {
      if (bytes >= stepBytes || (bytes >= excess && row.arrived + retainMs > now)) break;
      rows.push(row);
      bytes += row.bytes;
    }
    const through = rows.at(-1)?.pos;
    if (through === undefined) return false;
    const floors = new Map(rows.map(({ log, seq }) => [log, seq]));
    writer.transact(() => {
      this.#sql.drop.run(through);
      attachments.prune(through);
      revisions.prune(through);
      for (const [log, seq] of floors) logs.keepHead(log, seq);
      for (const row of rows) tally.prune(row, now);
    });
    this.events.pruned(floors, bytes);
    return true;
  }

  /** Drops what has outlived its entries. Returns whether there is more to do. */
  #sweep(): boolean {
    const { tally, writer, logs, revisions, onceKeys } = this.tables;
    const now = writer.now();
    if (now - this.#sweptAt < Math.min(sweepMs, this.keep.retainMs)) return false;
    return writer.transact(() => {
      if (onceKeys.sweep(Date.now())) return true;
      revisions.sweep((log) => logs.headOf(log));
      // An empty thread stays for a while, to tell which cursors would skip its messages.
      for (const thread of tally.threads.all) {
        if (thread.entries > 0 || thread.prunedAt + this.keep.retainMs > now) continue;
        tally.facts.forgotten = Math.max(tally.facts.forgotten, thread.pruned);
        tally.threads.drop(thread);
      }
      writer.saveTally();
      this.#sweptAt = now;
      return false;
    });
  }
}

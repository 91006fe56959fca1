import { entryHeaderBytes } from "../../../protocol/model/entry.js";
import { parseMessageId } from "../../../protocol/model/ids.js";
import type { StoreClock } from "../database/clock.js";
import type { DiskSpace } from "../database/disk-space.js";
import type { Db } from "../database/schema.js";
import type { Transactions } from "../database/transactions.js";
import type { Entries } from "../log/entries.js";
import type { EntryRemover } from "../log/entry-remover.js";
import type { Logs } from "../log/logs.js";
import type { Attachments } from "../projections/attachments.js";
import { isRemains, remainsBytes } from "../projections/entry-cost.js";
import type { Eraser } from "../projections/eraser.js";
import type { Projector } from "../projections/projector.js";
import { type CountedRow, countedColumns, type UsageCounters } from "../projections/usage-counters.js";

export interface PrunedTables {
  db: Db;
  disk: DiskSpace;
  clock: StoreClock;
  transactions: Transactions;
  counters: UsageCounters;
  logs: Logs;
  entries: Entries;
  remover: EntryRemover;
  eraser: Eraser;
  attachments: Attachments;
  projector: Projector;
}

/** How many bytes must go, of the messages alone and of everything. */
export interface Excess {
  live: number;
  all: number;
}

export interface Pruned {
  /** The last sequence number that was pruned from each log. */
  floors: Map<string, number>;
  bytes: number;
}

type Row = CountedRow & { arrived: number };

/** These bound one step, so that it blocks the main thread for only a few milliseconds and fits in a nearly full disk. */
const step = { entries: 1000, bytes: 4 * 1024 * 1024, bytesWhenTight: 256 * 1024 };

/** Removes the entries that arrived first. */
export class Pruner {
  readonly #sql;

  constructor(private readonly tables: PrunedTables) {
    const { db } = tables;
    this.#sql = {
      oldest: db.prepare<[number, number], Row>(
        `SELECT arrived, ${countedColumns} FROM entries WHERE pos > ? AND pos <= ? ORDER BY pos LIMIT ${step.entries}`,
      ),
      oldestArrival: db
        .prepare<[number], number>("SELECT arrived FROM entries WHERE pos > ? LIMIT 1")
        .pluck(),
      kept: db.prepare<[string, number, number], CountedRow>(
        `SELECT ${countedColumns} FROM entries WHERE log = ? AND seq = ? AND pos <= ?`,
      ),
    };
  }

  /** When the oldest entry arrived, by the store's clock. */
  get oldestArrival(): number | undefined {
    return this.#sql.oldestArrival.get(this.tables.entries.prunedThrough);
  }

  /** Takes one step towards removing the excess and all that arrived by `expiredAt`. Returns null if none is needed. */
  prune(excess: Excess, expiredAt: number): Pruned | null {
    const { disk, entries, transactions } = this.tables;
    const maxBytes = disk.isTight ? step.bytesWhenTight : step.bytes;
    const rows: Row[] = [];
    const freed = { live: 0, all: 0 };
    // Only durable entries are pruned, because the others may not have been offered to a peer yet.
    for (const row of this.#sql.oldest.iterate(entries.prunedThrough, transactions.durablePosition)) {
      const enough = freed.live >= excess.live && freed.all >= excess.all && row.arrived > expiredAt;
      if (enough || freed.all >= maxBytes) break;
      rows.push(row);
      const live = isRemains(row) ? 0 : entryHeaderBytes + row.textBytes + (row.extra?.length ?? 0);
      freed.live += live;
      freed.all += live || remainsBytes;
    }
    const through = rows.at(-1)?.position;
    if (through === undefined) return null;
    const floors = new Map<string, number>();
    // After a repair, a log's entries may have arrived out of order.
    for (const { log, seq } of rows) floors.set(log, Math.max(seq, floors.get(log) ?? 0));
    transactions.runToFreeSpace(() => this.#remove(rows, through, floors));
    return { floors, bytes: freed.all };
  }

  #remove(rows: readonly Row[], through: number, floors: ReadonlyMap<string, number>): void {
    const { clock, counters, entries, logs, remover, eraser, attachments, projector } = this.tables;
    const after = entries.prunedThrough;
    const revised = projector.revisedOriginals(after, through, through);
    // An original that was kept earlier goes with its last revision.
    for (const ref of new Set(rows.map((row) => row.ref))) {
      const id = ref === null ? null : parseMessageId(ref);
      const original = id && this.#sql.kept.get(id.log, id.seq, after);
      if (!original || projector.revisedOriginals(original.position - 1, original.position, through).size > 0)
        continue;
      counters.onRemoved(original);
      remover.remove(original.position);
    }
    remover.removeRange(after, through, [...revised]);
    attachments.prune(through);
    projector.onPruned(through);
    for (const [log, seq] of floors) logs.raiseHead(log, seq);
    const now = clock.now();
    for (const row of rows) {
      counters.onPruned(row, now);
      if (revised.has(row.position)) eraser.expire(row);
      else counters.onRemoved(row);
    }
    counters.onScrubNeeded();
  }
}

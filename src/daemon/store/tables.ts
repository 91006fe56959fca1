import { newId } from "../system/new-id.js";
import { StoreClock } from "./database/clock.js";
import { Damage, damagedRow } from "./database/damage.js";
import { DiskSpace } from "./database/disk-space.js";
import { type Db, openDatabase } from "./database/schema.js";
import { type Database, type TransactionEvents, Transactions } from "./database/transactions.js";
import { Wal } from "./database/wal.js";
import { separateGroupAudiences } from "./group-upgrade.js";
import { Audiences } from "./log/audiences.js";
import { Cursors } from "./log/cursors.js";
import { Entries } from "./log/entries.js";
import { EntryRemover } from "./log/entry-remover.js";
import { Logs } from "./log/logs.js";
import { OnceKeys } from "./log/once-keys.js";
import { Attachments } from "./projections/attachments.js";
import { Eraser } from "./projections/eraser.js";
import type { KindTable } from "./projections/kind-table.js";
import { Projector } from "./projections/projector.js";
import { UsageCounters } from "./projections/usage-counters.js";

/** The classes whose tables a commit changes together. Only the store itself holds all of them. */
export interface Tables extends Database {
  clock: StoreClock;
  transactions: Transactions;
  audiences: Audiences;
  counters: UsageCounters;
  cursors: Cursors;
  logs: Logs;
  entries: Entries;
  remover: EntryRemover;
  eraser: Eraser;
  attachments: Attachments;
  projector: Projector;
  onceKeys: OnceKeys;
}

export interface TableOptions {
  kinds: KindTable;
  retainMs: number;
  events: TransactionEvents & { damaged(problem: string): void };
}

/** The daemon cannot run without these, and they are small enough to check at every start. */
const vitalTables = [
  "facts",
  "starts",
  "logs",
  "threads",
  "usage",
  "nodes",
  "gaps",
  "holes",
  "tombstones",
  "marks",
  "unfinished_deletes",
  "attachments",
  "shared",
  "shared_clock",
  "scheduled",
];

/** Opens the tables, and reads all that a start needs. It throws SQLite's own error if any of that is damaged. */
export function openTables(path: string, options: TableOptions): Tables {
  const db = openDatabase(path);
  try {
    for (const table of vitalTables)
      if (db.pragma(`quick_check(${table})`, { simple: true }) !== "ok") throw damagedRow();
    separateGroupAudiences(db);
    return createTables(db, options);
  } catch (error) {
    db.close();
    throw error;
  }
}

function createTables(db: Db, { kinds, retainMs, events }: TableOptions): Tables {
  const damage = new Damage(db.name, events.damaged);
  const clock = new StoreClock(db, retainMs / 2);
  const audiences = new Audiences(db);
  const counters = new UsageCounters(db, audiences, clock);
  const cursors = new Cursors(db);
  const logs = new Logs(db);
  logs.stored();
  const entries = new Entries({ db, damage, logs, audiences, counters });
  const remover = new EntryRemover(db);
  const attachments = new Attachments(db);
  const eraser = new Eraser(db, remover, counters, attachments);
  const projector = new Projector(db, kinds, entries, eraser, damage);
  const onceKeys = new OnceKeys(db, (id) => entries.has(id));
  const cached = {
    lastPosition: () => counters.lastPosition,
    beforeCommit: () => counters.saveIfDue(),
    afterCommit: () => onceKeys.onCommitted(),
    takeRemovedRows: () => remover.takeRemovedRows(),
    reload() {
      onceKeys.onRolledBack();
      for (const table of [counters, cursors, logs]) table.load();
      projector.reload();
      attachments.reload();
    },
  };
  const wal = new Wal(db);
  const database = { db, wal, disk: new DiskSpace(db, wal), damage };
  const transactions = new Transactions(database, cached, events);
  if (cursors.empty) transactions.run(() => cursors.recordStart(newId(), 0));
  // biome-ignore format: one list
  return { ...database, clock, transactions, audiences, counters, cursors, logs, entries, remover, eraser, attachments, projector, onceKeys };
}

export function closeTables({ db, wal, transactions }: Tables): void {
  wal.tryToEmpty();
  db.close();
  wal.close();
  transactions.close();
}

import { ChatError, messageOf } from "../../errors.js";
import { newId } from "../system/new-id.js";
import { StoreClock } from "./database/clock.js";
import { type Db, openDatabase } from "./database/schema.js";
import { Transactions } from "./database/transactions.js";
import { Audiences } from "./log/audiences.js";
import { Cursors } from "./log/cursors.js";
import { Entries } from "./log/entries.js";
import { Logs } from "./log/logs.js";
import { OnceKeys } from "./log/once-keys.js";
import { Attachments } from "./projections/attachments.js";
import type { KindTable } from "./projections/kind-table.js";
import { Projector } from "./projections/projector.js";
import { UsageCounters } from "./projections/usage-counters.js";

/** The classes whose tables a commit changes together. Only the store itself holds all of them. */
export interface Tables {
  db: Db;
  clock: StoreClock;
  transactions: Transactions;
  audiences: Audiences;
  counters: UsageCounters;
  cursors: Cursors;
  logs: Logs;
  entries: Entries;
  attachments: Attachments;
  projector: Projector;
  onceKeys: OnceKeys;
}

export function openTables(
  path: string,
  kinds: KindTable,
  retainMs: number,
  onFatal: (error: Error) => void,
): Tables {
  try {
    const db = openDatabase(path);
    const clock = new StoreClock(db, retainMs / 2);
    const audiences = new Audiences(db);
    const counters = new UsageCounters(db, audiences, clock);
    const cursors = new Cursors(db);
    const logs = new Logs(db);
    const entries = new Entries(db, logs, audiences, counters);
    const attachments = new Attachments(db);
    const projector = new Projector(db, kinds, entries, counters, attachments);
    const onceKeys = new OnceKeys(db, (id) => entries.has(id));
    const cached = {
      lastPosition: () => counters.lastPosition,
      beforeCommit: () => counters.saveIfDue(),
      reload() {
        for (const table of [counters, cursors, logs]) table.load();
        projector.reload();
      },
    };
    const transactions = new Transactions(db, cached, onFatal);
    if (cursors.empty) transactions.run(() => cursors.recordStart(newId(), 0));
    return {
      db,
      clock,
      transactions,
      audiences,
      counters,
      cursors,
      logs,
      entries,
      attachments,
      projector,
      onceKeys,
    };
  } catch (error) {
    if (error instanceof ChatError) throw error;
    throw new ChatError(
      "storage",
      `The store ${path} cannot be opened: ${messageOf(error)}. If it is damaged, restore a backup or move it away. The daemon then gets the history from its peers.`,
    );
  }
}

import { parseMessageId } from "../../protocol/model/ids.js";
import type { Db } from "./database/schema.js";
import { Writer } from "./database/transactions.js";
import { Cursors } from "./log/cursors.js";
import { Logs } from "./log/logs.js";
import { OnceKeys } from "./log/once-keys.js";
import { Attachments } from "./projections/attachments.js";
import { Revisions } from "./projections/projector.js";
import { UsageCounters } from "./projections/usage-counters.js";

/** The parts of the store that a commit changes together. */
export interface Tables {
  db: Db;
  tally: UsageCounters;
  writer: Writer;
  cursors: Cursors;
  logs: Logs;
  attachments: Attachments;
  revisions: Revisions;
  onceKeys: OnceKeys;
}

export function openTables(db: Db, retainMs: number, onFatal: (error: Error) => void): Tables {
  const tally = new UsageCounters(db);
  // Time spent stopped counts for at most half the retention, since it may be a wrong clock instead.
  const writer = new Writer(db, tally, retainMs / 2, onFatal);
  const cursors = new Cursors(db);
  const logs = new Logs(db);
  const attachments = new Attachments(db);
  const revisions = new Revisions(db, tally, attachments);
  const stored = db.prepare<{ log: string; seq: number }>(
    "SELECT 1 FROM entries WHERE log = @log AND seq = @seq",
  );
  const onceKeys = new OnceKeys(db, (id) => {
    const parsed = parseMessageId(id);
    return parsed !== null && stored.get(parsed) !== undefined;
  });
  for (const part of [cursors, logs, revisions]) writer.onRollback(() => part.load());
  return { db, tally, writer, cursors, logs, attachments, revisions, onceKeys };
}

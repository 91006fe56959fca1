import { join } from "node:path";
import Database from "better-sqlite3";
import { parseMessageId } from "../../src/protocol/model/ids.js";
import type { TestNode } from "../support/cluster.js";

function withStore<T>(node: TestNode, readonly: boolean, use: (db: Database.Database) => T): T {
  const db = new Database(join(node.stateDir, "messages.db"), { readonly });
  try {
    return use(db);
  } finally {
    db.close();
  }
}

export const countRows = (node: TestNode, table: string) =>
  withStore(node, true, (db) => db.prepare(`SELECT count(*) FROM ${table}`).pluck().get() as number);

/** Leaves the store of a stopped daemon as a repair does that could not read these runs of consecutive messages. */
export function makeHoles(node: TestNode, runs: { id: string }[][]): void {
  withStore(node, false, (db) => {
    db.exec("UPDATE logs SET head = max(head, (SELECT max(seq) FROM entries WHERE log = logs.id))");
    for (const run of runs) {
      const { log, seq } = parseMessageId(run[0].id);
      const range = [log, seq, seq + run.length - 1];
      db.prepare("DELETE FROM entries WHERE log = ? AND seq BETWEEN ? AND ?").run(range);
      db.prepare("INSERT INTO holes (log, first, last) VALUES (?, ?, ?)").run(range);
    }
  });
}

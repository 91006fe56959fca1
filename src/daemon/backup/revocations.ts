import Database from "better-sqlite3";
import type { Db } from "../store/database/schema.js";

const clock = "coalesce((SELECT ms FROM shared_clock), 0)";

/** Returns nothing if the store is missing, damaged or older than tokens. The peers then have the only other copies. */
function readRevocations(path: string): unknown[][] {
  let db: Db | undefined;
  try {
    db = new Database(path, { readonly: true });
    const rows = `SELECT space, key, owner, value, expires, final, version, deadline - ${clock} FROM shared WHERE final`;
    return db.prepare<[], unknown[]>(rows).raw().all();
  } catch {
    return [];
  } finally {
    db?.close();
  }
}

/** Copies the final records of the store at `path`, so that an old backup does not bring a revoked token back. */
export function keepRevocations(path: string, restored: Db): void {
  // Each store measures its deadlines by its own clock.
  const put = restored.prepare(`REPLACE INTO shared VALUES (?, ?, ?, ?, ?, ?, ?, ? + ${clock})`);
  restored.transaction(() => {
    for (const row of readRevocations(path)) put.run(row);
  })();
}

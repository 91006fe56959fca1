import { limits } from "../../../limits.js";
import type { Tombstone } from "../../replication/environment.js";
import type { Db } from "../database/schema.js";

/** Remembers the heads of retired logs, so that a peer which still has such a log cannot bring its entries back. */
export class Tombstones {
  readonly #sql;

  constructor(db: Db) {
    this.#sql = {
      find: db.prepare<[string], Tombstone>(
        "SELECT id, origin, dest, born, head FROM tombstones WHERE id = ?",
      ),
      // `retired` numbers the tombstones in order, so that the limit can be kept without counting them.
      add: db.prepare<[Tombstone]>(
        `REPLACE INTO tombstones (id, origin, dest, born, head, retired)
          VALUES (@id, @origin, @dest, @born, @head, (SELECT coalesce(max(retired), 0) + 1 FROM tombstones))`,
      ),
      trim: db.prepare(
        `DELETE FROM tombstones WHERE retired <= (SELECT max(retired) FROM tombstones) - ${limits.tombstones}`,
      ),
      remove: db.prepare("DELETE FROM tombstones WHERE id = ?"),
    };
  }

  /** A tombstone on a damaged page counts as forgotten, so that a peer which names its log cannot stop the daemon. */
  find(id: string): Tombstone | null {
    try {
      return this.#sql.find.get(id) ?? null;
    } catch {
      return null;
    }
  }

  add(tombstone: Tombstone): void {
    this.#sql.add.run(tombstone);
    this.#sql.trim.run();
  }

  /** Removes a log's tombstone, and returns its head. It returns 0 if there was none. */
  take(id: string): number {
    const tombstone = this.find(id);
    if (tombstone) this.#sql.remove.run(id);
    return tombstone?.head ?? 0;
  }
}

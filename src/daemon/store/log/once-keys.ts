import { createHash } from "node:crypto";
import { onceKeptMs } from "../../../limits.js";
import type { OnceKey } from "../../replication/environment.js";
import type { Db } from "../database/schema.js";

interface Row {
  key: string;
  id: string;
  expires: number;
  lasting: number;
}

const sweepBatchSize = 2000;

/** The key is hashed, so that its size is fixed and its text does not outlive a deleted message. */
export function onceKeyOf(account: string, ...parts: string[]): string {
  return `${account} ${createHash("sha256").update(JSON.stringify(parts)).digest("base64").slice(0, 27)}`;
}

/** Remembers which message each once-key was first used for. */
export class OnceKeys {
  readonly #sql;

  constructor(
    db: Db,
    private readonly isStored: (id: string) => boolean,
  ) {
    this.#sql = {
      find: db.prepare<[string], Row>("SELECT * FROM once_keys WHERE key = ?"),
      add: db.prepare(
        `INSERT INTO once_keys VALUES (?, ?, ?, ?, ?)
          ON CONFLICT DO UPDATE SET id = excluded.id, expires = excluded.expires, lasting = excluded.lasting`,
      ),
      count: db.prepare<[string], number>("SELECT keys FROM once_counts WHERE account = ?").pluck(),
      expired: db.prepare<[number], Row>(
        `SELECT * FROM once_keys WHERE expires <= ? LIMIT ${sweepBatchSize}`,
      ),
      extend: db.prepare("UPDATE once_keys SET expires = ? WHERE key = ?"),
      drop: db.prepare("DELETE FROM once_keys WHERE key = ?"),
    };
  }

  find(key: string, now: number): string | null {
    const row = this.#sql.find.get(key);
    return row && (row.expires > now || this.#outlivesExpiry(row)) ? row.id : null;
  }

  countOf(account: string): number {
    return this.#sql.count.get(account) ?? 0;
  }

  add({ key, id, expires, lasting }: OnceKey & { id: string }): void {
    this.#sql.add.run(key, key.slice(0, key.indexOf(" ")), id, expires, Number(lasting));
  }

  /** Removes a batch of expired keys, and returns whether there may be more. */
  sweep(now: number): boolean {
    const rows = this.#sql.expired.all(now);
    for (const row of rows) {
      if (this.#outlivesExpiry(row)) this.#sql.extend.run(now + onceKeptMs, row.key);
      else this.#sql.drop.run(row.key);
    }
    return rows.length === sweepBatchSize;
  }

  #outlivesExpiry({ lasting, id }: Row): boolean {
    return lasting === 1 && this.isStored(id);
  }
}

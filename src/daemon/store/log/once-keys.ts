import { createHash } from "node:crypto";
import { onceKeptMs } from "../../../limits.js";
import type { OnceKey } from "../../replication/environment.js";
import type { Db } from "../database/schema.js";

interface Row {
  key: string;
  account: string;
  id: string;
  expires: number;
  lasting: number;
}

/** Each key is on a page of its own in the worst case, so this bounds what one step adds to the WAL. */
const stepKeys = 1000;

/** The key is hashed, so that its size is fixed and its text does not outlive a deleted message. */
export function onceKeyOf(account: string, ...parts: string[]): string {
  return `${account} ${createHash("sha256").update(JSON.stringify(parts)).digest("base64").slice(0, 27)}`;
}

/** Remembers which message each once-key was first used for. */
export class OnceKeys {
  #counts = new Map<string, number>();
  #total = 0;
  #nextExpiry = Number.POSITIVE_INFINITY;
  /** The key after which `evict` goes on. */
  #evictAfter: Pick<Row, "expires" | "key"> = { expires: -1, key: "" };
  readonly #sql;

  constructor(
    db: Db,
    private readonly isStored: (id: string) => boolean,
  ) {
    this.#sql = {
      find: db.prepare<[string], Row>("SELECT * FROM once_keys WHERE key = ?"),
      add: db.prepare("INSERT INTO once_keys VALUES (?, ?, ?, ?, ?) ON CONFLICT DO NOTHING"),
      renew: db.prepare("UPDATE once_keys SET id = ?, expires = ?, lasting = ? WHERE key = ?"),
      counts: db.prepare<[], [string, number]>("SELECT account, keys FROM once_counts WHERE keys > 0").raw(),
      nextExpiry: db.prepare<[], number | null>("SELECT min(expires) FROM once_keys").pluck(),
      expired: db.prepare<[number], Row>(`SELECT * FROM once_keys WHERE expires <= ? LIMIT ${stepKeys}`),
      byExpiry: db.prepare<object, Row>(
        `SELECT * FROM once_keys WHERE (expires, key) > (@expires, @key) ORDER BY expires, key LIMIT ${stepKeys}`,
      ),
      extend: db.prepare("UPDATE once_keys SET expires = ? WHERE key = ?"),
      drop: db.prepare("DELETE FROM once_keys WHERE key = ?"),
    };
    this.load();
  }

  /** How many keys each account has. */
  get counts(): ReadonlyMap<string, number> {
    return this.#counts;
  }

  get total(): number {
    return this.#total;
  }

  /** The wall-clock time at which `sweep` next has something to do. */
  get nextExpiry(): number {
    return this.#nextExpiry;
  }

  load(): void {
    this.#counts = new Map(this.#sql.counts.all());
    this.#total = [...this.#counts.values()].reduce((sum, count) => sum + count, 0);
    this.#readNextExpiry();
  }

  find(key: string, now: number): string | null {
    const row = this.#sql.find.get(key);
    return row && (row.expires > now || this.#outlivesExpiry(row)) ? row.id : null;
  }

  countOf(account: string): number {
    return this.#counts.get(account) ?? 0;
  }

  add({ key, id, expires, lasting }: OnceKey & { id: string }): void {
    const account = key.slice(0, key.indexOf(" "));
    if (this.#sql.add.run(key, account, id, expires, Number(lasting)).changes > 0) this.#count(account, 1);
    else this.#sql.renew.run(id, expires, Number(lasting), key);
    this.#nextExpiry = Math.min(this.#nextExpiry, expires);
  }

  /** Removes a batch of expired keys. */
  sweep(now: number): void {
    for (const row of this.#sql.expired.all(now)) {
      if (this.#outlivesExpiry(row)) this.#sql.extend.run(now + onceKeptMs, row.key);
      else this.#drop(row);
    }
    this.#readNextExpiry();
  }

  /**
   * Looks at the next batch of keys in order of expiry, and removes those of this account whose messages are no longer
   * stored. It starts again from the first key when it has seen them all, or when `restart` is true.
   */
  evict(account: string, restart: boolean): void {
    const first = { expires: -1, key: "" };
    const rows = this.#sql.byExpiry.all(restart ? first : this.#evictAfter);
    for (const row of rows) if (row.account === account && !this.isStored(row.id)) this.#drop(row);
    this.#evictAfter = rows[stepKeys - 1] ?? first;
  }

  #drop({ key, account }: Row): void {
    this.#sql.drop.run(key);
    this.#count(account, -1);
  }

  #count(account: string, change: number): void {
    const count = this.countOf(account) + change;
    if (count > 0) this.#counts.set(account, count);
    else this.#counts.delete(account);
    this.#total += change;
  }

  #readNextExpiry(): void {
    this.#nextExpiry = this.#sql.nextExpiry.get() ?? Number.POSITIVE_INFINITY;
  }

  #outlivesExpiry({ lasting, id }: Row): boolean {
    return lasting === 1 && this.isStored(id);
  }
}

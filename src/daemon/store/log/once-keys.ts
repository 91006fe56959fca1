import { hash } from "node:crypto";
import type { Statement } from "better-sqlite3";
import { onceKeptMs } from "../../../limits.js";
import type { KeyUse, UsedKey } from "../../replication/environment.js";
import type { Db } from "../database/schema.js";
import { KeyIndex } from "./key-index.js";

interface Row extends KeyUse {
  row: number;
  key: string;
  account: string;
  expires: number;
  lasting: number;
}

/** Each key is on a page of its own in the worst case, so this bounds what one step adds to the WAL. */
const stepKeys = 1000;
const rowsPerInsert = 64;
/** A producer's expiry moves in steps of this length, so that most of its sends leave the index of expiries alone. */
const expiryStepMs = 10_000;

/** The key is hashed, so that its size is fixed and its text does not outlive a deleted message. */
export function onceKeyOf(account: string, ...parts: string[]): string {
  return `${account} ${hash("sha256", JSON.stringify(parts), "base64").slice(0, 27)}`;
}

/** No hash has a colon, so this is never a once-key. */
export function producerKeyOf(account: string, epoch: string, producer: string): string {
  return `${account} ${epoch}:${producer}`;
}

const accountIn = (key: string) => key.slice(0, key.indexOf(" "));

function sharesFields(one: UsedKey, other: UsedKey): boolean {
  const isAlike = one.expires === other.expires && one.lasting === other.lasting && other.number === 0;
  return isAlike && accountIn(one.key) === accountIn(other.key);
}

/** Remembers which message each once-key was first used for, and each producer's last send. New keys are appended. */
export class OnceKeys {
  readonly #index = new KeyIndex();
  readonly #counts = new Map<string, number>();
  #total = 0;
  #nextExpiry = Number.POSITIVE_INFINITY;
  /** The key after which `evict` goes on. */
  #evictAfter: Pick<Row, "expires" | "row"> = { expires: -1, row: 0 };
  /** The rows that the open transaction has added and removed, so that a rollback need not read the whole table. */
  #changes: { key: string; row: number; added: boolean }[] = [];
  /** The row that was read last. A producer that sends again and again then costs no query. */
  #last: Row | undefined;
  readonly #inserts: Statement[] = [];
  readonly #sql;

  constructor(
    private readonly db: Db,
    private readonly isStored: (id: string) => boolean,
  ) {
    this.#sql = {
      at: db.prepare<[number], Row>("SELECT * FROM once_keys WHERE row = ?"),
      reuse: db.prepare("UPDATE once_keys SET id = ?, lasting = ?, messages = ?, number = ? WHERE row = ?"),
      nextExpiry: db.prepare<[], number | null>("SELECT min(expires) FROM once_keys").pluck(),
      expired: db.prepare<[number], Row>(`SELECT * FROM once_keys WHERE expires <= ? LIMIT ${stepKeys}`),
      byExpiry: db.prepare<object, Row>(
        `SELECT * FROM once_keys WHERE (expires, row) > (@expires, @row) ORDER BY expires, row LIMIT ${stepKeys}`,
      ),
      setExpiry: db.prepare("UPDATE once_keys SET expires = ? WHERE row = ?"),
      drop: db.prepare("DELETE FROM once_keys WHERE row = ?"),
    };
    const all = db.prepare<[], [string, number]>("SELECT key, row FROM once_keys").raw();
    for (const [key, row] of all.iterate()) this.#track(key, row, true);
    this.#readNextExpiry();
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

  onCommitted(): void {
    if (this.#changes.length > 0) this.#changes = [];
  }

  onRolledBack(): void {
    this.#last = undefined;
    for (const { key, row, added } of this.#changes.splice(0).reverse()) this.#track(key, row, !added);
    this.#readNextExpiry();
  }

  find(key: string, now: number): KeyUse | null {
    const row = this.#rowOf(key);
    return row && (row.expires > now || this.#outlivesExpiry(row)) ? row : null;
  }

  countOf(account: string): number {
    return this.#counts.get(account) ?? 0;
  }

  add(keys: readonly UsedKey[]): void {
    let fresh: UsedKey[] = [];
    for (const used of keys) {
      const [first] = fresh;
      // A producer may send twice in one commit, so its row has to be there before the next key is looked up.
      if (first && (first.number > 0 || fresh.length === rowsPerInsert || !sharesFields(first, used))) {
        this.#append(fresh);
        fresh = [];
      }
      const row = this.#rowOf(used.key);
      if (row) this.#reuse(row, used);
      else fresh.push(used);
      this.#nextExpiry = Math.min(this.#nextExpiry, used.expires);
    }
    this.#append(fresh);
  }

  /** Removes a batch of expired keys. */
  sweep(now: number): void {
    this.#last = undefined;
    for (const row of this.#sql.expired.all(now)) {
      if (this.#outlivesExpiry(row)) this.#sql.setExpiry.run(now + onceKeptMs, row.row);
      else this.#drop(row);
    }
    this.#readNextExpiry();
  }

  /**
   * Looks at the next batch of keys in order of expiry, and removes those of this account whose messages are no longer
   * stored. It starts again from the first key when it has seen them all, or when `restart` is true.
   */
  evict(account: string, restart: boolean): void {
    const first = { expires: -1, row: 0 };
    const rows = this.#sql.byExpiry.all(restart ? first : this.#evictAfter);
    for (const row of rows) if (row.account === account && !this.isStored(row.id)) this.#drop(row);
    this.#evictAfter = rows[stepKeys - 1] ?? first;
  }

  /** The repair of an older store may copy a key twice. The copy that lasts longer is then the one in use. */
  #rowOf(key: string): Row | undefined {
    if (this.#last?.key === key) return this.#last;
    let found: Row | undefined;
    for (const candidate of this.#index.candidates(key)) {
      const row = this.#sql.at.get(candidate);
      if (row?.key === key && (!found || row.expires > found.expires)) found = row;
    }
    this.#last = found ?? this.#last;
    return found;
  }

  /** The keys must share all their fields but `key` and `id`. Binding those only once halves the cost of each. */
  #append(keys: readonly UsedKey[]): void {
    const [first] = keys;
    if (!first) return;
    const { key, expires, lasting, messages, number } = first;
    const shared = [accountIn(key), expires, Number(lasting), messages, number];
    const own: string[] = [];
    for (const { key, id } of keys) own.push(key, id);
    const lastRow = Number(this.#insertOf(keys.length).run(shared, own).lastInsertRowid);
    for (const [at, { key }] of keys.entries()) this.#change(key, lastRow - keys.length + 1 + at, true);
  }

  #insertOf(rows: number): Statement {
    this.#inserts[rows] ??= this.db.prepare(
      `INSERT OR FAIL INTO once_keys (account, expires, lasting, messages, number, key, id)
        SELECT ?, ?, ?, ?, ?, column1, column2 FROM (VALUES ${Array(rows).fill("(?, ?)")})`,
    );
    return this.#inserts[rows];
  }

  #reuse(row: Row, { id, lasting, messages, number, expires: wanted }: UsedKey): void {
    const expires = number > 0 ? Math.ceil(wanted / expiryStepMs) * expiryStepMs : wanted;
    this.#sql.reuse.run(id, Number(lasting), messages, number, row.row);
    if (expires !== row.expires) this.#sql.setExpiry.run(expires, row.row);
    this.#last = { ...row, id, messages, number, expires, lasting: Number(lasting) };
  }

  #drop({ key, row }: Row): void {
    this.#last = undefined;
    this.#sql.drop.run(row);
    this.#change(key, row, false);
  }

  #change(key: string, row: number, added: boolean): void {
    this.#changes.push({ key, row, added });
    this.#track(key, row, added);
  }

  #track(key: string, row: number, added: boolean): void {
    if (added) this.#index.add(key, row);
    else this.#index.remove(key, row);
    const [account, change] = [accountIn(key), added ? 1 : -1];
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

import { fileCost } from "../../../protocol/model/file-cost.js";
import type { FileInfo } from "../../../protocol/model/message.js";
import type { Db } from "../database/schema.js";

interface Row {
  sha256: string;
  size: number;
  owner: string | null;
}

/** Records which stored entries name which files. */
export class Attachments {
  readonly #released = new Set<string>();
  /** The totals of the owners that `bytesOf` has been asked about, kept up to date from then on. */
  readonly #bytesByOwner = new Map<string, number>();
  readonly #sql;

  constructor(db: Db) {
    const removal = (where: string) =>
      db.prepare<[number], Row>(`DELETE FROM attachments WHERE ${where} RETURNING sha256, size, owner`);
    const exists = (where: string) =>
      db.prepare<(string | number)[]>(`SELECT 1 FROM attachments WHERE ${where} LIMIT 1`);
    this.#sql = {
      add: db.prepare("INSERT INTO attachments VALUES (?, ?, ?, ?)"),
      remove: removal("pos = ?"),
      prune: removal("pos <= ?"),
      named: exists("sha256 = ?"),
      owned: exists("sha256 = ? AND +owner IS NOT NULL"),
      ownedBy: exists("owner = ? AND sha256 = ? AND size = ?"),
      sizes: db
        .prepare<[string], number>("SELECT size FROM attachments WHERE owner = ? GROUP BY sha256, size")
        .pluck(),
    };
  }

  /** `owner` is the sender if the file was sent from this node, and null otherwise. */
  add(position: number, { sha256, size }: FileInfo, owner: string | null): void {
    this.#chargeUnlessOwned({ sha256, size, owner }, fileCost(size));
    this.#sql.add.run(position, sha256, size, owner);
  }

  remove(position: number): void {
    this.#onRemoved(this.#sql.remove.all(position));
  }

  prune(through: number): void {
    this.#onRemoved(this.#sql.prune.all(through));
  }

  /** Called after a rollback. */
  reload(): void {
    this.#bytesByOwner.clear();
  }

  /** Returns the files whose entries were erased or pruned since the last call. */
  takeReleased(): string[] {
    if (this.#released.size === 0) return [];
    const released = [...this.#released];
    this.#released.clear();
    return released;
  }

  isNamed(sha256: string): boolean {
    return this.#sql.named.get(sha256) !== undefined;
  }

  /** Whether the file was sent from this node, which may then have the only copy. */
  isOwned(sha256: string): boolean {
    return this.#sql.owned.get(sha256) !== undefined;
  }

  /** The total cost of the files that a user has sent from this node. A file that was sent twice counts once. */
  bytesOf(owner: string): number {
    const bytes =
      this.#bytesByOwner.get(owner) ??
      this.#sql.sizes.all(owner).reduce((sum, size) => sum + fileCost(size), 0);
    this.#bytesByOwner.set(owner, bytes);
    return bytes;
  }

  #onRemoved(rows: Row[]): void {
    for (const row of new Map(rows.map((each) => [JSON.stringify(each), each])).values()) {
      this.#released.add(row.sha256);
      this.#chargeUnlessOwned(row, -fileCost(row.size));
    }
  }

  /** Changes the owner's total, unless one of their stored entries names the file. */
  #chargeUnlessOwned({ sha256, size, owner }: Row, bytes: number): void {
    if (owner === null) return;
    const total = this.#bytesByOwner.get(owner);
    if (total === undefined || this.#sql.ownedBy.get(owner, sha256, size)) return;
    this.#bytesByOwner.set(owner, total + bytes);
  }
}

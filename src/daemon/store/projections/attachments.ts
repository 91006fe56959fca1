import type { FileInfo } from "../../../protocol/model/message.js";
import type { Db } from "../database/schema.js";

/** Records which stored entries name which files. */
export class Attachments {
  readonly #released = new Set<string>();
  readonly #sql;

  constructor(db: Db) {
    const hashes = (sql: string) => db.prepare<[number], string>(`${sql} RETURNING sha256`).pluck();
    const exists = (where: string) =>
      db.prepare<[string]>(`SELECT 1 FROM attachments WHERE ${where} LIMIT 1`);
    this.#sql = {
      add: db.prepare("INSERT INTO attachments VALUES (?, ?, ?, ?)"),
      remove: hashes("DELETE FROM attachments WHERE pos = ?"),
      prune: hashes("DELETE FROM attachments WHERE pos <= ?"),
      named: exists("sha256 = ?"),
      owned: exists("sha256 = ? AND +owner IS NOT NULL"),
      bytes: db
        .prepare<[string], number>(
          "SELECT total(size) FROM (SELECT DISTINCT sha256, size FROM attachments WHERE owner = ?)",
        )
        .pluck(),
    };
  }

  /** `owner` is the sender if the file was sent from this node, and null otherwise. */
  add(position: number, { sha256, size }: FileInfo, owner: string | null): void {
    this.#sql.add.run(position, sha256, size, owner);
  }

  remove(position: number): void {
    for (const sha256 of this.#sql.remove.all(position)) this.#released.add(sha256);
  }

  prune(through: number): void {
    for (const sha256 of this.#sql.prune.all(through)) this.#released.add(sha256);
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

  bytesOf(owner: string): number {
    return this.#sql.bytes.get(owner) ?? 0;
  }
}

import type { Hole } from "../../replication/environment.js";
import type { Db } from "../database/schema.js";

/** The ranges of entries that a repair or a damaged peer could not read, and that have been neither refilled nor given up. */
export class Holes {
  /** This is false in a store that damage has never touched, and then no commit has to look at the table. */
  #any = false;
  readonly #sql;

  constructor(db: Db) {
    this.#sql = {
      any: db.prepare("SELECT 1 FROM holes LIMIT 1"),
      of: db.prepare<[string], Hole>("SELECT first, last FROM holes WHERE log = ? ORDER BY first"),
      nearest: db.prepare<[string, number], Hole>(
        "SELECT first, last FROM holes WHERE log = ? AND first <= ? ORDER BY first DESC LIMIT 1",
      ),
      add: db.prepare("INSERT INTO holes (log, first, last) VALUES (?, ?, ?)"),
      remove: db.prepare("DELETE FROM holes WHERE log = ? AND first = ?"),
      removeAll: db.prepare("DELETE FROM holes WHERE log = ?"),
      missing: db.prepare<[], number>("SELECT coalesce(sum(last - first + 1), 0) FROM holes").pluck(),
    };
    this.load();
  }

  /** How many entries the holes stand for. */
  get missing(): number {
    return this.#any ? (this.#sql.missing.get() ?? 0) : 0;
  }

  load(): void {
    this.#any = this.#sql.any.get() !== undefined;
  }

  of(log: string): Hole[] {
    return this.#any ? this.#sql.of.all(log) : [];
  }

  includes(log: string, seq: number): boolean {
    return this.#around(log, seq) !== null;
  }

  open(log: string, seq: number, count: number): void {
    this.#sql.add.run(log, seq, seq + count - 1);
    this.#any = true;
  }

  closeAll(log: string): void {
    if (this.#any && this.#sql.removeAll.run(log).changes > 0) this.load();
  }

  /** Takes `count` entries that start at `seq` out of their hole, if they are in one. */
  close(log: string, seq: number, count: number): void {
    const hole = this.#around(log, seq);
    if (!hole) return;
    this.#sql.remove.run(log, hole.first);
    if (hole.first < seq) this.#sql.add.run(log, hole.first, seq - 1);
    if (seq + count <= hole.last) this.#sql.add.run(log, seq + count, hole.last);
    this.load();
  }

  #around(log: string, seq: number): Hole | null {
    const hole = this.#any ? this.#sql.nearest.get(log, seq) : undefined;
    return hole && seq <= hole.last ? hole : null;
  }
}

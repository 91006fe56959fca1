import { type Entry, Kind } from "../../../protocol/model/entry.js";
import { parseMessageId } from "../../../protocol/model/ids.js";
import type { Db } from "../database/schema.js";
import { erasedExtra } from "../log/extra.js";
import type { Attachments } from "./attachments.js";
import { type Counted, countedColumns, type UsageCounters } from "./usage-counters.js";

/** Applies edits and deletes to their originals, in whichever order they come. Delete wins. */
export class Revisions {
  /** Originals that are still to come, and whether they are deleted already. */
  #early = new Map<string, number>();
  readonly #sql;

  constructor(
    db: Db,
    private readonly tally: UsageCounters,
    private readonly attachments: Attachments,
  ) {
    const counted = `SELECT ${countedColumns} FROM entries`;
    this.#sql = {
      early: db.prepare<[], [string, number]>("SELECT id, deleted FROM early").raw(),
      expect: db.prepare("REPLACE INTO early VALUES (?, ?)"),
      arrived: db.prepare("DELETE FROM early WHERE id = ?"),
      original: db.prepare<[string, number], Counted>(`${counted} WHERE log = ? AND seq = ? AND kind = 0`),
      edits: db.prepare<[string], Counted>(`${counted} WHERE ref = ? AND kind = ${Kind.edit} AND NOT erased`),
      deleted: db.prepare<[string]>(`SELECT 1 FROM entries WHERE ref = ? AND kind = ${Kind.delete}`),
      erase: db.prepare("UPDATE entries SET erased = 1, text = '', extra = ? WHERE pos = ?"),
      // Not a column of the original: a row that grows splits its page, and SQLite leaves copies of text behind.
      revise: db.prepare(
        `REPLACE INTO revisions SELECT @position, pos FROM entries
          WHERE ref = @id AND kind = ${Kind.edit} ORDER BY stamp DESC, log DESC LIMIT 1`,
      ),
      prune: db.prepare("DELETE FROM revisions WHERE original <= ?"),
    };
    this.load();
  }

  load(): void {
    this.#early = new Map(this.#sql.early.all());
  }

  /** While false, an original needs no look. */
  get expecting(): boolean {
    return this.#early.size > 0;
  }

  /** Erases the entry in place if its delete came first, so that its text is neither stored nor passed on. */
  before(id: string, entry: Entry): void {
    const subject = entry.kind === Kind.message ? id : entry.kind === Kind.edit ? entry.ref : null;
    if (subject === null) return;
    const deleted =
      this.#early.get(subject) === 1 ||
      (subject !== id &&
        (this.#sql.deleted.get(subject) !== undefined || this.#original(subject)?.erased === 1));
    if (deleted) Object.assign(entry, { erased: true, text: "", extra: erasedExtra(entry.extra) });
  }

  after(id: string, { kind, ref }: Entry, position: number): void {
    if (kind === Kind.message && this.#early.has(id)) {
      this.#sql.revise.run({ id, position });
      this.#forget(id);
    }
    if (ref === null || (kind !== Kind.edit && kind !== Kind.delete)) return;
    const original = this.#original(ref);
    if (!original) {
      const deleted = kind === Kind.delete ? 1 : (this.#early.get(ref) ?? 0);
      this.#sql.expect.run(ref, deleted);
      this.#early.set(ref, deleted);
    } else if (kind === Kind.edit) this.#sql.revise.run({ id: ref, position: original.pos });
    if (kind !== Kind.delete) return;
    if (original && !original.erased) this.#erase(original);
    for (const edit of this.#sql.edits.all(ref)) this.#erase(edit);
  }

  prune(through: number): void {
    this.#sql.prune.run(through);
  }

  /** Stops waiting for originals that were pruned or skipped. */
  sweep(headOf: (log: string) => number): void {
    for (const id of this.#early.keys()) {
      const parsed = parseMessageId(id);
      if (!parsed || parsed.seq <= headOf(parsed.log)) this.#forget(id);
    }
  }

  #forget(id: string): void {
    this.#sql.arrived.run(id);
    this.#early.delete(id);
  }

  #original(id: string): Counted | undefined {
    const parsed = parseMessageId(id);
    return parsed ? this.#sql.original.get(parsed.log, parsed.seq) : undefined;
  }

  #erase(row: Counted): void {
    this.#sql.erase.run(erasedExtra(row.extra), row.pos);
    this.attachments.drop(row.pos);
    this.tally.erase(row);
  }
}

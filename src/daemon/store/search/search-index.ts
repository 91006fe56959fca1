import { rmSync } from "node:fs";
import { originalKind } from "../../../protocol/model/entry.js";
import { parseMessageId } from "../../../protocol/model/ids.js";
import { createPrivately, type Db } from "../database/schema.js";
import { Cursors } from "../log/cursors.js";
import { shownText, withRevision } from "./words.js";

const batchSize = 32_768;

/**
 * The full-text index, in a database of its own so that writing it never holds up a commit.
 * It can always be rebuilt from the store.
 */
export class SearchIndex {
  readonly #cursors: Cursors;
  readonly #sql;

  constructor(
    private readonly db: Db,
    path: string,
  ) {
    createPrivately(path);
    db.prepare("ATTACH ? AS search").run(path);
    db.exec(`
      PRAGMA search.journal_mode = TRUNCATE; PRAGMA search.synchronous = NORMAL; PRAGMA search.secure_delete = ON;
      CREATE VIRTUAL TABLE IF NOT EXISTS search.words USING fts5(text, content = '', contentless_delete = 1, detail = none);
      CREATE TABLE IF NOT EXISTS search.progress (id INTEGER PRIMARY KEY, cursor TEXT NOT NULL)`);
    this.#cursors = new Cursors(db);
    this.#sql = {
      progress: db.prepare<[], string>("SELECT cursor FROM progress").pluck(),
      saveProgress: db.prepare("REPLACE INTO progress VALUES (1, ?)"),
      oldest: db.prepare<[], number | null>("SELECT min(pos) FROM entries").pluck(),
      add: db.prepare(
        `INSERT INTO words (rowid, text) SELECT e.pos, ${shownText} FROM entries e NOT INDEXED ${withRevision}
          WHERE e.pos > ? AND e.pos <= ? AND e.kind = ${originalKind} AND NOT e.erased`,
      ),
      revised: db
        .prepare<[number, number], string>(
          "SELECT DISTINCT ref FROM entries NOT INDEXED WHERE pos > ? AND pos <= ? AND ref IS NOT NULL",
        )
        .pluck(),
      find: db.prepare<object, number>("SELECT pos FROM entries WHERE log = @log AND seq = @seq").pluck(),
      drop: db.prepare("DELETE FROM words WHERE rowid > ? AND rowid <= ?"),
    };
  }

  static remove(path: string): void {
    for (const file of [path, `${path}-journal`]) rmSync(file, { force: true });
  }

  /** Indexes one more batch of the entries up to `target`, and returns the position that the index has reached. */
  advance(target: number): number {
    return this.db.transaction(() => {
      const indexed = this.#indexed();
      const prunedThrough = (this.#sql.oldest.get() ?? target + 1) - 1;
      if (prunedThrough > 0) this.#sql.drop.run(0, prunedThrough);
      if (indexed >= target) return indexed;
      const after = Math.max(indexed, prunedThrough);
      const through = Math.max(after, Math.min(target, after + batchSize));
      for (const ref of this.#sql.revised.all(after, through)) {
        const id = parseMessageId(ref);
        const position = id && this.#sql.find.get(id);
        if (!position || position > after) continue;
        this.#sql.drop.run(position - 1, position);
        this.#sql.add.run(position - 1, position);
      }
      this.#sql.add.run(after, through);
      this.#sql.saveProgress.run(this.#cursors.at(through));
      return through;
    })();
  }

  /** Merges the whole index, because the words of a removed row stay in the file until then. */
  scrub(): void {
    this.db.exec("INSERT INTO words (words) VALUES ('optimize')");
  }

  #indexed(): number {
    this.#cursors.load();
    const cursor = this.#sql.progress.get();
    if (cursor === undefined) {
      // Merging more segments at a time rewrites each word less often.
      this.db.exec("INSERT INTO words (words, rank) VALUES ('automerge', 12)");
      return 0;
    }
    const located = this.#cursors.locate(cursor, Number.MAX_SAFE_INTEGER - 1);
    if (located && !located.lost && located.position <= this.#lastPosition()) return located.position;
    // The store was restored or lost its last writes, so the indexed positions now belong to other entries.
    this.db.exec("INSERT INTO words (words) VALUES ('delete-all'); DELETE FROM progress");
    return 0;
  }

  #lastPosition(): number {
    const sql = `SELECT max(coalesce((SELECT max(pos) FROM entries), 0),
      coalesce((SELECT value FROM facts WHERE name = 'position'), 0))`;
    return this.db.prepare<[], number>(sql).pluck().get() ?? 0;
  }
}

import { originalKind } from "../../protocol/model/entry.js";
import type { Db } from "./database/schema.js";
import { isChecked } from "./log/extra.js";
import { editKind } from "./search/message-reader.js";

/** The audiences whose `checked` is null were made by a release that took `@%GROUP` for a person. */
const unsorted = "SELECT id FROM threads WHERE checked IS NULL AND target GLOB '@%*'";

/** An audience's counts cover only these entries. The rest are counted at each start. */
const counted = "pos <= (SELECT value FROM facts WHERE name = 'position')";

/**
 * An earlier release keeps a sender's checked and unchecked entries for a group in one audience, and applies any edit.
 * This gives the unchecked ones an audience of their own, and undoes their edits of checked messages. It is not part
 * of a migration, because a repair copies an old store's rows straight into the newest format.
 */
export function separateGroupAudiences(db: Db): void {
  if (!db.prepare(unsorted).get()) return;
  db.transaction(() => {
    db.exec(`
      CREATE TEMP TABLE sorted AS SELECT pos, thread, ${isChecked} AS checked FROM entries WHERE thread IN (${unsorted});
      CREATE INDEX temp.sorted_by_thread ON sorted (thread, checked);
      UPDATE threads SET checked = EXISTS (SELECT 1 FROM sorted WHERE thread = id AND sorted.checked = 1)
        WHERE id IN (${unsorted})`);
    const mixed = db.prepare<[], number>(
      "SELECT thread FROM sorted GROUP BY thread HAVING min(checked) < max(checked)",
    );
    for (const audience of mixed.pluck().all()) moveUnchecked(db, audience);
    undoUncheckedEdits(db);
    db.exec("DROP TABLE sorted");
  })();
}

function moveUnchecked(db: Db, from: number): void {
  const copy = db.prepare(
    `INSERT INTO threads (target, sender, creator, pruned, pruned_at, checked)
      SELECT target, sender, creator, pruned, pruned_at, 0 FROM threads WHERE id = ?`,
  );
  const ids = { from, to: copy.run(from).lastInsertRowid };
  const moved = "FROM sorted WHERE thread = @from AND sorted.checked = 0";
  db.prepare(`UPDATE entries SET thread = @to WHERE pos IN (SELECT pos ${moved})`).run(ids);
  // SQLite takes `time` from the row that has the highest position.
  db.prepare(
    `UPDATE threads SET
      entries = entries + iif(id = @to, 1, -1) * (SELECT count(*) ${moved} AND ${counted}),
      (messages, newest, last_time) = (
        SELECT count(*) FILTER (WHERE NOT erased), coalesce(max(pos), 0), time FROM entries
        WHERE thread = threads.id AND kind = ${originalKind} AND ${counted})
    WHERE id IN (@from, @to)`,
  ).run(ids);
}

function undoUncheckedEdits(db: Db): void {
  const edited = db.prepare<[], [original: number, ref: string]>(
    `SELECT original, ref FROM sorted JOIN revisions ON original = sorted.pos JOIN entries ON entries.pos = edit
      WHERE sorted.checked AND NOT ${isChecked}`,
  );
  const forget = db.prepare("DELETE FROM revisions WHERE original = ?");
  const showChecked = db.prepare(
    `INSERT INTO revisions SELECT ?, pos FROM entries
      WHERE ref = ? AND kind = ${editKind} AND NOT erased AND ${isChecked} ORDER BY stamp DESC, log DESC LIMIT 1`,
  );
  for (const [original, ref] of edited.raw().all()) {
    forget.run(original);
    showChecked.run(original, ref);
  }
}

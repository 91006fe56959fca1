import { originalKind } from "../../../protocol/model/entry.js";
import { formatMessageId } from "../../../protocol/model/ids.js";
import type { Db } from "../database/schema.js";
import { parseExtra } from "../log/extra.js";
import type { Tables } from "../tables.js";

/** Makes the counters count every entry when the store is next opened. */
export function resetCounters(db: Db, lastPosition: number): void {
  db.exec("UPDATE threads SET entries = 0, messages = 0; DELETE FROM facts WHERE name = 'position'");
  // Without this fact, the originals that were kept for their revisions are recognised by their empty text.
  db.prepare(
    `INSERT OR IGNORE INTO facts SELECT 'pruned', coalesce(
      (SELECT pos - 1 FROM entries WHERE kind <> ${originalKind} OR erased OR text <> '' OR extra LIKE '%"file"%' LIMIT 1), ?)`,
  ).run(lastPosition);
}

/** Derives the files, the projections and the totals from the entries again, as if each had just arrived. */
export function rebuildProjections(tables: Tables, node: string, lastPosition: number): void {
  const { db, transactions, entries, attachments, projector, counters } = tables;
  const positions = db
    .prepare<[], number>("SELECT pos FROM entries WHERE ref IS NOT NULL OR extra IS NOT NULL ORDER BY pos")
    .pluck()
    .all();
  transactions.run(() => {
    for (const position of positions) {
      // Applying an entry may have turned a later one into a blank.
      const stored = entries.at(position);
      if (!stored) continue;
      const { entry, log, seq } = stored;
      const { file } = parseExtra(entry.extra);
      if (file) attachments.add(position, file, log.origin === node ? entry.user : null);
      projector.afterInsert(formatMessageId(log.id, seq), stored);
    }
    counters.save();
    db.prepare("REPLACE INTO facts VALUES ('position', ?)").run(lastPosition);
  });
}

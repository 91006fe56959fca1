import assert from "node:assert/strict";
import { z } from "zod";
import { ChatError } from "../../../errors.js";
import { escapeControls } from "../../../text/display.js";
import { parseExtra } from "../../store/log/extra.js";
import { checkSameSender, type EntryKind, idOf } from "./entry-kind.js";

const schema = z.object({ ref: z.string(), text: z.string() });

/** A revision of a message. History shows the last one in the shared order in place of the original. */
export const editKind: EntryKind<z.infer<typeof schema>> = {
  code: 1,
  schema,
  erasedWithOriginal: true,

  checkWrite(draft, original) {
    assert(original, "An edit needs its original.");
    checkSameSender(draft, original, "edit");
    // An imported edit was already made elsewhere, so it is accepted and then stored erased.
    if (original.entry.erased && parseExtra(draft.extra).via === undefined) {
      throw new ChatError("not_found", `The message ${idOf(original)} was deleted.`);
    }
    if (draft.to !== original.entry.to) {
      throw new ChatError(
        "invalid",
        `The message ${idOf(original)} was sent to ${escapeControls(original.entry.to)}, so its edit must be sent there too.`,
      );
    }
  },

  mayRead: () => true,

  // This is a table and not a column of the original, because a row that grows splits its page, and SQLite then
  // leaves copies of the text behind. The search queries join it too.
  openProjection({ db, entries }) {
    const update = db.prepare<[number, string]>(
      `REPLACE INTO revisions SELECT ?, pos FROM entries
        WHERE ref = ? AND kind = ${editKind.code} ORDER BY stamp DESC, log DESC LIMIT 1`,
    );
    const newest = db.prepare<[number], number>("SELECT edit FROM revisions WHERE original = ?").pluck();
    const prune = db.prepare<[number]>("DELETE FROM revisions WHERE original <= ?");
    return {
      apply({ ref }, originalPosition) {
        if (originalPosition !== null) update.run(originalPosition, ref);
      },
      onPruned: (through) => prune.run(through),
      revisionOf(original) {
        const position = newest.get(original.position);
        const edit = position === undefined ? null : entries.at(position);
        return edit && !edit.entry.erased ? edit : null;
      },
    };
  },
};

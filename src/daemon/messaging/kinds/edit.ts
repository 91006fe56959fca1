import assert from "node:assert/strict";
import { z } from "zod";
import { ChatError } from "../../../errors.js";
import { isGroupTarget } from "../../../protocol/model/names.js";
import { escapeControls } from "../../../text/display.js";
import { isChecked, parseExtra } from "../../store/log/extra.js";
import { checkSameSender, type EntryKind, idOf } from "./entry-kind.js";

const schema = z.object({ ref: z.string(), text: z.string() });

/** A message keeps its newest revisions within both of these, so that a progress line can be updated for ever. */
const kept = { revisions: 32, bytes: 64 * 1024 };
/** A message from store format 1 may have any number of revisions, and each new one blanks only this many. */
const blankedAtOnce = 64;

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
  openProjection({ db, entries, blank }) {
    // A former member can edit a group's message through release 0.1.0. Such an unchecked edit changes nothing here.
    const revisionsOf = `FROM entries WHERE ref = ? AND kind = ${editKind.code} AND NOT erased AND ${isChecked} = ?`;
    const newestFirst = "ORDER BY stamp DESC, log DESC";
    const recent = db
      .prepare<[string, number], [position: number, bytes: number, extra: string | null]>(
        `SELECT pos, octet_length(text), extra ${revisionsOf} ${newestFirst} LIMIT ${kept.revisions + blankedAtOnce}`,
      )
      .raw();
    const withFile = db
      .prepare<[string, number], number>(
        `SELECT pos ${revisionsOf} AND extra LIKE '%"file"%' ${newestFirst} LIMIT 1`,
      )
      .pluck();
    const update = db.prepare<[number, number]>("REPLACE INTO revisions VALUES (?, ?)");
    const newest = db.prepare<[number], number>("SELECT edit FROM revisions WHERE original = ?").pluck();
    const revised = db
      .prepare<number[], number>(
        "SELECT original FROM revisions WHERE original > ? AND original <= ? AND edit > ?",
      )
      .pluck();
    const prune = db.prepare<number[]>("DELETE FROM revisions WHERE original <= ? AND edit <= ?");
    const unerasedAt = (position: number | undefined) => {
      const edit = position === undefined ? null : entries.at(position);
      return edit && !edit.entry.erased ? edit : null;
    };
    return {
      apply({ ref }, originalPosition, { audience: { to, checked } }) {
        const isShown =
          originalPosition !== null &&
          (!isGroupTarget(to) || entries.at(originalPosition)?.audience.checked === checked);
        let bytes = 0;
        let foundFile = false;
        for (const [index, [position, textBytes, extra]] of recent.all(ref, Number(checked)).entries()) {
          const fileIsShown: boolean = !foundFile && parseExtra(extra).file !== undefined;
          foundFile ||= fileIsShown;
          bytes += textBytes;
          if (index === 0) {
            if (isShown) update.run(originalPosition, position);
          } else if ((index >= kept.revisions || bytes > kept.bytes) && !fileIsShown) blank(position);
        }
      },
      onPruned: (through) => prune.run(through, through),
      revisedOriginals: (after, upTo, prunedThrough) => revised.all(after, upTo, prunedThrough),
      revisionOf: (original) => unerasedAt(newest.get(original.position)),
      fileRevisionOf: (original) =>
        unerasedAt(withFile.get(idOf(original), Number(original.audience.checked))),
    };
  },
};

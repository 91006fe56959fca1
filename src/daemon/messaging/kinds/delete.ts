import assert from "node:assert/strict";
import { z } from "zod";
import { deleteKindCode } from "../../../protocol/model/entry.js";
import { adminDeleteOf } from "../../store/log/extra.js";
import { checkSameSender, type EntryKind } from "./entry-kind.js";

const schema = z.object({ ref: z.string() });

/** Erases a message on every node. It wins over every edit, whichever was made first. */
export const deleteKind: EntryKind<z.infer<typeof schema>> = {
  code: deleteKindCode,
  schema,
  erasedWithOriginal: false,
  // Deleting is how a user gets back under their share.
  exemptFromQuotas: true,

  checkWrite(draft, original) {
    assert(original, "A delete needs its original.");
    checkSameSender(draft, original, "delete");
  },

  mayRead: () => true,

  present(message, entry) {
    message.deleted = true;
    const deletedBy = adminDeleteOf(entry)?.deletedBy;
    if (deletedBy) message.deletedBy = deletedBy;
  },

  openProjection({ db, erase }) {
    const find = db.prepare<[string]>(`SELECT 1 FROM entries WHERE ref = ? AND kind = ${deleteKind.code}`);
    return {
      apply: ({ ref }) => erase(ref),
      hasDeleted: (id) => find.get(id) !== undefined,
    };
  },
};

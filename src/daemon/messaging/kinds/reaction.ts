import assert from "node:assert/strict";
import { z } from "zod";
import { ChatError } from "../../../errors.js";
import { limits } from "../../../limits.js";
import { type Entry, reactionKindCode } from "../../../protocol/model/entry.js";
import type { Entries } from "../../store/log/entries.js";
import { parseBody } from "../../store/projections/kind-table.js";
import { type EntryKind, idOf } from "./entry-kind.js";

// Only the origin checks that this is an emoji, because nodes may know different versions of Unicode.
const fields = z.object({
  emoji: z.string().min(1).max(limits.emojiLength),
  removed: z.literal(true).optional(),
});
const schema = z.object({ ref: z.string(), extra: fields });

export interface Reaction extends z.infer<typeof fields> {
  user: string;
  /** The node that the user reacted on. */
  node: string;
}

function fieldsOf(entry: Entry): z.infer<typeof fields> | undefined {
  return (parseBody(reactionKind, entry).data as z.infer<typeof schema> | undefined)?.extra;
}

/** Returns each user's last word on each emoji, which may be that they took it back. The oldest comes first. */
export function reactionsTo(entries: Pick<Entries, "referringTo">, id: string): Reaction[] {
  const newest = new Map<string, Reaction>();
  for (const { entry, log } of entries.referringTo(id, reactionKindCode, limits.reactionsPerMessage)) {
    const reaction = fieldsOf(entry);
    const key = `${entry.user} ${reaction?.emoji}`;
    if (reaction && !newest.has(key)) newest.set(key, { ...reaction, user: entry.user, node: log.origin });
  }
  return [...newest.values()].reverse();
}

/**
 * One user's emoji on a message, or their taking it back. The store's index of references is all the projection that it
 * needs, so reactions that were stored under an earlier release show as soon as the node is upgraded.
 */
export const reactionKind: EntryKind<z.infer<typeof schema>> = {
  code: reactionKindCode,
  schema,
  erasedWithOriginal: true,
  optIn: "reactions",

  checkWrite(_, original) {
    assert(original, "A reaction needs its message.");
    if (original.entry.erased) throw new ChatError("not_found", `The message ${idOf(original)} was deleted.`);
  },

  mayRead: () => true,

  present(message, entry) {
    const reaction = fieldsOf(entry);
    // Clients take `replaces` for an edit.
    delete message.replaces;
    if (reaction && entry.ref !== null) message.reaction = { id: entry.ref, ...reaction };
  },

  openProjection({ db, entries, blank }) {
    const sameReaction = db
      .prepare<[string, string, string], number>(
        `SELECT pos FROM entries WHERE ref = ? AND kind = ${reactionKindCode} AND NOT erased AND user = ?
          AND iif(json_valid(extra), extra ->> 'emoji', NULL) = ? ORDER BY stamp DESC, log DESC`,
      )
      .pluck();
    return {
      apply({ ref, extra }, _, { entry }) {
        for (const superseded of sameReaction.all(ref, entry.user, extra.emoji).slice(1)) blank(superseded);
      },
      annotate(message) {
        if (message.deleted) return;
        const byEmoji = new Map<string, string[]>();
        for (const { emoji, removed, user, node } of reactionsTo(entries, message.id)) {
          if (removed) continue;
          const users = byEmoji.get(emoji) ?? [];
          users.push(`${user}@${node}`);
          byEmoji.set(emoji, users);
        }
        if (byEmoji.size > 0) message.reactions = Object.fromEntries(byEmoji);
      },
    };
  },
};

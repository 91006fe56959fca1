import { ChatError } from "../../../errors.js";
import type { Entry } from "../../../protocol/model/entry.js";
import { formatMessageId } from "../../../protocol/model/ids.js";
import type { Message } from "../../../protocol/model/message.js";
import type { Reader } from "../../../protocol/model/visibility.js";
import type { Draft } from "../../replication/draft.js";
import type { StoredEntry } from "../../store/log/entries.js";
import { parseExtra } from "../../store/log/extra.js";
import type { StoredKind } from "../../store/projections/kind-table.js";

export type OptIn = "reactions";

/** A kind of entry. `StoredKind` has its number, its schema, its projection, and whether a delete erases it. */
export interface EntryKind<Body = unknown> extends StoredKind<Body> {
  /** If true, a user can write this kind even when they have reached their limits. */
  readonly exemptFromQuotas?: boolean;
  /** The option of `subscribe` that asks for this kind. A subscriber of release 0.1.0 expects only the kinds that have none. */
  readonly optIn?: OptIn;
  /**
   * Throws a ChatError if the draft's user may not write it. `original` is the message that the draft refers to.
   * Only the origin checks this, because peers are trusted.
   */
  checkWrite(draft: Draft, original: StoredEntry | null): void;
  /**
   * Whether a subscription or a look-up by id may give the entry to this reader. It is asked only about readers in
   * the entry's audience, so a kind can narrow the audience but never widen it.
   */
  mayRead(entry: Entry, reader: Reader): boolean;
  /** Adds the kind's own fields to the message that stands for the entry in the API, unless it is erased. */
  present?(message: Message, entry: Entry): void;
}

export function idOf({ log, seq }: StoredEntry): string {
  return formatMessageId(log.id, seq);
}

/** Throws unless the draft comes from the original's sender. A local user is never the sender of an import. */
export function checkSameSender(draft: Draft, original: StoredEntry, verb: string): void {
  const { via } = parseExtra(draft.extra);
  if (draft.user === original.entry.user && via === parseExtra(original.entry.extra).via) return;
  throw new ChatError(
    "forbidden",
    via === undefined
      ? `You can ${verb} only your own messages, and ${idOf(original)} is not yours.`
      : `An import can ${verb} only messages from the same sender.`,
  );
}

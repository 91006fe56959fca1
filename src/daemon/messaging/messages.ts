import { ChatError } from "../../errors.js";
import { type Entry, originalKind, reactionKindCode } from "../../protocol/model/entry.js";
import { formatMessageId, formatOrder, parseMessageId } from "../../protocol/model/ids.js";
import { toLevel } from "../../protocol/model/levels.js";
import { isoTime, type Message } from "../../protocol/model/message.js";
import type { Reader } from "../../protocol/model/visibility.js";
import { quoted } from "../../text/display.js";
import type { Replica } from "../replication/replica.js";
import type { Audience } from "../store/log/audiences.js";
import type { StoredEntry } from "../store/log/entries.js";
import { adminDeleteOf, parseExtra, senderOf } from "../store/log/extra.js";
import type { KindTable } from "../store/projections/kind-table.js";
import type { Store } from "../store/store.js";
import { deleteKind } from "./kinds/delete.js";
import { editKind } from "./kinds/edit.js";
import { type EntryKind, idOf } from "./kinds/entry-kind.js";
import { AudienceFilter } from "./visibility.js";

/** A missing message and a hidden one get the same error, so that a reader cannot tell them apart. */
export function notFound(id: string): ChatError {
  const hint = parseMessageId(id)
    ? "It may not have arrived yet, or it may have been pruned."
    : "Use `history --ids` to see the ids of messages.";
  return new ChatError("not_found", `There is no message ${quoted(id)} on this node. ${hint}`);
}

/** Finds the entries that a reader may see, and turns entries into the messages of the API. */
export class Messages {
  constructor(
    private readonly store: Pick<Store, "entries" | "audiences" | "cursors" | "projections">,
    private readonly replica: Pick<Replica, "flush">,
    private readonly kinds: KindTable<EntryKind>,
  ) {}

  audiencesIn(filter: AudienceFilter): Audience[] {
    return this.store.audiences.all.filter((audience) => filter.includes(audience));
  }

  /** Counts only what the reader may read, because even a count would reveal other people's direct messages. */
  countFor(reader: Reader): number {
    return this.audiencesIn(new AudienceFilter(reader)).reduce((sum, { messages }) => sum + messages, 0);
  }

  isVisible({ audience, entry }: StoredEntry, filter: AudienceFilter): boolean {
    const { sendOnlyToken } = filter.reader;
    if (sendOnlyToken !== undefined && parseExtra(entry.extra).token !== sendOnlyToken) return false;
    return filter.includes(audience) && this.kinds.recognize(entry)?.mayRead(entry, filter.reader) === true;
  }

  /** Returns the entry's kind if subscribers are told of it. An erased entry is news only if it is an original. */
  announcedKindOf(entry: Entry): EntryKind | undefined {
    return entry.erased && entry.kind !== originalKind ? undefined : this.kinds.recognize(entry);
  }

  /** Returns the entry with this id. Throws `not_found` if there is none or the reader may not see it. */
  get(id: string, reader: Reader): StoredEntry {
    this.replica.flush();
    const stored = this.store.entries.find(id);
    if (stored && this.isVisible(stored, new AudienceFilter(reader))) return stored;
    throw notFound(id);
  }

  /** Like `get`, but the id of an edit or a delete stands for the message that it refers to. */
  getOriginal(id: string, reader: Reader): StoredEntry {
    const original = this.store.entries.originalOf(this.get(id, reader));
    if (original && this.isVisible(original, new AudienceFilter(reader))) return original;
    throw notFound(id);
  }

  /**
   * Like `getOriginal`, for editing and deleting. This node may have a message's revisions without the message, if
   * its peers had pruned that. The newest revision then stands in for it, since it has the same sender and target.
   */
  getToRevise(id: string, reader: Reader): StoredEntry {
    const filter = new AudienceFilter(reader);
    const original = this.findToRevise(id, (stored) => this.isVisible(stored, filter));
    if (original) return original;
    throw notFound(id);
  }

  findToRevise(id: string, isVisible: (stored: StoredEntry) => boolean): StoredEntry | null {
    const { entries } = this.store;
    // A stream of edits to a stored message then shares its commits, as a stream of messages does.
    if (!entries.has(id)) this.replica.flush();
    const named = entries.find(id);
    // Whoever gives the id of a reaction does not mean to change or erase the message.
    if (named?.entry.kind === reactionKindCode) return null;
    const originalId = named?.entry.ref ?? id;
    const original = named?.entry.ref === null ? named : entries.find(originalId);
    const revision = original ? null : entries.newestReferringTo(originalId, editKind.code);
    const parsed = parseMessageId(originalId);
    if ([named, original, revision].some((each) => each && !isVisible(each))) return null;
    if (original?.entry.kind === originalKind) return original;
    if (!parsed || !revision) return null;
    const entry = { ...revision.entry, kind: originalKind, ref: null };
    return { ...revision, log: { ...revision.log, id: parsed.log }, seq: parsed.seq, entry };
  }

  /** Returns the id of the entry whose file is shown with this message. That is the newest one that has a file. */
  fileEntryId(id: string, reader: Reader): string {
    const stored = this.get(id, reader);
    for (const candidate of [this.store.projections.fileRevisionOf(stored), stored]) {
      if (candidate && parseExtra(candidate.entry.extra).file) return idOf(candidate);
    }
    throw new ChatError(
      "not_found",
      `The message ${id} ${stored.entry.erased ? "was deleted" : "has no file"}.`,
    );
  }

  /** Returns the entry as it was sent. */
  asSent({ entry, log, seq, position }: Omit<StoredEntry, "audience">): Message {
    const { via, file, title, tags, replyTo, replyToUser } = parseExtra(entry.extra);
    const message: Message = {
      id: formatMessageId(log.id, seq),
      cursor: this.store.cursors.at(position),
      time: isoTime(entry.time),
      from: via === undefined ? senderOf(entry, log) : entry.user,
      to: entry.to,
      text: entry.text,
      level: toLevel(entry.level),
      order: formatOrder(entry.stamp, log.id),
    };
    if (entry.ref !== null) message.replaces = entry.ref;
    if (entry.erased) this.#markErased(message);
    else this.kinds.get(entry.kind)?.present?.(message, entry);
    if (via !== undefined) message.via = via;
    if (file) message.file = file;
    if (title) message.title = title;
    if (tags?.length) message.tags = tags;
    if (replyTo !== undefined) message.replyTo = replyTo;
    if (replyToUser !== undefined) message.replyToUser = replyToUser;
    return message;
  }

  /** Returns an original message as history shows it, with its newest revision and whatever other kinds add. */
  asCurrent(original: StoredEntry): Message {
    const { projections } = this.store;
    const message = this.asSent(original);
    const revision = projections.revisionOf(original)?.entry;
    if (revision) {
      const { file } = parseExtra(projections.fileRevisionOf(original)?.entry.extra ?? null);
      message.text = revision.text;
      message.level = toLevel(revision.level);
      message.edited = isoTime(revision.time);
      if (file) message.file = file;
      const { title, tags } = parseExtra(revision.extra);
      if (title) message.title = title;
      if (tags) message.tags = tags;
    }
    projections.annotate(message, original);
    return message;
  }

  #markErased(message: Message): void {
    message.deleted = true;
    const deletion = this.store.entries.newestReferringTo(message.replaces ?? message.id, deleteKind.code);
    const deletedBy = deletion && adminDeleteOf(deletion.entry)?.deletedBy;
    if (deletedBy) message.deletedBy = deletedBy;
  }
}

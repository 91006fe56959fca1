import type { Params, Result } from "../../protocol/api/methods.js";
import type { Message } from "../../protocol/model/message.js";
import type { Reader } from "../../protocol/model/visibility.js";
import type { Preferences } from "../preferences/preferences.js";
import type { Replica } from "../replication/replica.js";
import type { StoredEntry } from "../store/log/entries.js";
import { isUnreadMention, type ReadState } from "../store/search/read-state.js";
import type { Store } from "../store/store.js";
import type { History } from "./history.js";
import { idOf } from "./kinds/entry-kind.js";
import type { Messages } from "./messages.js";
import type { ReadProgress } from "./read-progress.js";
import { AudienceFilter } from "./visibility.js";

interface MentionServices {
  messages: Pick<Messages, "audiencesIn" | "getOriginal" | "isVisible">;
  history: Pick<History, "page">;
  preferences: Pick<Preferences, "interestsOf" | "seenMentions">;
  progress: ReadProgress;
  store: Pick<Store, "entries" | "readMarkers">;
  replica: Pick<Replica, "flush">;
}

/** Finds a user's mentions with the search index, so a new highlight word also finds the messages that came before it. */
export class Mentions {
  constructor(private readonly services: MentionServices) {}

  async page(reader: Reader, { unread, ...paging }: Params<"mentions">): Promise<Result<"mentions">> {
    const { history, preferences } = this.services;
    const read = this.#readStateOf(reader);
    const mentions = { interests: preferences.interestsOf(reader), unread: unread ? read : undefined };
    const page = await history.page(reader, paging, { mentions });
    return { ...page, messages: page.messages.map((message) => this.#withUnread(message, read)) };
  }

  markRead(reader: Reader, ids: readonly string[]): Promise<void> {
    const { messages, preferences } = this.services;
    const originals = ids.map((id) => idOf(messages.getOriginal(id, reader)));
    return preferences.seenMentions.add(reader.user, originals);
  }

  /** It takes any messages, and not only mentions. */
  unreadAmong(reader: Reader, ids: readonly string[]): string[] {
    const { messages, store } = this.services;
    const [read, filter] = [this.#readStateOf(reader), new AudienceFilter(reader)];
    return ids.filter((id) => {
      const stored = store.entries.find(id);
      return stored && !stored.entry.erased && messages.isVisible(stored, filter) && isUnread(stored, read);
    });
  }

  #readStateOf(reader: Reader): ReadState {
    const { messages, progress, store, replica } = this.services;
    replica.flush();
    const audiences = messages.audiencesIn(new AudienceFilter(reader));
    const { starts, marks, seen } = progress.of(reader, audiences, store.readMarkers.of(reader.user));
    return { starts, marks, seen };
  }

  #withUnread(message: Message, read: ReadState): Message {
    const stored = this.services.store.entries.find(message.id);
    return stored && isUnread(stored, read) ? { ...message, unread: true } : message;
  }
}

function isUnread(stored: StoredEntry, read: ReadState): boolean {
  const { audience, position, log, entry } = stored;
  return isUnreadMention(read, {
    id: idOf(stored),
    audience: audience.id,
    position,
    log: log.id,
    stamp: entry.stamp,
  });
}

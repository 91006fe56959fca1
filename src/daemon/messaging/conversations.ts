import type { Params, Result } from "../../protocol/api/methods.js";
import type { Conversation } from "../../protocol/api/results.js";
import { isNoteToSelf } from "../../protocol/model/attention.js";
import { isoTime } from "../../protocol/model/message.js";
import {
  conversationRank,
  formatTarget,
  generalRoom,
  groupOf,
  isRoomOrGroup,
  parseStoredTarget,
  parseTarget,
} from "../../protocol/model/names.js";
import { conversationOf, type Reader } from "../../protocol/model/visibility.js";
import { defaultOf } from "../preferences/conversation-flag.js";
import type { Preferences } from "../preferences/preferences.js";
import type { Replica } from "../replication/replica.js";
import type { Audience } from "../store/log/audiences.js";
import type { Store } from "../store/store.js";
import type { History } from "./history.js";
import type { Messages } from "./messages.js";
import type { Progress, ReadProgress } from "./read-progress.js";
import type { Targets } from "./targets.js";
import type { Topics } from "./topics.js";
import { AudienceFilter, checkScope, isInScope } from "./visibility.js";

interface ConversationServices {
  messages: Messages;
  targets: Targets;
  history: History;
  topics: Pick<Topics, "rooms" | "find">;
  preferences: Pick<Preferences, "flags" | "markers" | "interestsOf">;
  progress: ReadProgress;
  store: Pick<Store, "entries" | "cursors" | "readMarkers" | "searcher">;
  replica: Pick<Replica, "flush">;
}

const onlyHereWarning =
  "You have joined or muted more conversations than can follow you, so this applies only on this node. Leave some to make room.";

function sortKey(conversation: Conversation): string {
  return `${conversationRank(conversation)}${conversation.name}`;
}

/** Lists a user's conversations with their unread counts, and sets the user's read markers. */
export class Conversations {
  constructor(private readonly services: ConversationServices) {}

  async list(reader: Reader): Promise<Result<"rooms">> {
    const { messages, topics, preferences, store, replica } = this.services;
    const { user } = reader;
    replica.flush();
    const through = store.entries.lastPosition;
    const markers = store.readMarkers.of(user);
    const joined = preferences.flags.joined.of(user, markers.values());
    const muted = preferences.flags.muted.of(user, markers.values());
    const byName = new Map<string, Conversation>();
    const include = (name: string) => {
      const conversation = byName.get(name) ?? this.#emptyConversation(reader, name, joined, muted);
      byName.set(name, conversation);
      return conversation;
    };
    // A muted room is listed while it is empty too, or a window would ring for its first message.
    const chosen = [...joined, ...muted].filter(([, isSet]) => isSet).map(([name]) => name);
    for (const name of [generalRoom, ...chosen, ...topics.rooms])
      if (parseStoredTarget(name) && isInScope(reader, name) && mayEnter(reader, name)) include(name);

    const audiences = messages
      .audiencesIn(new AudienceFilter(reader))
      .filter(({ entries, lastTime }) => entries > 0 && lastTime !== null);
    const byAudience = new Map<number, Conversation>();
    for (const audience of audiences) {
      const conversation = include(conversationOf(audience, reader));
      const lastTime = isoTime(audience.lastTime ?? 0);
      conversation.messages += audience.messages;
      if (lastTime > (conversation.lastTime ?? "")) conversation.lastTime = lastTime;
      byAudience.set(audience.id, conversation);
    }

    const progress = this.services.progress.of(reader, audiences, markers);
    const firstUnread = new Map<Conversation, number>();
    for (const { audience, unread, mentions, first } of await this.#countUnread(
      reader,
      audiences,
      progress,
    )) {
      const conversation = byAudience.get(audience) as Conversation;
      conversation.unread += unread;
      conversation.mentions += isRoomOrGroup(conversation.name) ? mentions : unread;
      firstUnread.set(conversation, Math.min(first, firstUnread.get(conversation) ?? first));
    }
    for (const conversation of byName.values()) {
      if (conversation.messages > 0)
        progress.advance(conversation.name, (firstUnread.get(conversation) ?? through + 1) - 1);
      const read = progress.positionIn(conversation.name);
      conversation.read = read === null ? null : store.cursors.at(read);
    }
    const rooms = [...byName.values()].sort((a, b) => (sortKey(a) < sortKey(b) ? -1 : 1));
    return { rooms, cursor: store.cursors.at(through) };
  }

  /** Returns the groups that the user has joined, which may have no messages yet. */
  joinedGroups(user: string): string[] {
    const { preferences, store } = this.services;
    const joined = preferences.flags.joined.of(user, store.readMarkers.of(user).values());
    return [...joined].flatMap(([target, isJoined]) => (isJoined && groupOf(target)) || []);
  }

  mark(reader: Reader, { to, read, ...flags }: Params<"mark">): Result<"mark"> {
    const { targets, history, preferences, store } = this.services;
    const { user } = reader;
    const target = checkScope(reader, formatTarget(targets.resolve(to)));
    store.readMarkers.checkRoom(user, target);
    if (read !== undefined) {
      store.readMarkers.set(user, { target, read: history.positionOf(read), joined: null, muted: null });
      preferences.markers.share(user, target);
    }
    const shared = (["joined", "muted"] as const).map(
      (name) => flags[name] === undefined || preferences.flags[name].set(user, target, flags[name]),
    );
    return shared.every(Boolean) ? {} : { warning: onlyHereWarning };
  }

  #countUnread(reader: Reader, audiences: Audience[], { starts, marks, seen }: Progress) {
    const { preferences, store } = this.services;
    const open = audiences.filter(({ id, lastPosition }) => lastPosition > (starts.get(id) ?? 0));
    if (open.length === 0) return [];
    return store.searcher.unread(reader.user, {
      interests: preferences.interestsOf(reader),
      read: { starts: new Map(open.map(({ id }) => [id, starts.get(id) ?? 0])), marks, seen },
      notes: open.filter(({ to }) => isNoteToSelf(to, reader)).map(({ id }) => id),
      pruned: store.entries.prunedThrough,
      through: store.entries.lastPosition,
    });
  }

  #emptyConversation(
    reader: Reader,
    name: string,
    joined: ReadonlyMap<string, boolean>,
    muted: ReadonlyMap<string, boolean>,
  ): Conversation {
    return {
      name,
      kind: parseTarget(name).kind,
      messages: 0,
      unread: 0,
      mentions: 0,
      lastTime: null,
      read: null,
      joined: joined.get(name) ?? defaultOf("joined", name),
      muted: muted.get(name) ?? false,
      // Someone who is not in a group can have messages there, if they sent them through release 0.1.0.
      topic: mayEnter(reader, name) ? this.services.topics.find(name).topic : null,
    };
  }
}

function mayEnter(reader: Reader, name: string): boolean {
  const group = groupOf(name);
  return group === null || reader.isMember?.(group) === true;
}

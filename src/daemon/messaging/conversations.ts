import type { Params, Result } from "../../protocol/api/methods.js";
import type { Conversation } from "../../protocol/api/results.js";
import { isoTime } from "../../protocol/model/message.js";
import {
  conversationRank,
  formatTarget,
  generalRoom,
  groupOf,
  isRoomOrGroup,
  parseTarget,
} from "../../protocol/model/names.js";
import { conversationOf, type Reader } from "../../protocol/model/visibility.js";
import type { Replica } from "../replication/replica.js";
import type { ReadMarker } from "../store/read-markers.js";
import type { UnreadQuery } from "../store/search/queries.js";
import type { Store } from "../store/store.js";
import type { History } from "./history.js";
import type { Messages } from "./messages.js";
import type { Targets } from "./targets.js";
import { AudienceFilter, checkScope, isInScope } from "./visibility.js";

interface ConversationServices {
  messages: Messages;
  targets: Targets;
  history: History;
  store: Pick<Store, "entries" | "cursors" | "readMarkers" | "searcher">;
  replica: Pick<Replica, "flush">;
}

/** A user's own messages count as unread only here, because a job that reports to its user sends as that user. */
function isNoteToSelf(to: string, { user, node }: Reader): boolean {
  return to === `@${user}` || to === `${user}@${node}`;
}

function sortKey(conversation: Conversation): string {
  return `${conversationRank(conversation)}${conversation.name}`;
}

/** Lists a user's conversations with their unread counts, and sets the user's read markers. */
export class Conversations {
  constructor(private readonly services: ConversationServices) {}

  async list(reader: Reader): Promise<Result<"rooms">> {
    const { messages, store, replica } = this.services;
    replica.flush();
    const markers = store.readMarkers.of(reader.user);
    const byName = new Map<string, Conversation>();
    const include = (name: string) => {
      const conversation = byName.get(name) ?? this.#emptyConversation(name, markers.get(name));
      byName.set(name, conversation);
      return conversation;
    };
    if (isInScope(reader, generalRoom)) include(generalRoom);
    for (const { target, joined } of markers.values()) {
      if (joined !== 1 || !isInScope(reader, target)) continue;
      const group = groupOf(target);
      if (group === null || reader.isMember?.(group)) include(target);
    }

    const byAudience = new Map<number, Conversation>();
    const query: UnreadQuery = {
      user: reader.user,
      node: reader.node,
      pruned: store.entries.prunedThrough,
      through: store.entries.lastPosition,
      audiences: [],
    };
    for (const audience of messages.audiencesIn(new AudienceFilter(reader))) {
      if (audience.entries === 0 || audience.lastTime === null) continue;
      const conversation = include(conversationOf(audience, reader));
      const lastTime = isoTime(audience.lastTime);
      conversation.messages += audience.messages;
      if (lastTime > (conversation.lastTime ?? "")) conversation.lastTime = lastTime;
      byAudience.set(audience.id, conversation);
      const read = markers.get(conversation.name)?.read ?? 0;
      if (audience.lastPosition > read)
        query.audiences.push([audience.id, read, isNoteToSelf(audience.to, reader)]);
    }
    const counts = query.audiences.length > 0 ? await store.searcher.unread(reader.user, query) : [];
    for (const [audience, unread, mentions] of counts) {
      const conversation = byAudience.get(audience) as Conversation;
      conversation.unread += unread;
      conversation.mentions += isRoomOrGroup(conversation.name) ? mentions : unread;
    }
    const rooms = [...byName.values()].sort((a, b) => (sortKey(a) < sortKey(b) ? -1 : 1));
    return { rooms, cursor: store.cursors.at(query.through) };
  }

  /** Returns the groups that the user has joined, which may have no messages yet. */
  joinedGroups(user: string): string[] {
    return this.services.store.readMarkers.joinedGroups(user).flatMap((target) => groupOf(target) ?? []);
  }

  mark(reader: Reader, { to, read, joined, muted }: Params<"mark">): void {
    const { targets, history, store } = this.services;
    const flag = (value: boolean | undefined) => (value === undefined ? null : Number(value));
    store.readMarkers.set(reader.user, {
      target: checkScope(reader, formatTarget(targets.resolve(to))),
      read: read === undefined ? null : history.positionOf(read),
      joined: flag(joined),
      muted: flag(muted),
    });
  }

  #emptyConversation(name: string, marker: ReadMarker | undefined): Conversation {
    const { kind } = parseTarget(name);
    const { read = null, joined = null, muted = null } = marker ?? {};
    return {
      name,
      kind,
      messages: 0,
      unread: 0,
      mentions: 0,
      lastTime: null,
      read: read === null ? null : this.services.store.cursors.at(read),
      joined: joined === null ? kind !== "room" || name === generalRoom : joined === 1,
      muted: muted === 1,
    };
  }
}

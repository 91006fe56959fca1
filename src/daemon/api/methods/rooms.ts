import type { Conversation } from "../../../protocol/api/results.js";
import { formatTarget, generalRoom, parseTarget } from "../../../protocol/model/names.js";
import { conversationOf, type Reader } from "../../../protocol/model/visibility.js";
import { resolveTarget } from "../../messaging/targets.js";
import { View } from "../../messaging/visibility.js";
import { isoTime } from "../../store/log/rows.js";
import type { Mark } from "../../store/read-markers.js";
import type { UnreadQuery } from "../../store/search/queries.js";
import type { Handlers, Parts } from "../handlers.js";

/** What a job sends to its own user is news to that user. */
function isNoteToSelf(to: string, { user, node }: Reader): boolean {
  return to === `@${user}` || to === `${user}@${node}`;
}

export function roomMethods(parts: Parts): Pick<Handlers, "rooms" | "mark"> {
  const { store, replica, watchers } = parts;
  const { messages, marks } = store;

  function blank(name: string, mark: Mark | undefined): Conversation {
    const { kind } = parseTarget(name);
    const { read = null, joined = null, muted = null } = mark ?? {};
    return {
      name,
      kind,
      messages: 0,
      unread: 0,
      mentions: 0,
      lastTime: null,
      read: read === null ? null : messages.cursorAt(read),
      joined: joined === null ? kind !== "room" || name === generalRoom : joined === 1,
      muted: muted === 1,
    };
  }

  return {
    async rooms(_, { reader }) {
      replica.flush();
      const marked = marks.of(reader.user);
      const byName = new Map<string, Conversation>();
      const named = (name: string) => {
        const conversation = byName.get(name) ?? blank(name, marked.get(name));
        byName.set(name, conversation);
        return conversation;
      };
      named(generalRoom);
      for (const { target, joined } of marked.values()) if (joined === 1) named(target);

      const byThread = new Map<number, Conversation>();
      const query: UnreadQuery = { ...reader, through: messages.newest, threads: [] };
      for (const thread of messages.threadsIn(new View(reader))) {
        if (thread.entries === 0 || thread.lastTime === null) continue;
        const conversation = named(conversationOf(thread, reader));
        const lastTime = isoTime(thread.lastTime);
        conversation.messages += thread.messages;
        if (lastTime > (conversation.lastTime ?? "")) conversation.lastTime = lastTime;
        byThread.set(thread.id, conversation);
        const read = marked.get(conversation.name)?.read ?? 0;
        if (thread.newest > read) query.threads.push([thread.id, read, isNoteToSelf(thread.to, reader)]);
      }
      const counts = query.threads.length > 0 ? await store.query(reader.user, "unread", query) : [];
      for (const [thread, unread, mentions] of counts) {
        const conversation = byThread.get(thread) as Conversation;
        conversation.unread += unread;
        conversation.mentions += conversation.kind === "room" ? mentions : unread;
      }
      const key = ({ kind, name }: Conversation) =>
        `${name === generalRoom ? 0 : kind === "room" ? 1 : 2}${name}`;
      const rooms = [...byName.values()].sort((a, b) => (key(a) < key(b) ? -1 : 1));
      return { rooms, cursor: messages.cursorAt(query.through) };
    },

    mark({ to, read, joined, muted }, { reader }) {
      const flag = (value: boolean | undefined) => (value === undefined ? null : Number(value));
      const mark = {
        target: formatTarget(resolveTarget(parts, to)),
        read: read === undefined ? null : messages.positionOf(read),
        joined: flag(joined),
        muted: flag(muted),
      };
      marks.set(reader.user, mark, messages.beginning);
      store.onWritten();
      watchers.changed("rooms", reader.user);
      return {};
    },
  };
}

import type { Result } from "../../protocol/api/methods.js";
import type { Conversation } from "../../protocol/api/results.js";
import { conversationRank, generalRoom, parseTarget } from "../../protocol/model/names.js";
import { wholeDraft } from "./drafts.js";
import { draftOf } from "./editor.js";
import { remember } from "./input-history.js";
import type { State, Transition } from "./state.js";
import { isFollowing, type Load, newTimeline, positionOf } from "./timeline.js";

const natural = new Intl.Collator("en", { numeric: true }).compare;

function ordered(conversations: readonly Conversation[]): Conversation[] {
  return conversations.toSorted(
    (a, b) => conversationRank(a) - conversationRank(b) || natural(a.name, b.name),
  );
}

function blank(name: string): Conversation {
  const { kind } = parseTarget(name);
  const joined = kind !== "room" || name === generalRoom;
  return {
    name,
    kind,
    messages: 0,
    unread: 0,
    mentions: 0,
    lastTime: null,
    read: null,
    joined,
    muted: false,
  };
}

export function conversationNamed(state: State, name: string): Conversation {
  return state.conversations.find((conversation) => conversation.name === name) ?? blank(name);
}

export function withConversation(state: State, name: string, change: Partial<Conversation>): State {
  const index = state.conversations.findIndex((conversation) => conversation.name === name);
  const changed = { ...conversationNamed(state, name), ...change };
  const conversations =
    index < 0 ? ordered([...state.conversations, changed]) : state.conversations.with(index, changed);
  return { ...state, conversations };
}

export function applyRooms(state: State, { rooms, cursor }: Result<"rooms">): State {
  const next = { ...state, conversations: ordered(rooms), counted: positionOf(cursor) };
  return withConversation(next, state.current, {});
}

/** The conversations in the side pane. A room that mentions the user is listed even if it was not joined. */
export function listedConversations(state: State): Conversation[] {
  return state.conversations.filter(
    ({ name, joined, mentions, muted }) => joined || name === state.current || (mentions > 0 && !muted),
  );
}

/** The other conversations that have unread messages. Those with mentions come first. */
export function unreadConversations(state: State): Conversation[] {
  const news = listedConversations(state).filter(
    ({ name, unread, muted }) => unread > 0 && !muted && name !== state.current,
  );
  return news.sort((a, b) => Math.sign(b.mentions) - Math.sign(a.mentions));
}

/** What the window's title counts. */
export function unreadTotals(state: State): { unread: number; mentions: number } {
  const totals = { unread: 0, mentions: 0 };
  for (const { name, unread, mentions, muted } of listedConversations(state)) {
    if (muted || (name === state.current && isReading(state))) continue;
    totals.unread += unread;
    totals.mentions += mentions;
  }
  return totals;
}

/** Nothing counts as read under a filter, or while a mention may lie further up, because the user has not seen it all. */
export function isReading(state: State): boolean {
  const { view, focused, timeline, filters, current } = state;
  if (filters.has(current) || (timeline.hasLate && conversationNamed(state, current).mentions > 0))
    return false;
  return view.name === "chat" && focused && isFollowing(timeline) && timeline.pendingLoad === null;
}

export function switchTo(state: State, name: string, pendingLoad?: Load): State {
  const chat: State = { ...state, view: { name: "chat" }, notice: null };
  if (name === state.current && !pendingLoad) return chat;
  const saved = new Map(state.saved);
  saved.set(state.current, { draft: wholeDraft(state), anchor: state.timeline.anchor });
  const place = saved.get(name);
  saved.delete(name);
  const { unread, read } = conversationNamed(state, name);
  const start = pendingLoad ?? (place?.anchor ? { at: "around", ...place.anchor } : { at: "newest" });
  return {
    ...withConversation(chat, name, {}),
    current: name,
    saved,
    timeline: {
      ...newTimeline(state.timeline.epoch + 1, start),
      unread: unread > 0 ? { after: read, count: unread } : null,
    },
    selected: null,
    editor: { ...state.editor, ...(place?.draft ?? draftOf("")), killing: false },
    history: remember(state.history, ""),
    setAside: null,
    completion: null,
    editing: null,
    replying: null,
    aimedAt: null,
    welcoming: false,
  };
}

/** Only the daemon can check the name, so keys are held back until it answers. */
export function startOpening(state: State, to: string): Transition {
  return [
    { ...state, opening: { to, typedAhead: [] } },
    { type: "open", to },
  ];
}

export function switchBy(state: State, step: -1 | 1): State {
  const list = listedConversations(state);
  const index = list.findIndex(({ name }) => name === state.current);
  return switchTo(state, list.at((index + step) % list.length)?.name ?? state.current);
}

import type { Message } from "../../protocol/model/message.js";
import { conversationOf } from "../../protocol/model/visibility.js";
import { callsFor, isNews, isSentFromHere } from "./authorship.js";
import { conversationNamed, isReading, withConversation } from "./conversations.js";
import { type State, type Step, withTimeline } from "./state.js";
import { awaitedKept, positionOf, revise } from "./timeline.js";

/** Adds a message to its conversation's counts, unless they already reach it. */
export function count(state: State, message: Message): State {
  const position = positionOf(message.cursor);
  if (position <= state.counted || message.replaces) return state;
  const name = conversationOf(message, state.me);
  const { messages, unread, mentions, read } = conversationNamed(state, name);
  const news = isNews(message, state.me) && position > positionOf(read);
  return withConversation({ ...state, counted: position }, name, {
    messages: messages + 1,
    unread: unread + Number(news),
    mentions: mentions + Number(news && callsFor(message, state.me)),
    lastTime: message.time,
  });
}

function announce(state: State, message: Message): State {
  const { id, cursor, from } = message;
  const { messages, awaited, unread, anchor, goal } = state.timeline;
  const arrived = positionOf(cursor);
  if (message.replaces) return withTimeline(state, { arrived, messages: revise(messages, message) });
  // An old unread line moves down to what is new, but not under a user who has scrolled to it.
  const mayMove = !unread || (!anchor && conversationNamed(state, state.current).unread === 0);
  const missed = mayMove && !isReading(state) && isNews(message, state.me) && goal === null;
  return withTimeline(state, {
    arrived,
    ...(isSentFromHere(message, state.me) && { ownArrived: arrived }),
    awaited: awaited.length < awaitedKept ? [...awaited, { id, cursor, from }] : awaited,
    unread: missed ? { after: state.timeline.cursor, count: 0 } : unread,
  });
}

export function arrive(state: State, message: Message): Step {
  const name = conversationOf(message, state.me);
  const next = count(name === state.current ? announce(state, message) : state, message);
  return callsFor(message, state.me) && !conversationNamed(state, name).muted
    ? [next, { do: "ring" }]
    : [next];
}

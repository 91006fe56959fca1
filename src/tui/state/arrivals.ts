import { isSentFromHere } from "../../protocol/model/attention.js";
import type { Message } from "../../protocol/model/message.js";
import { isRoomOrGroup } from "../../protocol/model/names.js";
import { conversationOf } from "../../protocol/model/visibility.js";
import { widthOf } from "../text/graphemes.js";
import { attentionOf, countsAsUnread, isMention, needsAttention } from "./authorship.js";
import { conversationNamed, isReading, withConversation } from "./conversations.js";
import { senderOf, summaryOf } from "./message-labels.js";
import { noteOutdated } from "./refetching.js";
import { compact } from "./runs.js";
import { pointOutLateMessage } from "./scrolling.js";
import { addMention, dropHit } from "./search.js";
import { type State, type Transition, withTimeline } from "./state.js";
import { insertMessage, lateAbove, maxUnfetched, positionOf, revise, type Timeline } from "./timeline.js";

/** Adds a message to its conversation's counts, unless they already include it. */
export function countMessage(state: State, message: Message): State {
  const position = positionOf(message.cursor);
  if (position <= state.counted || message.replaces || message.reaction) return state;
  const name = conversationOf(message, state.me);
  const { messages, unread, mentions, read } = conversationNamed(state, name);
  const isUnread = countsAsUnread(message, state.me) && position > positionOf(read);
  return withConversation({ ...state, counted: position }, name, {
    messages: messages + 1,
    unread: unread + Number(isUnread),
    mentions: mentions + Number(isUnread && needsAttention(message, state.me)),
    lastTime: message.time,
  });
}

function applyRevision(state: State, revision: Message, original: string): State {
  const { messages, revisedElsewhere } = state.timeline;
  const isKnown = revisedElsewhere.includes(original) || messages.some(({ id }) => id === original);
  // An edit shows at once, and is then fetched, because the daemon decides between rival edits. After a delete
  // the whole page is fetched, because the daemon folds erased messages together.
  return withTimeline(noteOutdated(state, original, revision), {
    ...(revision.deleted && { arrived: positionOf(revision.cursor) }),
    messages: revise(messages, revision),
    revisedElsewhere: isKnown ? revisedElsewhere : [...revisedElsewhere, original].slice(-maxUnfetched),
  });
}

/** Where the unread line belongs once this message has arrived. */
function unreadLineFor(state: State, message: Message): Timeline["unread"] {
  const { unread, anchor, pendingLoad, cursor } = state.timeline;
  // An old unread line moves down to what is new, but not while the user has scrolled up to it.
  const mayMove = !unread || (!anchor && conversationNamed(state, state.current).unread === 0);
  const missed = mayMove && !isReading(state) && countsAsUnread(message, state.me) && pendingLoad === null;
  return missed ? { after: cursor, count: 0 } : unread;
}

function addToTimeline(state: State, message: Message, seen: string | null): State {
  const { id, cursor, from } = message;
  const { timeline } = state;
  const arrived = positionOf(cursor);
  const noted = {
    arrived,
    ownArrived: isSentFromHere(message, state.me) ? arrived : timeline.ownArrived,
    unread: unreadLineFor(state, message),
  };
  // A page that was read after the message arrived has brought it already.
  if (arrived <= positionOf(timeline.cursor)) return withTimeline(state, noted);

  const inserted = insertMessage(timeline, message, (all) => compact(state, all));
  if (!inserted) {
    const { unfetched } = timeline;
    const more = unfetched.length < maxUnfetched ? [...unfetched, { id, cursor, from }] : unfetched;
    return withTimeline(state, { ...noted, unfetched: more });
  }
  if (timeline.anchor) return withTimeline(state, { ...inserted.timeline, ...noted });
  const senderWidth = Math.max(timeline.senderWidth, widthOf(senderOf(message)));
  const next = withTimeline(state, { ...inserted.timeline, ...noted, senderWidth });
  const isLate =
    !attentionOf(state.me).ignores(message) &&
    inserted.below.filter((other) => positionOf(other.cursor) <= positionOf(seen)).length >= lateAbove;
  return isLate ? pointOutLateMessage(next, from, seen) : next;
}

/** The reducer for a message from the daemon. `seen` is the timeline's cursor when it was last drawn. */
export function arrive(state: State, message: Message, seen = state.timeline.cursor): Transition {
  const name = conversationOf(message, state.me);
  if (message.reaction) {
    // A reaction has its message's target, so in a direct conversation it may seem to belong to another.
    const isHere = name === state.current || !isRoomOrGroup(name);
    return [isHere ? noteOutdated(state, message.reaction.id, message) : state];
  }
  let next = state.timeline.quoted.has(message.id) ? noteOutdated(state, message.id, message) : state;
  if (name === state.current) {
    next = message.replaces
      ? applyRevision(next, message, message.replaces)
      : addToTimeline(next, message, seen);
  }
  if (message.deleted && message.replaces) next = dropHit(next, message.replaces);
  next = countMessage(next, message);
  if (isMention(message, state.me)) next = addMention(next, message);
  if (!needsAttention(message, state.me) || conversationNamed(state, name).muted) return [next];
  // Without a report from the terminal, the user may just as well be in another window.
  const isWatching = name === state.current && state.focusKnown && isReading(state);
  if (isWatching || !state.notifying) return [next, { type: "ring" }];
  const title = isRoomOrGroup(name) ? `${senderOf(message)} in ${name}` : senderOf(message);
  return [next, { type: "ring" }, { type: "notify", title, text: summaryOf(message) }];
}

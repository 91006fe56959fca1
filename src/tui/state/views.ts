import type { Message } from "../../protocol/model/message.js";
import { conversationOf } from "../../protocol/model/visibility.js";
import { startOpening, switchTo } from "./conversations.js";
import { matchingPeers } from "./fabric.js";
import { moveInMap } from "./fabric-map.js";
import { layoutOf } from "./layout.js";
import { around, follow, freeze, scrollBy } from "./scrolling.js";
import { showsHits } from "./search.js";
import { type MainView, type State, showNotice, type Transition } from "./state.js";

const clamp = (value: number, highest: number) => Math.max(0, Math.min(value, highest));

export function showChat(state: State): State {
  const chat: State = { ...state, view: { name: "chat" } };
  return state.view.name === "bare" && state.view.followed ? follow(chat) : chat;
}

export function toggle(state: State, view: MainView): State {
  if (state.view.name === view.name) return showChat(state);
  const next = { ...showChat(state), view };
  return view.name === "bare" ? freeze(next) : next;
}

export function moveOnMap(state: State, rows: number, rails: number): State {
  const { view, map } = state;
  return view.name === "map" && map
    ? { ...state, view: moveInMap(map, view, layoutOf(state).main, rows, rails) }
    : state;
}

/** Scrolls the current view, or moves its selection, by so many rows. */
export function moveBy(state: State, rows: number): Transition {
  const { view } = state;
  switch (view.name) {
    case "chat":
    case "bare":
      return [scrollBy(state, rows)];
    case "fabric": {
      const last = matchingPeers(state.peers, view.filter).length - 1;
      return [{ ...state, view: { ...view, row: clamp(clamp(view.row, last) + rows, last) } }];
    }
    case "map":
      return [moveOnMap(state, rows, 0)];
    case "rooms":
      return [{ ...state, view: { ...view, row: clamp(view.row + rows, state.conversations.length - 1) } }];
    case "search":
    case "mentions": {
      const hits = view.hits ?? [];
      // The newest hit is at the bottom, like the newest message.
      const row = clamp(view.row - rows, hits.length - 1);
      const next = { ...state, view: { ...view, row } };
      const nearsEnd = view.more && row + state.size.rows >= hits.length;
      if (!nearsEnd) return [next];
      const { name, words, query } = view;
      const before = hits.at(-1)?.id;
      return [next, name === "mentions" ? { type: name, before } : { type: name, words, query, before }];
    }
    default:
      // Only the component knows how long the text is. It calls `limitScroll` if this goes too far.
      return [{ ...state, view: { ...view, row: Math.max(0, view.row + rows) } }];
  }
}

export function limitScroll(state: State, lastRow: number): State {
  const { view } = state;
  return "row" in view && view.row > lastRow ? { ...state, view: { ...view, row: lastRow } } : state;
}

function jumpTo(state: State, conversation: string, id: string): State {
  return { ...switchTo(state, conversation, around(state, id)), selected: id };
}

/** Goes to the message that a reply answers, and selects it. */
export function jumpToAnswered(state: State, { replyTo = "" }: Message): State {
  if (state.timeline.quoted.get(replyTo) !== null) return jumpTo(state, state.current, replyTo);
  return showNotice(
    state,
    "The message that this answers is not on this node. It may have been pruned.",
    "warn",
  );
}

/** Handles Enter on an empty line. It goes to the chosen hit, room, node or port, or to what the selected reply answers. */
export function choose(state: State): Transition {
  const { view, selected, timeline } = state;
  if (view.name === "map") return [moveOnMap({ ...state, view: { ...view, details: !view.details } }, 0, 0)];
  const hit = showsHits(view) && view.hits?.[view.row];
  if (hit) {
    const next = jumpTo(state, conversationOf(hit, state.me), hit.id);
    return hit.unread ? [next, { type: "readMentions", ids: [hit.id] }] : [next];
  }
  const reply =
    view.name === "chat" && timeline.messages.find(({ id, replyTo }) => id === selected && replyTo);
  if (reply) return [jumpToAnswered(state, reply)];
  const room = view.name === "rooms" && state.conversations[view.row];
  if (room) return startOpening(state, room.name);
  const node = view.name === "fabric" && matchingPeers(state.peers, view.filter)[view.row]?.node;
  return node ? startOpening(state, `${node}:`) : [showChat(state)];
}

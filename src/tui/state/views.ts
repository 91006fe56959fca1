import { conversationOf } from "../../protocol/model/visibility.js";
import { startOpening, switchTo } from "./conversations.js";
import { matchingPeers } from "./fabric.js";
import { around, follow, freeze, scrollBy } from "./scrolling.js";
import type { MainView, State, Transition } from "./state.js";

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
    case "search": {
      const hits = view.hits ?? [];
      // The newest hit is at the bottom, like the newest message.
      const row = clamp(view.row - rows, hits.length - 1);
      const next = { ...state, view: { ...view, row } };
      const nearsEnd = view.more && row + state.size.rows >= hits.length;
      return nearsEnd ? [next, { type: "search", words: view.words, before: hits.at(-1)?.id }] : [next];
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

/** Handles Enter on an empty line, which goes to the chosen hit, or to the chosen node's conversation. */
export function choose(state: State): Transition {
  const { view } = state;
  const hit = view.name === "search" && view.hits?.[view.row];
  if (hit)
    return [{ ...switchTo(state, conversationOf(hit, state.me), around(state, hit.id)), selected: hit.id }];
  const node = view.name === "fabric" && matchingPeers(state.peers, view.filter)[view.row]?.node;
  return node ? startOpening(state, `${node}:`) : [showChat(state)];
}

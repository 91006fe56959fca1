import { conversationOf } from "../../protocol/model/visibility.js";
import { layoutOf } from "../view/layout.js";
import { sheetRows } from "../view/sheet.js";
import { switchTo } from "./conversations.js";
import { matchingPeers } from "./fabric.js";
import { around, follow, freeze, scrollBy } from "./scrolling.js";
import type { State, Step, View } from "./state.js";

const within = (value: number, highest: number) => Math.max(0, Math.min(value, highest));

export function showChat(state: State): State {
  const chat: State = { ...state, view: { name: "chat" } };
  return state.view.name === "bare" && state.view.followed ? follow(chat) : chat;
}

export function toggle(state: State, view: View): State {
  if (state.view.name === view.name) return showChat(state);
  const next = { ...showChat(state), view };
  return view.name === "bare" ? freeze(next) : next;
}

/** Moves whatever fills the window, by rows. */
export function moveBy(state: State, rows: number): Step {
  const { view } = state;
  switch (view.name) {
    case "chat":
    case "bare":
      return [scrollBy(state, rows)];
    case "fabric": {
      const last = matchingPeers(state.peers, view.filter).length - 1;
      return [{ ...state, view: { ...view, row: within(within(view.row, last) + rows, last) } }];
    }
    case "search": {
      const hits = view.hits ?? [];
      // The newest hit is at the bottom, like the newest message.
      const row = within(view.row - rows, hits.length - 1);
      const next = { ...state, view: { ...view, row } };
      const nearsEnd = view.more && row + state.size.rows >= hits.length;
      return nearsEnd ? [next, { do: "search", words: view.words, before: hits.at(-1)?.id }] : [next];
    }
    default: {
      const { main } = layoutOf(state);
      const last = sheetRows(state, main.width).length - main.height;
      return [{ ...state, view: { ...view, row: within(view.row + rows, last) } }];
    }
  }
}

/** Enter on an empty line: goes to the chosen hit, or to the chosen node's conversation. */
export function choose(state: State): Step {
  const { view } = state;
  const hit = view.name === "search" && view.hits?.[view.row];
  if (hit)
    return [{ ...switchTo(state, conversationOf(hit, state.me), around(state, hit.id)), selected: hit.id }];
  const node = view.name === "fabric" && matchingPeers(state.peers, view.filter)[view.row]?.node;
  return node ? [state, { do: "open", to: `${node}:` }] : [showChat(state)];
}

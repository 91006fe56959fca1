// The slash commands that decide what the user sees and hears of.
import { limits } from "../../limits.js";
import { senderLength } from "../../protocol/model/senders.js";
import { firstName } from "../text/arguments.js";
import { type Run, refuse, requireOnline } from "./command.js";
import { parseFilter, parseQuery } from "./filter.js";
import { regroup } from "./scrolling.js";
import { showMentions } from "./search.js";
import { type MainView, type State, showNotice, type Transition } from "./state.js";

/** Takes the daemon's lists. They change what is hidden and what is a mention, so the runs are made again. */
export function applyLists(state: State, lists: Partial<Pick<State["me"], "highlights" | "ignored">>): State {
  const me = { ...state.me, ...lists };
  return JSON.stringify(me) === JSON.stringify(state.me) ? state : regroup({ ...state, me });
}

const listLimits = {
  highlight: { noun: "words", items: limits.highlightWords, length: limits.highlightLength },
  ignore: { noun: "senders", items: limits.ignoredSenders, length: senderLength },
};

/** With no argument, such a command only shows its list. */
export const changeList =
  (type: "highlight" | "ignore", action: "add" | "remove"): Run =>
  (state, argument, typed) => {
    const { noun, items, length } = listLimits[type];
    const names: string[] = [];
    for (let rest = argument; rest; ) {
      const [name, after] = firstName(rest);
      if (names.push(name) > items || name.length > length)
        refuse(`Give at most ${items} ${noun}, of at most ${length} characters each.`);
      rest = after;
    }
    return [requireOnline(state), { type, change: { [action]: names }, typed, typedIn: state.current }];
  };

export function search(state: State, words: string): Transition {
  const query = parseQuery(words, state.nodes);
  // A bare name is a room, unless the only conversation of that name is with a person or a node.
  const known = ["#", "@"].map((sign) => `${sign}${query.to}`).concat(`${query.to}:`);
  if (query.to)
    query.to = known.find((name) => state.conversations.some((each) => each.name === name)) ?? query.to;
  const view: MainView = { name: "search", words, query, hits: null, more: false, row: 0 };
  return [
    { ...requireOnline(state), view },
    { type: "search", words, query },
  ];
}

export function mentions(state: State, argument: string): Transition {
  if (!argument) return showMentions(requireOnline(state));
  if (argument.trim() !== "read")
    refuse("Usage: /mentions, and then /mentions read to mark those listed as read.");
  const { view } = state;
  if (view.name !== "mentions" || !view.hits)
    refuse("Press F3 first, to see which mentions would be marked as read.");
  const ids = view.hits
    .filter(({ unread }) => unread)
    .map(({ id }) => id)
    .slice(0, limits.seenMentions);
  const marked = new Set(ids);
  const hits = view.hits.map((hit) => (marked.has(hit.id) ? { ...hit, unread: undefined } : hit));
  return [
    { ...requireOnline(state), view: { ...view, hits } },
    { type: "readMentions", ids },
  ];
}

export function filter(state: State, argument: string): Transition {
  const text = argument.trim();
  const filters = new Map(state.filters);
  const isOff = text === "" || text === "off";
  if (!isOff) filters.set(state.current, parseFilter(text, state.nodes));
  else if (!filters.delete(state.current))
    refuse(
      "There is no filter here. Try /filter level:warn, /filter from:bob, /filter disk or /filter -from:monitor.",
    );
  return [regroup({ ...state, filters, view: { name: "chat" } })];
}

export function notify(state: State, argument: string): Transition {
  const word = argument.trim().toLowerCase();
  if (!["", "on", "off"].includes(word)) refuse("Usage: /notify [on|off]");
  const notifying = word ? word === "on" : state.notifying;
  const text = notifying
    ? "Desktop notifications are on. /notify off stops them."
    : "Desktop notifications are off in this window. RDMA_CHAT_NOTIFY=off starts every window so.";
  return [showNotice({ ...state, notifying }, text)];
}

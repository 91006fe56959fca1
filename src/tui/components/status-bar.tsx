import type { ReactNode } from "react";
import { escapeControls } from "../../text/display.js";
import { plural } from "../../text/plural.js";
import { useAppState } from "../hooks/use-model.js";
import { conversationNamed, listedConversations, unreadConversations } from "../state/conversations.js";
import { layoutOf } from "../state/layout.js";
import { countHidden } from "../state/runs.js";
import type { State } from "../state/state.js";
import { isFollowing } from "../state/timeline.js";
import { formatCount } from "../text/format.js";
import { cut } from "../text/graphemes.js";
import { type Span, span, spread } from "../text/spans.js";
import { unreadLabel } from "./labels.js";
import { Line } from "./line.js";

/** Shows who the user is, what is under way, and the state of the links. */
export function StatusBar(): ReactNode {
  const state = useAppState();
  const { me, size, current } = state;
  const items = statusItems(state);
  // Without a title bar, this is the only place that names the conversation.
  const who = span(escapeControls(layoutOf(state).hasTitleBar ? `${me.user}@${me.node}` : current), "strong");
  const all = size.columns < 60 && items.length > 0 ? items : [[who], ...items];
  const left = all.flatMap((item, index) => [span(index ? " · " : " ", "muted"), ...item]);
  return (
    <Line onBar width={state.size.columns} spans={spread(size.columns, left, ...linkSummaries(state))} />
  );
}

/** The most urgent item comes first. */
function statusItems(state: State): Span[][] {
  const { online, timeline, transfer, sending, editor, editing, view } = state;
  const items: Span[][] = [];
  if (!online) items.push([span("reconnecting to the daemon", "error")]);
  if (state.warnings.length > 0 && online && view.name !== "fabric")
    items.push([span("F2 shows a warning", "warn")]);
  if (view.name === "chat" && !isFollowing(timeline)) {
    const { unread } = conversationNamed(state, state.current);
    items.push([span(`↓ ${unread > 0 ? `${formatCount(unread)} new` : "more"} · Esc`, "warn")]);
  }
  if (editing) items.push([span("editing · Esc cancels", "warn")]);
  if (state.replying) items.push([span("replying · Esc cancels", "warn")]);
  if (view.name === "chat") items.push(...hiddenItems(state));
  if (state.setAside) items.push([span("Esc returns to your draft", "muted")]);
  if (transfer) items.push([span(escapeControls(transfer))]);
  if (sending > 0) items.push([span("sending…", "muted")]);
  if (editor.text.includes("\n")) items.push([span(plural(editor.text.split("\n").length, "line"))]);
  if (layoutOf(state).left === 0) {
    const listed = listedConversations(state);
    for (const other of unreadConversations(state).slice(0, 9)) {
      items.push([
        span(`${listed.indexOf(other) + 1}:${escapeControls(other.name)} `),
        ...unreadLabel(other),
      ]);
    }
  }
  return items;
}

/** These stay in sight when the rows that count hidden messages have scrolled away. */
function hiddenItems(state: State): Span[][] {
  const { filters, current, unfolded, timeline } = state;
  const filter = filters.get(current);
  const count = countHidden(state);
  const hidden = `${count.toLocaleString("en-US")}${timeline.older ? "+" : ""} hidden`;
  const items = unfolded ? [[span("unfolded · F4", "muted")]] : [];
  if (filter)
    return [[span(`${hidden} by /filter ${cut(escapeControls(filter.text), 24)}`, "warn")], ...items];
  return count > 0 ? [[span(`${hidden} by /ignore`, "warn")], ...items] : items;
}

/** A long form, such as "3 nodes via RDMA · 1 down", and a short one for when that does not fit. */
function linkSummaries({ peers, online }: State): Span[][] {
  if (!online) return [];
  if (peers.length === 0) return [[span("no other nodes ", "muted")]];
  const up = peers.filter(({ state }) => state === "up");
  const rdma = up.filter(({ transport }) => transport === "rdma").length;
  const groups: [count: number, what: string][] = [
    [rdma, "via RDMA"],
    [up.length - rdma, "via TCP"],
    [peers.length - up.length, "down"],
  ];
  const long = groups
    .filter(([count]) => count > 0)
    .flatMap(([count, what], index) => [
      span(index ? " · " : "", "muted"),
      span(`${index ? count : plural(count, "node")} ${what}`, what === "down" ? "warn" : "plain"),
    ]);
  return [[...long, span(" ")], [span(`${up.length}/${peers.length} up `)]];
}

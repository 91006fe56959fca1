import { parseTarget } from "../../protocol/model/names.js";
import { escapeControls } from "../../text/display.js";
import { active, conversationNamed, listed } from "../state/conversations.js";
import type { State } from "../state/state.js";
import { isFollowing } from "../state/timeline.js";
import { clockOf, dayOf, formatCount, plural } from "../text/figures.js";
import { type Span, span, spread } from "../text/spans.js";
import { paneWidths } from "./layout.js";
import { countsOf } from "./panes.js";
import type { Row } from "./row.js";
import { Transcript } from "./transcript.js";

function audience(name: string): string {
  const target = parseTarget(name);
  switch (target.kind) {
    case "room":
      return "";
    case "person":
      return `private, with ${escapeControls(target.user)} on any node`;
    case "node":
      return `everyone on ${target.node}`;
    case "user":
      return `private, with ${escapeControls(target.user)} on ${target.node}`;
  }
}

function chatHints(state: State): string[] {
  const { unread, messages, anchor } = state.timeline;
  const chosen = messages.find(({ id }) => id === state.selected);
  if (chosen) return [`${dayOf(chosen.time)} ${clockOf(chosen.time)} · ${chosen.id}`, chosen.id];
  const { unreadIndex, top } = new Transcript(state);
  const first = messages[top.index];
  if (anchor && first) return [dayOf(first.time)];
  if (unread?.count && unreadIndex < top.index) return [`↑ ${formatCount(unread.count)} unread · Alt-U`];
  return ["F1 help · F2 fabric", "F1 help"];
}

/** The name of what fills the window, a note on it, and hints from the longest to the shortest. */
function heading(state: State): [string, string, string[]] {
  const { view, current } = state;
  switch (view.name) {
    case "help":
      return ["Help", "", ["Esc closes"]];
    case "counters":
      return ["Port counters", "every program's traffic", ["Esc closes"]];
    case "fabric":
      return [
        "Fabric",
        escapeControls(view.filter),
        ["↑↓ choose · /peers WORD filters · Esc closes", "Esc closes"],
      ];
    case "search": {
      const found = view.hits ? ` · ${view.more ? "over " : ""}${plural(view.hits.length, "hit")}` : "";
      return [
        "Search",
        `${escapeControls(view.words)}${found}`,
        ["↑↓ choose · Enter jumps · Esc closes", "Enter jumps"],
      ];
    }
    default:
      return [escapeControls(current), audience(current), chatHints(state)];
  }
}

export function titleBar(state: State): Row {
  const [name, note, hints] = heading(state);
  const left = [span(` ${name}`, "strong"), span(note && `  ${note}`, "muted")];
  const rights = hints.map((hint) => [span(`${hint} `, "muted")]);
  return { kind: "bar", spans: spread(state.size.columns, left, ...rights) };
}

/** What is going on, the most pressing first. */
function happenings(state: State): Span[][] {
  const { online, timeline, transfer, sending, editor, editing, view } = state;
  const items: Span[][] = [];
  if (!online) items.push([span("daemon away, reconnecting", "error")]);
  if (state.warnings.length > 0 && online && view.name !== "fabric")
    items.push([span("warning: F2", "warn")]);
  if (view.name === "chat" && !isFollowing(timeline)) {
    const { unread } = conversationNamed(state, state.current);
    items.push([span(`↓ ${unread > 0 ? `${formatCount(unread)} new` : "more"} · Esc`, "warn")]);
  }
  if (editing) items.push([span("editing · Esc cancels", "warn")]);
  if (transfer) items.push([span(escapeControls(transfer))]);
  if (sending > 0) items.push([span("sending…", "muted")]);
  if (editor.text.includes("\n")) items.push([span(plural(editor.text.split("\n").length, "line"))]);
  if (paneWidths(state)[0] === 0) {
    const shown = listed(state);
    for (const news of active(state).slice(0, 9)) {
      items.push([span(`${shown.indexOf(news) + 1}:${escapeControls(news.name)} `), ...countsOf(news)]);
    }
  }
  return items;
}

function linkSummaries({ peers, online }: State): Span[][] {
  if (!online) return [];
  if (peers.length === 0) return [[span("no peers ", "muted")]];
  const up = peers.filter(({ state }) => state === "up");
  const rdma = up.filter(({ transport }) => transport === "rdma").length;
  const parts: [number, string][] = [
    [rdma, "RDMA"],
    [up.length - rdma, "TCP"],
    [peers.length - up.length, "down"],
  ];
  const spans = parts
    .filter(([count]) => count > 0)
    .flatMap(([count, what]) => [
      span(" · ", "muted"),
      span(`${count} ${what}`, what === "down" ? "warn" : "plain"),
    ]);
  return [[...spans.slice(1), span(" ")], [span(`${up.length}/${peers.length} up `)]];
}

export function statusBar(state: State): Row {
  const { me, size, current } = state;
  const items = happenings(state);
  // With no title bar, this is the only place that names the conversation.
  const who = span(escapeControls(size.rows < 8 ? current : `${me.user}@${me.node}`), "strong");
  const all = size.columns < 60 && items.length > 0 ? items : [[who], ...items];
  const left = all.flatMap((item, index) => [span(index ? " · " : " ", "muted"), ...item]);
  return { kind: "bar", spans: spread(size.columns, left, ...linkSummaries(state)) };
}

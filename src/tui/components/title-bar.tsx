import type { ReactNode } from "react";
import { parseTarget } from "../../protocol/model/names.js";
import { escapeControls } from "../../text/display.js";
import { useAppState } from "../hooks/use-model.js";
import type { State } from "../state/state.js";
import { Transcript } from "../state/transcript.js";
import { clockOf, dayOf, formatCount, plural } from "../text/format.js";
import { span, spread } from "../text/spans.js";
import { Line } from "./line.js";

interface Heading {
  name: string;
  note?: string;
  /** The first of these that fits is shown on the right. */
  hints: string[];
}

export function TitleBar(): ReactNode {
  const state = useAppState();
  const { name, note, hints } = headingOf(state);
  const left = [
    span(` ${escapeControls(name)}`, "strong"),
    span(note ? `  ${escapeControls(note)}` : "", "muted"),
  ];
  const rights = hints.map((hint) => [span(`${hint} `, "muted")]);
  return <Line onBar width={state.size.columns} spans={spread(state.size.columns, left, ...rights)} />;
}

function headingOf(state: State): Heading {
  const { view, current } = state;
  switch (view.name) {
    case "chat":
    case "bare":
      return { name: current, note: whoCanRead(state), hints: chatHints(state) };
    case "help":
      return { name: "Help", hints: ["Esc closes"] };
    case "counters":
      return { name: "Port counters", note: "every program's traffic", hints: ["Esc closes"] };
    case "fabric":
      return {
        name: "Fabric",
        note: view.filter,
        hints: ["↑↓ choose · /peers WORD filters · Esc closes", "Esc closes"],
      };
    case "search": {
      const found = view.hits ? ` · ${view.more ? "over " : ""}${plural(view.hits.length, "hit")}` : "";
      return {
        name: "Search",
        note: `${view.words}${found}`,
        hints: ["↑↓ choose · Enter jumps · Esc closes", "Enter jumps"],
      };
    }
  }
}

function whoCanRead({ current, me }: State): string {
  if (current === `@${me.user}`) return "notes to yourself, on any node";
  const target = parseTarget(current);
  switch (target.kind) {
    case "room":
      return "";
    case "group":
      return `private, for the Unix group ${target.group}`;
    case "person":
      return `private, with ${target.user} on any node`;
    case "node":
      return `everyone on ${target.node}`;
    case "user":
      return `private, with ${target.user} on ${target.node}`;
  }
}

function chatHints(state: State): string[] {
  const { unread, messages, anchor } = state.timeline;
  const selected = messages.find(({ id }) => id === state.selected);
  if (selected) return [`${dayOf(selected.time)} ${clockOf(selected.time)} · ${selected.id}`, selected.id];
  const { unreadIndex, top } = new Transcript(state);
  const first = messages[top.index];
  if (anchor && first) return [dayOf(first.time)];
  if (unread?.count && unreadIndex < top.index) return [`↑ ${formatCount(unread.count)} unread · Alt-U`];
  return ["F1 help · F2 fabric", "F1 help"];
}

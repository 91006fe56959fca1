import type { ReactNode } from "react";
import { isRoomOrGroup, parseTarget } from "../../protocol/model/names.js";
import { escapeControls } from "../../text/display.js";
import { plural } from "../../text/plural.js";
import { useAppState } from "../hooks/use-model.js";
import { conversationNamed } from "../state/conversations.js";
import type { State } from "../state/state.js";
import { Transcript } from "../state/transcript.js";
import { clockOf, dayOf, formatCount } from "../text/format.js";
import { cut, widthOf } from "../text/graphemes.js";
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
  const start = span(` ${escapeControls(name)}`, "strong");
  // A long topic leaves room for the shortest hint.
  const room = state.size.columns - widthOf(start.text) - widthOf(hints.at(-1) ?? "") - 6;
  const left = [start, span(note ? `  ${cut(escapeControls(note), Math.max(room, 24))}` : "", "muted")];
  const rights = hints.map((hint) => [span(`${hint} `, "muted")]);
  return <Line onBar width={state.size.columns} spans={spread(state.size.columns, left, ...rights)} />;
}

function headingOf(state: State): Heading {
  const { view, current } = state;
  switch (view.name) {
    case "chat":
    case "bare": {
      const note = [whoCanRead(state), conversationNamed(state, current).topic].filter(Boolean).join(" · ");
      return { name: current, note, hints: chatHints(state) };
    }
    case "rooms":
      return { name: "Rooms", hints: ["↑↓ choose · Enter joins · Esc closes", "Enter joins"] };
    case "mentions": {
      const listed = view.hits?.filter((hit) => hit.unread).length ?? 0;
      // Older mentions are not loaded yet, but the rooms' counts include them.
      const rooms = view.more ? state.conversations.filter(({ name }) => isRoomOrGroup(name)) : [];
      const unread = Math.max(
        listed,
        rooms.reduce((sum, { mentions }) => sum + mentions, 0),
      );
      const hints = ["↑↓ choose · Enter jumps · Esc closes", "Enter jumps"];
      return {
        name: "Mentions",
        note: view.hits ? (unread > 0 ? `● ${unread.toLocaleString("en-US")} unread` : "none unread") : "",
        hints: unread > 0 ? ["↑↓ choose · Enter jumps · /mentions read · Esc closes", ...hints] : hints,
      };
    }
    case "help":
      return { name: "Help", hints: ["Esc closes"] };
    case "counters":
      return { name: "Port counters", note: "every program's traffic", hints: ["Esc closes"] };
    case "fabric":
      return {
        name: "Fabric",
        note: view.filter,
        hints: [
          "Tab map · ↑↓ choose · /peers WORD filters · Esc closes",
          "Tab map · Esc closes",
          "Esc closes",
        ],
      };
    case "map":
      return {
        name: "Fabric map",
        note: state.map ? plural(state.map.nodes.length, "node") : "",
        hints: view.details
          ? ["Arrows choose · Esc goes back", "Esc goes back"]
          : ["Arrows choose · Enter details · Tab links · Esc closes", "Enter details"],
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
  if (selected?.replyTo) return [`Enter goes to what it answers · ${selected.id}`, "Enter jumps"];
  if (selected) return [`${dayOf(selected.time)} ${clockOf(selected.time)} · ${selected.id}`, selected.id];
  const { unreadIndex, top, items } = new Transcript(state);
  const first = items[top.index]?.message;
  if (anchor && first) return [dayOf(first.time)];
  if (unread?.count && unreadIndex < top.index) return [`↑ ${formatCount(unread.count)} unread · Alt-U`];
  // The messages may leave no room for a longer welcome.
  if (state.welcoming) return ["Type and press Enter · /rooms lists the rooms · F1 help", "F1 help"];
  return ["F1 help · F2 fabric · F3 mentions", "F1 help · F3 mentions", "F1 help"];
}

import type { ReactNode } from "react";
import { escapeControls } from "../../text/display.js";
import { plural } from "../../text/plural.js";
import { useAppState } from "../hooks/use-model.js";
import type { Area } from "../state/layout.js";
import type { State } from "../state/state.js";
import { roomsToJoin } from "../state/welcome.js";
import { cut, widthOf } from "../text/graphemes.js";
import { cutSpans, type Span, span } from "../text/spans.js";
import { wrap } from "../text/wrap.js";
import { Lines } from "./line.js";

const firstSteps = [
  ["/join ROOM", "enter a room, or make one"],
  ["/query WHO", "talk to one person"],
  ["F1", "see every key and command"],
] as const;

function welcomeRows(state: State, height: number): Span[][] {
  const steps = firstSteps.map(([what, does]) => [span(`  ${what.padEnd(12)}`, "accent"), span(does)]);
  const rows = [
    [span(`Welcome to rdma-chat, ${escapeControls(state.me.user)}.`, "strong")],
    [],
    ...steps,
    [],
  ];
  const rooms = roomsToJoin(state);
  if (rooms.length === 0) return rows;
  const shown = rooms.slice(0, Math.max(1, Math.min(8, height - rows.length - 3)));
  const names = shown.map(({ name }) => cut(escapeControls(name), 24));
  const column = Math.max(12, ...names.map((name) => widthOf(name) + 2));
  const list = shown.map(({ topic, messages }, index) => [
    span(`  ${names[index]}${" ".repeat(column - widthOf(names[index] ?? ""))}`, "accent"),
    span(topic ? escapeControls(topic) : plural(messages, "message"), "muted"),
  ]);
  const more =
    shown.length < rooms.length
      ? [[span(`  and ${rooms.length - shown.length} more, in /rooms`, "muted")]]
      : [];
  return [...rows, [span("Rooms that you can join:")], ...list, ...more, []];
}

/** What stands above the messages, in the `height` rows that they leave free. */
export function Welcome({ width, height }: Area): ReactNode {
  const state = useAppState();
  const { current, welcoming, timeline } = state;
  const isEmpty = timeline.messages.length === 0;
  if (timeline.pendingLoad || !(isEmpty || welcoming)) return null;
  const text = `${isEmpty ? `Nothing in ${escapeControls(current)} yet. ` : ""}Type a message and press Enter, or /help.`;
  const hint = [...wrap(text, width)].slice(0, height).map((row) => [span(row, "muted")]);
  const room = height - hint.length;
  const welcome = welcoming && width >= 40 ? welcomeRows(state, room) : [];
  const rows = [...(welcome.length <= room ? welcome : []), ...hint];
  return <Lines lines={rows.map((row) => cutSpans(row, width))} />;
}

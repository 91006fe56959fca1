import { escapeControls } from "../../text/display.js";
import type { State } from "../state/state.js";
import { span } from "../text/spans.js";
import { wrap } from "../text/wrap.js";
import { statusBar, titleBar } from "./bars.js";
import { fabricRows } from "./fabric.js";
import { inputOf } from "./input.js";
import { type Area, layoutOf } from "./layout.js";
import { noticeRows } from "./notice.js";
import { clusterSections, conversationSections, paneRows } from "./panes.js";
import { blankRow, filled, type Row, textRow } from "./row.js";
import { searchRows } from "./search.js";
import { sheetRows } from "./sheet.js";
import { Transcript } from "./transcript.js";

export interface Piece {
  x: number;
  width: number;
  row: Row;
}

/** The bottom of the window, where the user types. It is cheap, and drawn ahead of the rest. */
export interface Prompt {
  top: number;
  lines: Piece[][];
  cursor: { x: number; y: number } | null;
}

const border = textRow(span("│", "muted"));

function emptyRows({ current, timeline }: State, width: number): Row[] {
  if (timeline.goal) return [];
  const text = `Nothing in ${escapeControls(current)} yet. Type a message and press Enter, or /help.`;
  return [...wrap(text, width)].map((row) => textRow(span(row, "muted")));
}

function mainRows(state: State, area: Area): Row[] {
  const { view, timeline } = state;
  switch (view.name) {
    case "fabric":
      return fabricRows(state, view, area);
    case "search":
      return searchRows(state, view, area);
    case "help":
    case "counters": {
      const rows = sheetRows(state, area.width);
      return rows.slice(Math.max(0, Math.min(view.row, rows.length - area.height)));
    }
    default: {
      const rows = timeline.messages.length > 0 ? new Transcript(state).rows() : emptyRows(state, area.width);
      // A short conversation sits by the input line, where a long one ends.
      const gap = timeline.anchor || view.name === "bare" ? 0 : Math.max(0, area.height - rows.length);
      return [...filled([], gap), ...rows];
    }
  }
}

/** Every line above the prompt, as pieces that tile it. */
export function bodyOf(state: State): Piece[][] {
  const { main, left, right, title } = layoutOf(state);
  const { columns } = state.size;
  const [chats, others] = conversationSections(state);
  const cluster = clusterSections(state, right || left);
  const leftRows = left ? paneRows(right ? [chats, others] : [chats, ...cluster, others], main.height) : [];
  const rightRows = right ? paneRows(cluster, main.height) : [];
  const lines = filled(mainRows(state, main), main.height).map((row, y) => {
    const pieces: Piece[] = [];
    if (left)
      pieces.push({ x: 0, width: left, row: leftRows[y] ?? blankRow }, { x: left, width: 2, row: border });
    pieces.push({ x: main.x, width: main.width + (right ? 1 : 0), row });
    if (right) {
      const x = columns - right;
      pieces.push({ x: x - 1, width: 1, row: border }, { x, width: right, row: rightRows[y] ?? blankRow });
    }
    return pieces;
  });
  return title ? [[{ x: 0, width: columns, row: titleBar(state) }], ...lines] : lines;
}

export function promptOf(state: State): Prompt {
  const { columns, rows } = state.size;
  if (state.view.name === "bare") return { top: rows, lines: [], cursor: null };
  const input = inputOf(state);
  const all = [...noticeRows(state), ...(layoutOf(state).status ? [statusBar(state)] : []), ...input.rows];
  return {
    top: rows - all.length,
    lines: all.map((row) => [{ x: 0, width: columns, row }]),
    cursor: { x: input.cursor.x, y: rows - input.rows.length + input.cursor.y },
  };
}

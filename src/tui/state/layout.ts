import { noticeRows } from "./notice.js";
import { inputOf } from "./prompt.js";
import type { State } from "./state.js";

// Scrolling has to know the size of the transcript before anything is drawn. So the sizes of the window's
// parts are worked out here, and the components give them to their boxes.

export interface Area {
  width: number;
  height: number;
}

export interface Layout {
  main: Area;
  /** The width inside the left pane, or 0 if the window is too small for it. */
  left: number;
  /** The same for the right pane. If there is none, its lists move to the left pane. */
  right: number;
  hasTitleBar: boolean;
  hasStatusBar: boolean;
}

/** A side pane's border and margin take this many columns. */
const paneEdge = 2;

function paneWidths({ size: { columns, rows }, view, peers }: State): [left: number, right: number] {
  if (view.name !== "chat" || columns < 72 || rows < 8) return [0, 0];
  // A node's row has a mark, its name, a transport and a round-trip time.
  const forNodes = 15 + peers.reduce((most, { node }) => Math.max(most, node?.length ?? 0), 6);
  if (columns < 120) return [Math.min(forNodes, Math.floor(columns / 3)), 0];
  return [
    columns < 160 ? 20 : 26,
    Math.max(columns < 160 ? 24 : 30, Math.min(forNodes, Math.floor(columns / 4))),
  ];
}

export function layoutOf(state: State): Layout {
  const { columns, rows } = state.size;
  if (state.view.name === "bare") {
    return {
      main: { width: columns, height: rows },
      left: 0,
      right: 0,
      hasTitleBar: false,
      hasStatusBar: false,
    };
  }
  const [left, right] = paneWidths(state);
  const [hasTitleBar, hasStatusBar] = [rows >= 8, rows >= 3];
  const usedRows =
    Number(hasTitleBar) + Number(hasStatusBar) + noticeRows(state).length + inputOf(state).rows.length;
  const width = columns - (left && left + paneEdge) - (right && right + paneEdge);
  return { main: { width, height: Math.max(0, rows - usedRows) }, left, right, hasTitleBar, hasStatusBar };
}

/** The first row to show of a list, so that the chosen row stays near the middle. */
export function firstVisibleRow(chosen: number, total: number, height: number): number {
  return Math.max(0, Math.min(chosen - Math.floor(height / 2), total - height));
}

import type { State } from "../state/state.js";
import { inputOf } from "./input.js";
import { noticeRows } from "./notice.js";

export interface Area {
  x: number;
  y: number;
  width: number;
  height: number;
}

export interface Layout {
  main: Area;
  /** The widths of the side panes; 0 where one has folded away. With no right pane, the left has its lists too. */
  left: number;
  right: number;
  title: boolean;
  status: boolean;
}

export function paneWidths({ size: { columns, rows }, view, peers }: State): [left: number, right: number] {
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
      main: { x: 0, y: 0, width: columns, height: rows },
      left: 0,
      right: 0,
      title: false,
      status: false,
    };
  }
  const [left, right] = paneWidths(state);
  const [title, status] = [rows >= 8, rows >= 3];
  const taken = Number(title) + Number(status) + noticeRows(state).length + inputOf(state).rows.length;
  // A pane comes with a border and a margin.
  const x = left && left + 2;
  const width = columns - x - (right && right + 2);
  return {
    main: { x, y: Number(title), width, height: Math.max(0, rows - taken) },
    left,
    right,
    title,
    status,
  };
}

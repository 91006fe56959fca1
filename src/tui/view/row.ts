import type { Span, Tone } from "../text/spans.js";

export interface Cell {
  spans: Span[];
  /** If left out, the cell takes the room that the others leave. */
  width?: number;
  right?: boolean;
}

/** One row of one pane, as plain data.  */
export type Row =
  /** With `runsOn`, the next row is the same line, and the terminal is told so for the sake of copying. */
  | { kind: "text"; spans: Span[]; runsOn?: boolean }
  | { kind: "bar"; spans: Span[] }
  | { kind: "rule"; label: string; tone: Tone }
  | { kind: "cells"; cells: Cell[] };

export function textRow(...spans: Span[]): Row {
  return { kind: "text", spans };
}

export const blankRow = textRow();

/** The first `height` rows, with blank ones to make up the number. */
export function filled(rows: readonly Row[], height: number): Row[] {
  return Array.from({ length: height }, (_, index) => rows[index] ?? blankRow);
}

/** The first row of a window that keeps the chosen row near its middle. */
export function windowStart(chosen: number, total: number, height: number): number {
  return Math.max(0, Math.min(chosen - Math.floor(height / 2), total - height));
}

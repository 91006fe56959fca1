import stringWidth from "string-width";
import textTable from "text-table";
import { escapeControls } from "../../text/display.js";
import { paint, print, type Style } from "./output.js";

/** Null is printed as a dash, so that awk finds every column. */
export type Cell = string | number | null | { text: string; style: Style | undefined };

function formatCell(cell: Cell): string {
  if (typeof cell === "object" && cell) return paint(cell.style, escapeControls(cell.text));
  return escapeControls(String(cell ?? "-"));
}

/** Prints aligned columns, with control characters escaped. */
export function printTable(header: string[] | null, rows: Cell[][]): void {
  const lines = header ? [header.map((text): Cell => ({ text, style: "bold" })), ...rows] : rows;
  const cells = lines.map((line) => line.map(formatCell));
  print(textTable(cells, { stringLength: stringWidth }));
}

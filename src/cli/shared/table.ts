import stringWidth from "string-width";
import { escapeControls } from "../../text/display.js";
import { paint, print, type Style } from "./output.js";

/** Null shows as a dash, so that awk finds every column. */
export type Cell = string | number | null | { text: string; style: Style | undefined };

function shown(cell: Cell): { text: string; style?: Style | undefined } {
  if (typeof cell === "object" && cell) return { text: escapeControls(cell.text), style: cell.style };
  return { text: escapeControls(String(cell ?? "-")) };
}

/** Aligned columns of inert text, under a header unless that is null. */
export function printTable(header: string[] | null, rows: Cell[][]): void {
  const head = header ? [header.map((text): Cell => ({ text, style: "bold" }))] : [];
  const lines = [...head, ...rows].map((row) => row.map(shown));
  const widths: number[] = [];
  for (const line of lines) {
    for (const [at, { text }] of line.entries()) widths[at] = Math.max(widths[at] ?? 0, stringWidth(text));
  }
  for (const line of lines) {
    const padded = line.map(
      ({ text, style }, at) => paint(style, text) + " ".repeat((widths[at] ?? 0) - stringWidth(text)),
    );
    print(padded.join("  ").trimEnd());
  }
}

import { fitting, nextBoundary, widthOf } from "./graphemes.js";

const tabColumns = 8;

export function expandTabs(line: string): string {
  if (!line.includes("\t")) return line;
  const parts = line.split("\t");
  const padding = (part: string) => " ".repeat(tabColumns - (widthOf(part) % tabColumns));
  return parts.map((part, index) => (index < parts.length - 1 ? part + padding(part) : part)).join("");
}

interface Wrapping {
  /** The room on the first row, where something else stands before the text. */
  firstColumns?: number;
  /** Fills every row, as a terminal does, and drops no space. */
  anywhere?: boolean;
}

/** Breaks one line into rows, between words where it can. It is lazy, so a folded message costs only its visible rows. */
export function* wrap(line: string, columns: number, options: Wrapping = {}): Generator<string> {
  let room = options.firstColumns ?? columns;
  let start = 0;
  do {
    let { end } = fitting(line, start, room);
    // A grapheme wider than any row still has to go somewhere.
    if (end === start && room >= columns) end = nextBoundary(line, start);
    if (end < line.length && line[end] !== " " && !options.anywhere) {
      const space = line.slice(start, end).lastIndexOf(" ");
      const word = /^\S*/.exec(line.slice(start + space + 1, end + columns))?.[0] ?? "";
      if (space > 0 && widthOf(word) <= columns) end = start + space;
    }
    yield line.slice(start, end);
    start = line[end] === " " && !options.anywhere ? end + 1 : end;
    room = columns;
  } while (start < line.length);
}

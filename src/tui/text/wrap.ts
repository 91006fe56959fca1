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

/**
 * What a row should not end inside, from the largest to the smallest: a word, the Latin part of a text that has
 * no spaces, and a URL.
 */
const unbroken = [/\S+/g, /[!-~]+/g, /\b[a-z]{2,8}:\/\/[!-~]+/g];

/** Moves the end of a row back to the start of what it would split, if that fits on the next row. */
function breakBefore(line: string, start: number, end: number, columns: number, mayBeEmpty: boolean): number {
  const text = line.slice(start, end + columns + 1);
  for (const pattern of unbroken) {
    const split = [...text.matchAll(pattern)].find(
      ({ 0: found, index }) => index + found.length > end - start,
    );
    if (!split || split.index >= end - start || widthOf(split[0]) > columns) continue;
    const length = split.index - Number(text[split.index - 1] === " ");
    if (length > 0 || mayBeEmpty) return start + length;
  }
  return end;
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
      end = breakBefore(line, start, end, columns, room < columns);
    }
    yield line.slice(start, end);
    start = line[end] === " " && !options.anywhere ? end + 1 : end;
    room = columns;
  } while (start < line.length);
}

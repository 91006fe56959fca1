// biome-ignore-all lint/suspicious/noControlCharactersInRegex: finding control characters is this file's job

// Turns what a program printed into the text that a terminal would show.
import { escapeControlsInLines } from "./display.js";
import { Screen, screenHeight } from "./screen.js";
import type { ScreenRow } from "./screen-row.js";

const hiddenTextNote = "[+ hidden text]";

/** Text that has none of these characters needs no screen. */
const needsScreen = /[\x08\r\x0e\x0f\x1b]/;
const progressCounter = /\d ?%|\d\/\d/;
const wordsAndNumbers = /\p{L}+|\p{N}+|\p{Emoji_Presentation}/gu;

/** Whether the row has lost a word or a number. The earlier numbers of a progress counter do not count. */
function hidesText(text: string, hidden: string): boolean {
  if (!hidden) return false;
  const shown = new Set(text.match(wordsAndNumbers));
  const isCounter = progressCounter.test(text);
  for (const [word] of hidden.matchAll(wordsAndNumbers)) {
    if (!shown.has(word) && !(isCounter && /^\d/.test(word))) return true;
  }
  return false;
}

function rowWithNote({ text, hidden }: ScreenRow): string {
  const line = escapeControlsInLines(text);
  if (!hidesText(text, hidden)) return line;
  return line.trim() ? `${line.trimEnd()} ${hiddenTextNote}` : hiddenTextNote;
}

/** Splits a message into lines that are safe to print. A line that hides some of the text ends with a note. */
export function readableLines(text: string): string[] {
  return needsScreen.test(text)
    ? new Screen(text, rowWithNote).lines
    : escapeControlsInLines(text).split("\n");
}

/**
 * Returns the text that a reader sees, which is what searches, patterns and mentions are matched against. It is not
 * safe to print: a control character that has no effect stays as it is, so that its `^@` cannot join the next word.
 */
export function visibleText(text: string): string {
  const drawn = needsScreen.test(text) ? new Screen(text, (row) => row.text).lines.join("\n") : text;
  return drawn.replaceAll("\x07", "");
}

/** In a report of the user's own command, a progress bar that was cleared away needs no note. */
function reportRow(row: ScreenRow): string {
  return progressCounter.test(row.hidden) ? escapeControlsInLines(row.text).trimEnd() : rowWithNote(row);
}

/** Returns the last lines that a command's output leaves on a terminal, without blank lines at the end. */
export function lastLines(output: string, count: number): string[] {
  const text = new Screen(output, reportRow).lines.join("\n").trimEnd();
  return text ? text.split("\n").slice(-count) : [];
}

/** A quick check for output that may overwrite itself. It passes over colours and CRLF, which fill many long logs. */
export function mayRedraw(output: string): boolean {
  return /\x08|\r(?!\n)|\x1b(?!\[[\d;]{0,32}m|\[K|\(B)/.test(output);
}

/**
 * Returns output that draws the same last lines without the frames that were overwritten. It leaves the cursor
 * on the same row, so the rest of the output can follow if that starts with a CR or an LF.
 */
export function withoutStaleFrames(output: string, count: number): string {
  const { lines, rowsBelowCursor } = new Screen(output, reportRow);
  const text = lines.slice(-count - 2 * screenHeight).join("\n");
  return rowsBelowCursor > 0 ? `${text}\x1b[${rowsBelowCursor}A` : text;
}

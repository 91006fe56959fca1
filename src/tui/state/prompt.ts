import { escapeControls } from "../../text/display.js";
import { cut, widthOf } from "../text/graphemes.js";
import { type Span, span } from "../text/spans.js";
import { wrap } from "../text/wrap.js";
import { type Draft, lineEnd, lineStart } from "./editor.js";
import type { State } from "./state.js";

export interface InputLayout {
  rows: Span[][];
  cursor: { x: number; y: number };
}

/** In a huge line, only the blocks of this length around the cursor are laid out. */
const blockLength = 8192;

function shown(text: string): string {
  return escapeControls(text.replaceAll("\t", "    "));
}

function rowsOf(text: string, columns: number): string[] {
  return [...wrap(shown(text), columns, { anywhere: true })];
}

/** The rows near the cursor, and its place in them. */
function nearCursor(draft: Draft, columns: number, most: number) {
  const { text, cursor } = draft;
  const [start, end] = [lineStart(draft), lineEnd(draft)];
  const from = start + Math.max(0, Math.floor((cursor - start) / blockLength) - 1) * blockLength;
  const own = rowsOf(text.slice(from, Math.min(end, cursor + blockLength)), columns);
  let [y, offset] = [0, shown(text.slice(from, cursor)).length];
  for (; y < own.length - 1 && offset >= (own[y]?.length ?? 0); y++) offset -= own[y]?.length ?? 0;
  let x = widthOf(own[y]?.slice(0, offset) ?? "");
  if (x >= columns) [x, y] = [0, own.push("") - 1];

  const lines = (part: string) => part.split("\n");
  const wrapped = (some: string[]) => some.flatMap((line) => rowsOf(line, columns));
  const above = wrapped(lines(text.slice(Math.max(0, start - blockLength), start)).slice(-most - 1, -1));
  const below = wrapped(lines(text.slice(end, end + blockLength)).slice(1, most + 1));
  return { rows: [...above, ...own, ...below], x, y: above.length + y };
}

const layoutCache = new WeakMap<Draft, { key: string; input: InputLayout }>();

/** The rows of the input line that are shown, and the position of the cursor in them. */
export function inputOf({ editor, editing, replying, current, size }: State): InputLayout {
  const name = cut(
    editing ? "edit" : replying ? "reply" : escapeControls(current),
    Math.floor(size.columns / 4),
  );
  const prompt = size.columns < 30 ? "> ".slice(0, size.columns - 1) : `${name}> `;
  const key = `${prompt} ${size.columns} ${size.rows}`;
  const known = layoutCache.get(editor);
  if (known?.key === key) return known.input;

  const indent = widthOf(prompt);
  const most = Math.max(1, Math.min(10, Math.floor(size.rows / 3)));
  const { rows, x, y } = nearCursor(editor, size.columns - indent, most);
  const first = Math.max(0, Math.min(y - Math.floor(most / 2), rows.length - most));
  const margin = (index: number) =>
    index === 0
      ? span(prompt, editing || replying ? "warn" : "accent")
      : span("· ".padStart(indent).slice(0, indent), "muted");
  const input = {
    rows: rows.slice(first, first + most).map((row, index) => [margin(index), span(row)]),
    cursor: { x: indent + x, y: y - first },
  };
  layoutCache.set(editor, { key, input });
  return input;
}

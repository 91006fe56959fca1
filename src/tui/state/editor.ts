import { fitting, nextBoundary, previousBoundary, widthOf } from "../text/graphemes.js";

/** The text being written. The cursor is an index, between two graphemes. */
export interface Draft {
  text: string;
  cursor: number;
}

export interface Editor extends Draft {
  /** What Ctrl-Y brings back. */
  killed: string;
  /** Kills in a row add up, as in readline. */
  killing: boolean;
}

export function draftOf(text: string): Draft {
  return { text, cursor: text.length };
}

export const emptyEditor: Editor = { ...draftOf(""), killed: "", killing: false };

export function lineStart({ text, cursor }: Draft): number {
  return cursor === 0 ? 0 : text.lastIndexOf("\n", cursor - 1) + 1;
}

export function lineEnd({ text, cursor }: Draft): number {
  const end = text.indexOf("\n", cursor);
  return end < 0 ? text.length : end;
}

const letter = /^[\p{L}\p{N}]/u;
const nonSpace = /^\S/;

function wordEdge({ text, cursor }: Draft, step: typeof nextBoundary, word: RegExp): number {
  let index = cursor;
  for (let entered = false; ; ) {
    const next = step(text, index);
    const inside = word.test(text.slice(Math.min(index, next), Math.max(index, next)));
    if (next === index || (entered && !inside)) return index;
    entered = inside;
    index = next;
  }
}

const left = ({ text, cursor }: Draft) => previousBoundary(text, cursor);
const right = ({ text, cursor }: Draft) => nextBoundary(text, cursor);
const wordLeft = (draft: Draft) => wordEdge(draft, previousBoundary, letter);
const wordRight = (draft: Draft) => wordEdge(draft, nextBoundary, letter);

export function replace(editor: Editor, start: number, end: number, text: string): Editor {
  const whole = editor.text.slice(0, start) + text + editor.text.slice(end);
  const after = start + text.length;
  // The change may have joined what stands on both sides of the cursor into one grapheme.
  const cursor = after === 0 ? 0 : Math.max(after, nextBoundary(whole, previousBoundary(whole, after)));
  return { ...editor, text: whole, cursor, killing: false };
}

export function insert(editor: Editor, text: string): Editor {
  return replace(editor, editor.cursor, editor.cursor, text);
}

type Edit = (editor: Editor) => Editor;
type Reach = (draft: Draft) => number;

const move =
  (reach: Reach): Edit =>
  (editor) => ({ ...editor, cursor: reach(editor), killing: false });

const erase =
  (reach: Reach): Edit =>
  (editor) => {
    const to = reach(editor);
    return replace(editor, Math.min(editor.cursor, to), Math.max(editor.cursor, to), "");
  };

const kill =
  (reach: Reach): Edit =>
  (editor) => {
    const { text, cursor } = editor;
    const to = reach(editor);
    if (to === cursor) return editor;
    const earlier = editor.killing ? editor.killed : "";
    const killed = to < cursor ? text.slice(to, cursor) + earlier : earlier + text.slice(cursor, to);
    return { ...erase(() => to)(editor), killed, killing: true };
  };

function transpose(editor: Editor): Editor {
  const { text } = editor;
  const middle = editor.cursor === lineEnd(editor) ? left(editor) : editor.cursor;
  if (middle <= lineStart(editor)) return editor;
  const [start, end] = [previousBoundary(text, middle), nextBoundary(text, middle)];
  return replace(editor, start, end, text.slice(middle, end) + text.slice(start, middle));
}

/** Empties the line. Ctrl-Y undoes it. */
export function clear(editor: Editor): Editor {
  return { ...emptyEditor, killed: editor.text };
}

const bindings: [string, Edit][] = [
  ["left ctrl-b", move(left)],
  ["right ctrl-f", move(right)],
  ["alt-b ctrl-left", move(wordLeft)],
  ["alt-f ctrl-right", move(wordRight)],
  ["home ctrl-a", move(lineStart)],
  ["end ctrl-e", move(lineEnd)],
  ["backspace", erase(left)],
  ["delete ctrl-d", erase(right)],
  ["ctrl-w", kill((draft) => wordEdge(draft, previousBoundary, nonSpace))],
  ["alt-backspace", kill(wordLeft)],
  ["alt-d ctrl-delete", kill(wordRight)],
  ["ctrl-u", kill((draft) => Math.min(lineStart(draft), left(draft)))],
  ["ctrl-k", kill((draft) => Math.max(lineEnd(draft), right(draft)))],
  ["ctrl-y", (editor) => insert(editor, editor.killed)],
  ["ctrl-t", transpose],
  ["alt-enter shift-enter", (editor) => insert(editor, "\n")],
];

export const edits = new Map(bindings.flatMap(([keys, edit]) => keys.split(" ").map((key) => [key, edit])));

/** The same column one line up or down; null where the draft has no such line. */
export function moveByLine(editor: Editor, direction: -1 | 1): Editor | null {
  const { text, cursor } = editor;
  const inside = direction < 0 ? lineStart(editor) - 1 : lineEnd(editor) + 1;
  if (inside < 0 || inside > text.length) return null;
  const column = widthOf(text.slice(lineStart(editor), cursor));
  const start = lineStart({ text, cursor: inside });
  const line = text.slice(start, lineEnd({ text, cursor: inside }));
  return move(() => start + fitting(line, 0, column).end)(editor);
}

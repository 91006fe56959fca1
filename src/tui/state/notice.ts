import { escapeControls } from "../../text/display.js";
import { cut, widthOf } from "../text/graphemes.js";
import { type Span, span } from "../text/spans.js";
import { wrap } from "../text/wrap.js";
import { type Completion, pathAt } from "./completion.js";
import type { State } from "./state.js";

function choicesRow({ choices, index }: Completion, isPath: boolean, columns: number): Span[] {
  const label = (choice: string) =>
    escapeControls(isPath ? (/[^/]*\/?$/.exec(choice)?.[0] ?? choice) : choice.trim());
  const labels = choices.slice(Math.max(0, index - 20), index + 40).map(label);
  const chosen = Math.min(index, 20);
  let first = 0;
  while (first < chosen && widthOf(labels.slice(first, chosen + 1).join("  ")) >= columns) first++;
  const spans = labels.map((text, at) => [span(text, at === chosen ? "selected" : "muted"), span("  ")]);
  return spans.slice(first).flat();
}

/** The rows above the status line. They show the choices that Tab offers, or the last answer or error. */
export function noticeRows({ completion, editor, notice, size: { columns, rows } }: State): Span[][] {
  const room = rows < 4 ? 0 : Math.min(6, Math.ceil(rows / 4));
  if (completion && room > 0)
    return [choicesRow(completion, pathAt(editor) !== null && completion.start > 0, columns)];
  if (!notice) return [];
  const text = escapeControls(cut(notice.text.replaceAll("\n", " "), room * columns));
  const lines = [...wrap(text, columns)];
  return lines
    .slice(0, room)
    .map((line, index) => (index === room - 1 ? cut(lines.slice(index).join(" "), columns) : line))
    .map((line) => [span(line, notice.tone)]);
}

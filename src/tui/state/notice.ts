import { escapeControls } from "../../text/display.js";
import { cut, widthOf } from "../text/graphemes.js";
import { cutSpans, type Span, span } from "../text/spans.js";
import { wrap } from "../text/wrap.js";
import { type Completion, pathAt } from "./completion.js";
import { quoteSpans } from "./message-labels.js";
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

/** The rows above the status line. They show the choices that Tab offers, the last answer or error, or what is being answered. */
export function noticeRows({
  completion,
  editor,
  notice,
  replying,
  aimedAt,
  timeline,
  size: { columns, rows },
}: State): Span[][] {
  const room = rows < 4 ? 0 : Math.min(6, Math.ceil(rows / 4));
  if (completion && room > 0)
    return [choicesRow(completion, pathAt(editor) !== null && completion.start > 0, columns)];
  const chosen = aimedAt ?? (notice ? null : replying);
  if (chosen && room > 0 && notice?.tone !== "error") {
    // The loaded message is the one that an edit or a delete changes.
    const answered = timeline.messages.findLast(({ id }) => id === chosen.id) ?? chosen;
    return [cutSpans(quoteSpans(answered), columns)];
  }
  if (!notice) return [];
  const text = escapeControls(cut(notice.text.replaceAll("\n", " "), room * columns));
  const lines = [...wrap(text, columns)];
  return lines
    .slice(0, room)
    .map((line, index) => (index === room - 1 ? cut(lines.slice(index).join(" "), columns) : line))
    .map((line) => [span(line, notice.tone)]);
}

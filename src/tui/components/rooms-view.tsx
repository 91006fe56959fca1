import type { ReactNode } from "react";
import { escapeControls } from "../../text/display.js";
import { useAppState } from "../hooks/use-model.js";
import { type Area, firstVisibleRow } from "../state/layout.js";
import { formatCount } from "../text/format.js";
import { widthOf } from "../text/graphemes.js";
import { span } from "../text/spans.js";
import { unreadLabel } from "./labels.js";
import { Cell, TableRow } from "./line.js";

/** Every room and direct conversation, with its topic. */
export function RoomsView({ row, area: { width, height } }: { row: number; area: Area }): ReactNode {
  const { conversations } = useAppState();
  const first = firstVisibleRow(row, conversations.length, height);
  const shown = conversations.slice(first, first + height);
  const nameWidth = Math.min(
    Math.floor(width / 3),
    Math.max(...shown.map(({ name }) => widthOf(escapeControls(name)))),
  );
  const isWide = width >= 60;
  return shown.map((conversation, index) => {
    const { name, joined, messages, topic } = conversation;
    const isChosen = first + index === row;
    return (
      <TableRow key={name}>
        <Cell width={1} spans={[span(isChosen ? "›" : "", "accent")]} />
        <Cell width={nameWidth} spans={[span(escapeControls(name), isChosen ? "selected" : "plain")]} />
        {isWide && (
          <Cell
            width={13}
            alignRight
            spans={[span(`${formatCount(messages)} message${messages === 1 ? " " : "s"}`, "muted")]}
          />
        )}
        {isWide && (
          <Cell width={12} spans={joined ? unreadLabel(conversation) : [span("(not joined)", "muted")]} />
        )}
        <Cell spans={[span(escapeControls(topic ?? ""))]} />
      </TableRow>
    );
  });
}

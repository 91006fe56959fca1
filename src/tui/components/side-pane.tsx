import { Box } from "ink";
import type { ReactNode } from "react";
import { firstVisibleRow } from "../state/layout.js";
import { cutSpans, type Span, span, spansWidth } from "../text/spans.js";
import { Line } from "./line.js";
import { useTheme } from "./theme.js";

/** A row of a side pane. The left part is cut short if there is not room for both. */
export interface SideRow {
  left: Span[];
  right?: Span[];
}

/** A titled list in a side pane. It can be long, so only the rows that are shown are asked for. */
export interface SideList {
  title: string;
  note?: string;
  length: number;
  row(index: number): SideRow;
  /** The index of a row that must stay visible. */
  chosen?: number;
}

interface SidePaneProps {
  side: "left" | "right";
  width: number;
  height: number;
  lists: SideList[];
}

export function SidePane({ side, width, height, lists }: SidePaneProps): ReactNode {
  const muted = useTheme().text("muted");
  // A list needs a title, two rows and a gap to be worth showing.
  const shown = lists.filter(({ length }) => length > 0).slice(0, Math.floor((height + 1) / 4) || 1);
  const heights = shareRows(shown, height - (2 * shown.length - 1));
  return (
    <Box
      flexDirection="column"
      width={width + 1}
      flexShrink={0}
      rowGap={1}
      borderStyle="single"
      borderColor={muted.color}
      borderDimColor={muted.dimColor}
      borderTop={false}
      borderBottom={false}
      borderLeft={side === "right"}
      borderRight={side === "left"}
    >
      {shown.map((list, index) => (
        <List key={list.title} list={list} width={width} height={heights[index] ?? 0} />
      ))}
    </Box>
  );
}

/** Hands out the rows one at a time, so that a long list cannot crowd out a short one. */
function shareRows(lists: SideList[], rows: number): number[] {
  const shares = lists.map(() => 0);
  for (let round = 0, left = rows; round < rows; round++) {
    for (const [index, { length }] of lists.entries()) {
      if (left > 0 && round < length) [shares[index], left] = [round + 1, left - 1];
    }
  }
  return shares;
}

function List({ list, width, height }: { list: SideList; width: number; height: number }) {
  const { title, note, length, chosen = 0 } = list;
  const count = height < length && height > 1 ? height - 1 : height;
  const first = firstVisibleRow(chosen, length, count);
  const indexes = Array.from({ length: count }, (_, offset) => first + offset);
  return (
    <Box flexDirection="column" flexShrink={0}>
      <Row width={width} left={[span(` ${title}`, "muted")]} right={note ? [span(note, "muted")] : []} />
      {indexes.map((index) => (
        <Row key={index} width={width} {...list.row(index)} />
      ))}
      {count < height && <Row width={width} left={[span(`   +${length - count} more`, "muted")]} />}
    </Box>
  );
}

function Row({ left, right = [], width }: SideRow & { width: number }) {
  if (right.length === 0) return <Line width={width} spans={left} />;
  const room = width - spansWidth(right) - 1;
  const start = cutSpans(left, room - 1);
  return (
    <Line
      width={width}
      spans={[...start, span(" ".repeat(Math.max(0, room - spansWidth(start)))), ...right]}
    />
  );
}

import { Box, Text } from "ink";
import { memo, type ReactNode } from "react";
import { cut } from "../text/graphemes.js";
import { type Span, span, spansWidth, type Tone } from "../text/spans.js";
import { useTheme } from "./theme.js";

interface LineProps {
  spans: readonly Span[];
  /** Uses the colours of the title bar and the status line. */
  onBar?: boolean;
}

function isSameLine(a: LineProps, b: LineProps): boolean {
  const isSameSpan = ({ text, tone }: Span, index: number) =>
    text === b.spans[index]?.text && tone === b.spans[index].tone;
  return a.onBar === b.onBar && a.spans.length === b.spans.length && a.spans.every(isSameSpan);
}

/** One row of styled text, cut short if it does not fit. Pass users' text through `escapeControls` first. */
export const Line = memo(function Line({ spans, onBar }: LineProps) {
  const theme = useTheme();
  const styled = ({ text, tone }: Span, index: number) =>
    text === "" || (tone === "plain" && !onBar) ? (
      text
    ) : (
      <Text key={index} {...(onBar ? theme.bar(tone) : theme.text(tone))}>
        {text}
      </Text>
    );
  // An empty Text would have no height.
  return <Text wrap="truncate">{spans.some(({ text }) => text) ? spans.map(styled) : " "}</Text>;
}, isSameLine);

/** Rows that have no identity apart from their position. */
export function Lines({ lines }: { lines: readonly (readonly Span[])[] }) {
  return lines.map((spans, index) => <Line key={index} spans={spans} />);
}

/** A line across a pane, with a label near its start. */
export function Divider({ label, tone = "muted", width }: { label: string; tone?: Tone; width: number }) {
  const start = span(cut(`── ${label} `, width), tone);
  return <Line spans={[span(start.text + "─".repeat(width - spansWidth([start])), tone)]} />;
}

/** One row of a table. Its children are cells. */
export function TableRow({ children }: { children: ReactNode }) {
  return (
    <Box height={1} flexShrink={0} columnGap={1}>
      {children}
    </Box>
  );
}

interface CellProps {
  spans: readonly Span[];
  /** Without a width, the cell takes the room that the others leave. */
  width?: number | undefined;
  alignRight?: boolean | undefined;
}

export function Cell({ spans, width, alignRight }: CellProps) {
  return (
    <Box
      width={width ?? 0}
      flexGrow={width === undefined ? 1 : 0}
      justifyContent={alignRight ? "flex-end" : "flex-start"}
    >
      <Line spans={spans} />
    </Box>
  );
}

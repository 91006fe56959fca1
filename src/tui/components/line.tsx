import { Box, Text } from "ink";
import { memo, type ReactNode } from "react";
import { cut } from "../text/graphemes.js";
import { cutSpans, type Span, span, spansWidth, type Tone } from "../text/spans.js";
import { useTheme } from "./theme.js";

interface LineProps {
  spans: readonly Span[];
  /** Give the width if you know it. The line is then about twice as quick to draw. */
  width?: number;
  /** Uses the colours of the title bar and the status line. */
  onBar?: boolean;
}

function isSameLine(a: LineProps, b: LineProps): boolean {
  const isSameSpan = ({ text, tone }: Span, index: number) =>
    text === b.spans[index]?.text && tone === b.spans[index].tone;
  return (
    a.width === b.width &&
    a.onBar === b.onBar &&
    a.spans.length === b.spans.length &&
    a.spans.every(isSameSpan)
  );
}

/** One row of styled text, cut short if it does not fit. Pass users' text through `escapeControls` first. */
export const Line = memo(function Line({ spans, width, onBar }: LineProps): ReactNode {
  const theme = useTheme();
  const texts = (width === undefined ? spans : cutSpans(spans, width)).map(({ text, tone }, index) => (
    <Text key={index} wrap="truncate" {...(onBar ? theme.bar(tone) : theme.text(tone))}>
      {text}
    </Text>
  ));
  // On every frame, Ink measures and parses each outermost Text. That is much quicker for short pieces that
  // are plain ASCII or that rows share. But only a single Text can be cut to a width that Ink works out.
  return (
    <Box height={1} flexShrink={0}>
      {width === undefined ? <Text wrap="truncate">{texts}</Text> : texts}
    </Box>
  );
}, isSameLine);

/** Rows that have no identity apart from their position. */
export function Lines({ lines }: { lines: readonly (readonly Span[])[] }): ReactNode {
  return lines.map((spans, index) => <Line key={index} spans={spans} />);
}

/** A line across a pane, with a label near its start. */
export function Divider({
  label,
  tone = "muted",
  width,
}: {
  label: string;
  tone?: Tone;
  width: number;
}): ReactNode {
  const start = span(cut(`── ${label} `, width), tone);
  return <Line width={width} spans={[span(start.text + "─".repeat(width - spansWidth([start])), tone)]} />;
}

/** One row of a table. Its children are cells. */
export function TableRow({ children }: { children: ReactNode }): ReactNode {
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

export function Cell({ spans, width, alignRight }: CellProps): ReactNode {
  return (
    <Box
      width={width ?? 0}
      flexGrow={width === undefined ? 1 : 0}
      flexDirection="column"
      alignItems={alignRight ? "flex-end" : "stretch"}
    >
      <Line spans={spans} />
    </Box>
  );
}

import { Box, renderToString, Text } from "ink";
import { cut } from "../text/graphemes.js";
import { cutSpans, type Span, spansWidth, type Tone } from "../text/spans.js";
import type { Cell, Row } from "../view/row.js";
import type { Style, Theme } from "./theme.js";

// biome-ignore-start lint/suspicious/noArrayIndexKey: a row is drawn once and never reordered

function Line({ spans, width, style }: { spans: Span[]; width: number; style: (tone: Tone) => Style }) {
  return (
    <Text wrap="truncate">
      {cutSpans(spans, width).map(({ text, tone }, index) => (
        <Text key={index} {...style(tone)}>
          {text}
        </Text>
      ))}
    </Text>
  );
}

function Cells({ cells, width, theme }: { cells: Cell[]; width: number; theme: Theme }) {
  const spare = cells.reduce((room, cell) => room - (cell.width ?? 0), width - cells.length + 1);
  const shown = cells.filter((cell) => (cell.width ?? spare) > 0);
  return (
    <Box columnGap={1}>
      {shown.map(({ spans, width = spare, right }, index) => (
        <Box key={index} width={width} flexShrink={0} justifyContent={right ? "flex-end" : "flex-start"}>
          <Line spans={spans} width={width} style={theme.text} />
        </Box>
      ))}
    </Box>
  );
}

// biome-ignore-end lint/suspicious/noArrayIndexKey: see above

function Rule({ label, tone, width, theme }: { label: string; tone: Tone; width: number; theme: Theme }) {
  const start = [{ text: cut(`── ${label} `, width), tone }];
  const rest = { text: "─".repeat(width - spansWidth(start)), tone };
  return <Line spans={[...start, rest]} width={width} style={theme.text} />;
}

function LaidOut({
  row,
  width,
  theme,
}: {
  row: Exclude<Row, { kind: "text" }>;
  width: number;
  theme: Theme;
}) {
  switch (row.kind) {
    case "bar":
      return <Line spans={row.spans} width={width} style={theme.bar} />;
    case "rule":
      return <Rule label={row.label} tone={row.tone} width={width} theme={theme} />;
    case "cells":
      return <Cells cells={row.cells} width={width} theme={theme} />;
  }
}

/** Gives the function that draws one row, as text with styles. */
export function rowDrawer(theme: Theme): (row: Row, width: number) => string {
  // Ink takes a millisecond over a row, which is too long for a page of them. Running text needs no
  // layout, so Ink draws a sample of each tone, and the text takes the sample's place.
  const samples = new Map<Tone, string[]>();
  const styled = ({ text, tone }: Span) => {
    const around = samples.get(tone) ?? renderToString(<Text {...theme.text(tone)}>@</Text>).split("@");
    samples.set(tone, around);
    return around.join(text);
  };
  return (row, width) =>
    row.kind === "text"
      ? cutSpans(row.spans, width).map(styled).join("")
      : renderToString(<LaidOut row={row} width={width} theme={theme} />, { columns: width });
}

import { Box } from "ink";
import type { ReactNode } from "react";
import { useAppState } from "../hooks/use-model.js";
import { useWholeFrames } from "../hooks/use-terminal.js";
import { Transcript } from "../state/transcript.js";
import { type Span, spansWidth } from "../text/spans.js";
import { Line } from "./line.js";

/**
 * The conversation with no frame, for copying. A terminal copies a long line in one piece only if it has
 * wrapped the line itself, so each line gets a box of its full width, even beyond the edge of the window.
 *
 * Ink counts such a line as one row. The frame therefore starts with one blank row for each wrap, and
 * those rows scroll off the top as the terminal wraps.
 */
export function BareView(): ReactNode {
  const state = useAppState();
  const rows = new Transcript(state).visibleRows().filter((row) => "spans" in row);
  const lines: { key: string; spans: Span[] }[] = [];
  for (const [index, { key, spans }] of rows.entries()) {
    if (rows[index - 1]?.continues) lines.at(-1)?.spans.push(...spans);
    else lines.push({ key, spans: [...spans] });
  }

  // Ink cannot update wrapped lines in place.
  useWholeFrames(JSON.stringify(lines));

  return (
    <Box flexDirection="column" height={state.size.rows} paddingTop={rows.length - lines.length}>
      {lines.map(({ key, spans }) => (
        <Box key={key} width={Math.max(1, spansWidth(spans))} flexShrink={0}>
          <Line spans={spans} />
        </Box>
      ))}
    </Box>
  );
}

import { Box } from "ink";
import type { ReactNode } from "react";
import { useAppState } from "../hooks/use-model.js";
import type { Area } from "../state/layout.js";
import { Transcript } from "../state/transcript.js";
import { Divider, Line } from "./line.js";
import { Welcome } from "./welcome.js";

/** The open conversation. Only the visible rows are mounted, so its length makes no difference to a frame. */
export function ChatView({ area: { width, height } }: { area: Area }): ReactNode {
  const state = useAppState();
  const { anchor } = state.timeline;
  const rows = new Transcript(state).visibleRows();
  return (
    // A short conversation sits just above the input line, where a long one ends.
    <Box flexDirection="column" height={height} justifyContent={anchor ? "flex-start" : "flex-end"}>
      {!anchor && <Welcome width={width} height={height - rows.length} />}
      {rows.map((row) =>
        "spans" in row ? (
          <Line key={row.key} spans={row.spans} width={width} />
        ) : (
          <Divider key={row.key} label={row.label} tone={row.tone} width={width} />
        ),
      )}
    </Box>
  );
}

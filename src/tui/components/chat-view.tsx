import { Box } from "ink";
import type { ReactNode } from "react";
import { escapeControls } from "../../text/display.js";
import { useAppState } from "../hooks/use-model.js";
import type { Area } from "../state/layout.js";
import { Transcript } from "../state/transcript.js";
import { span } from "../text/spans.js";
import { wrap } from "../text/wrap.js";
import { Divider, Line, Lines } from "./line.js";

/** The open conversation. Only the visible rows are mounted, so its length makes no difference to a frame. */
export function ChatView({ area: { width, height } }: { area: Area }): ReactNode {
  const state = useAppState();
  const { messages, anchor, pendingLoad } = state.timeline;
  const hint = `Nothing in ${escapeControls(state.current)} yet. Type a message and press Enter, or /help.`;
  return (
    // A short conversation sits just above the input line, where a long one ends.
    <Box flexDirection="column" height={height} justifyContent={anchor ? "flex-start" : "flex-end"}>
      {messages.length === 0 && !pendingLoad && (
        <Lines lines={[...wrap(hint, width)].slice(0, height).map((text) => [span(text, "muted")])} />
      )}
      {new Transcript(state)
        .visibleRows()
        .map((row) =>
          "spans" in row ? (
            <Line key={row.key} spans={row.spans} width={width} />
          ) : (
            <Divider key={row.key} label={row.label} tone={row.tone} width={width} />
          ),
        )}
    </Box>
  );
}

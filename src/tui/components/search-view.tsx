import { Box } from "ink";
import type { ReactNode } from "react";
import { conversationOf } from "../../protocol/model/visibility.js";
import { escapeControls } from "../../text/display.js";
import { readableLines } from "../../text/terminal-output.js";
import { useAppState } from "../hooks/use-model.js";
import { type Area, firstVisibleRow } from "../state/layout.js";
import { senderOf, senderTone } from "../state/message-rows.js";
import { type Search, wordsPattern } from "../state/search.js";
import { clockOf, shortDayOf } from "../text/format.js";
import { widthOf } from "../text/graphemes.js";
import { cutSpans, highlight, span } from "../text/spans.js";
import { Cell, Line, TableRow } from "./line.js";

/** The hits of a search, with the newest at the bottom. */
export function SearchView({ search, area: { width, height } }: { search: Search; area: Area }): ReactNode {
  const { me } = useAppState();
  const { words, hits, row } = search;
  if (!hits?.length) {
    return <Line spans={[span(hits ? " No message has all of those words." : " Searching…", "muted")]} />;
  }
  const pattern = wordsPattern(words);
  const first = firstVisibleRow(row, hits.length, height);
  const shown = hits
    .slice(first, first + height)
    .map((hit) => ({ hit, conversation: escapeControls(conversationOf(hit, me)) }));
  const columnWidth = (texts: string[]) => Math.min(Math.max(...texts.map(widthOf)), Math.floor(width / 5));
  const conversationWidth = columnWidth(shown.map(({ conversation }) => conversation));
  const senderWidth = columnWidth(shown.map(({ hit }) => senderOf(hit)));
  const isWide = width >= 60;
  return (
    <Box flexDirection="column-reverse">
      {shown.map(({ hit, conversation }) => {
        const isChosen = hit === hits[row];
        const when = `${shortDayOf(hit.time).padStart(6)} ${clockOf(hit.time)}`;
        const text = readableLines(hit.text || (hit.file?.name ?? "")).join(" ");
        return (
          <TableRow key={hit.id}>
            <Cell width={1} spans={[span(isChosen ? "›" : "", "accent")]} />
            {isWide && <Cell width={12} spans={[span(when, isChosen ? "selected" : "muted")]} />}
            <Cell width={conversationWidth} spans={[span(conversation)]} />
            {isWide && <Cell width={senderWidth} spans={[span(senderOf(hit), senderTone(hit))]} />}
            <Cell spans={cutSpans(highlight(text, "plain", pattern, "mention"), width)} />
          </TableRow>
        );
      })}
    </Box>
  );
}

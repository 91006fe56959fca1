import { Box } from "ink";
import type { ReactNode } from "react";
import { conversationOf } from "../../protocol/model/visibility.js";
import { escapeControls } from "../../text/display.js";
import { readableLines } from "../../text/terminal-output.js";
import { useAppState } from "../hooks/use-model.js";
import { type Area, firstVisibleRow } from "../state/layout.js";
import { senderOf, senderTone } from "../state/message-labels.js";
import { type HitsView, patternOf } from "../state/search.js";
import { clockOf, shortDayOf } from "../text/format.js";
import { widthOf } from "../text/graphemes.js";
import { cutSpans, highlight, span } from "../text/spans.js";
import { Cell, Line, TableRow } from "./line.js";

const nothingFound = {
  search: " No message has all of those words.",
  mentions: " Nothing names you or answers you yet. /highlight WORD adds a word to look for.",
};

/** The hits of a search or the user's mentions, with the newest at the bottom. */
export function SearchView({ search, area: { width, height } }: { search: HitsView; area: Area }): ReactNode {
  const state = useAppState();
  const { me } = state;
  const { name, query, hits, row } = search;
  if (!hits?.length) {
    const hasTerms = Object.keys(query).some((key) => key !== "search");
    const text = !hits ? " Searching…" : hasTerms ? " No message matches." : nothingFound[name];
    return <Line spans={[span(text, "muted")]} />;
  }
  const pattern = patternOf(state, search);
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
        const labels = [
          span(
            hit.level === "info" ? "" : `${hit.level.toUpperCase()} `,
            hit.level === "info" ? "plain" : hit.level,
          ),
          span(name === "mentions" && hit.replyToUser === me.user ? "(reply) " : "", "muted"),
        ];
        return (
          <TableRow key={hit.id}>
            <Cell width={1} spans={[span(isChosen ? "›" : "", "accent")]} />
            {name === "mentions" && <Cell width={1} spans={[span(hit.unread ? "●" : "", "warn")]} />}
            {isWide && <Cell width={12} spans={[span(when, isChosen ? "selected" : "muted")]} />}
            <Cell width={conversationWidth} spans={[span(conversation)]} />
            {isWide && <Cell width={senderWidth} spans={[span(senderOf(hit), senderTone(hit))]} />}
            <Cell spans={cutSpans([...labels, ...highlight(text, "plain", pattern, "mention")], width)} />
          </TableRow>
        );
      })}
    </Box>
  );
}

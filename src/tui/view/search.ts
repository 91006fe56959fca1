import { conversationOf } from "../../protocol/model/visibility.js";
import { escapeControls, readableLines } from "../../text/display.js";
import { type Search, wordsPattern } from "../state/search.js";
import type { State } from "../state/state.js";
import { clockOf, shortDayOf } from "../text/figures.js";
import { widthOf } from "../text/graphemes.js";
import { highlight, span } from "../text/spans.js";
import type { Area } from "./layout.js";
import { senderOf, senderTone } from "./message.js";
import { type Cell, type Row, textRow, windowStart } from "./row.js";

export function searchRows({ me }: State, { words, hits, row }: Search, { width, height }: Area): Row[] {
  if (!hits?.length)
    return [textRow(span(hits ? " No message has all of those words." : " Searching…", "muted"))];
  const pattern = wordsPattern(words);
  const start = windowStart(row, hits.length, height);
  const shown = hits
    .slice(start, start + height)
    .map((hit) => ({ hit, place: escapeControls(conversationOf(hit, me)) }));
  const column = (texts: string[]) => Math.min(Math.max(...texts.map(widthOf)), Math.floor(width / 5));
  const placeWidth = column(shown.map(({ place }) => place));
  const senderWidth = column(shown.map(({ hit }) => senderOf(hit)));
  const rows = shown.map(({ hit, place }, index): Row => {
    const chosen = start + index === row;
    const when = `${shortDayOf(hit.time).padStart(6)} ${clockOf(hit.time)}`;
    const text = readableLines(hit.text || (hit.file?.name ?? "")).join(" ");
    const cells: Cell[] = [
      { spans: [span(chosen ? "›" : "", "accent")], width: 1 },
      { spans: [span(when, chosen ? "selected" : "muted")], width: 12 },
      { spans: [span(place)], width: placeWidth },
      { spans: [span(senderOf(hit), senderTone(hit))], width: senderWidth },
      { spans: highlight(text, "plain", pattern, "mention") },
    ];
    return { kind: "cells", cells: width < 60 ? cells.filter((_, at) => at % 2 === 0) : cells };
  });
  return rows.reverse();
}

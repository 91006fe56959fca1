import { cut, widthOf } from "./graphemes.js";

/** What a piece of text means. The theme says how that looks; a number is a sender's colour. */
export type Tone =
  | "plain"
  | "muted"
  | "strong"
  | "action"
  | "code"
  | "accent"
  | "good"
  | "warn"
  | "error"
  | "mention"
  | "selected"
  | number;

/** A piece of text on one row. It must hold no control characters. */
export interface Span {
  text: string;
  tone: Tone;
}

export function span(text: string, tone: Tone = "plain"): Span {
  return { text, tone };
}

export function spansWidth(spans: readonly Span[]): number {
  return spans.reduce((sum, { text }) => sum + widthOf(text), 0);
}

export function cutSpans(spans: readonly Span[], columns: number): Span[] {
  const kept: Span[] = [];
  let room = columns;
  for (const { text, tone } of spans) {
    const shown = cut(text, room);
    if (shown) kept.push(span(shown, tone));
    if (shown !== text) break;
    room -= widthOf(shown);
  }
  return kept;
}

/** Fills the columns with `left`, a gap, and the first of the `rights` that fits. */
export function spread(columns: number, left: Span[], ...rights: Span[][]): Span[] {
  const start = cutSpans(left, columns);
  const room = columns - spansWidth(start);
  const end = rights.find((right) => spansWidth(right) + 2 < room) ?? [];
  return [...start, span(" ".repeat(room - spansWidth(end))), ...end];
}

/** Splits text so that what the pattern finds stands out. The pattern has no groups of its own. */
export function highlight(text: string, tone: Tone, pattern: RegExp, found: Tone): Span[] {
  return text
    .split(new RegExp(`(${pattern.source})`, pattern.flags))
    .map((part, index) => span(part, index % 2 ? found : tone));
}

/** The same name has the same colour in every window, on every node. */
export function toneOfName(name: string): number {
  let hash = 0x811c9dc5;
  for (let index = 0; index < name.length; index++)
    hash = Math.imul(hash ^ name.charCodeAt(index), 0x01000193);
  return (hash >>> 8) % 840;
}

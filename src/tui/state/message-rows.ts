import { type Interests, isSentFromHere } from "../../protocol/model/attention.js";
import type { Message } from "../../protocol/model/message.js";
import { isRoomOrGroup, splitSender } from "../../protocol/model/names.js";
import { deletedLabel, escapeControls } from "../../text/display.js";
import { plural } from "../../text/plural.js";
import { readableLines } from "../../text/terminal-output.js";
import { formatBytes } from "../../text/units.js";
import { fencedBlocks } from "../text/code.js";
import { clockOf } from "../text/format.js";
import { cut, widthOf } from "../text/graphemes.js";
import { cutSpans, type Span, span, spansWidth, type Tone } from "../text/spans.js";
import { styledRows } from "../text/styled-rows.js";
import { expandTabs, wrap } from "../text/wrap.js";
import { attentionOf, needsAttention } from "./authorship.js";
import { type Quote, quoteSpans, reactionsLine, senderOf, senderTone } from "./message-labels.js";

/** One row of a wrapped message. */
export interface MessageRow {
  spans: Span[];
  /** Set in the bare view if the next row continues the same line. */
  continues?: boolean;
}

/** A message can have half a million rows, so a row may be built only when it is asked for. */
export interface MessageRows {
  length: number;
  at(row: number): MessageRow | undefined;
}

/** Everything that a message's rows depend on, apart from the message. */
export interface RowOptions {
  me: Interests;
  width: number;
  senderWidth: number;
  bare: boolean;
  unfolded: boolean;
  selected: boolean;
  delivery: "queued" | "delivered" | undefined;
  /** For a reply, the message that it answers. */
  quote: Quote;
}

/** A message longer than this many rows shows only its start. */
const foldAbove = 12;
const foldTo = 8;
/** In a pane narrower than this, senders have no column of their own. */
const columnsFrom = 70;

function toneOfText({ level, text, from }: Message): Tone {
  if (level !== "info") return level;
  return text.startsWith(`* ${splitSender(from).user} `) ? "action" : "plain";
}

/** A message's lines. Those from `textStart` up to `textEnd` are its text, with a title before and a file after. */
interface Lines {
  lines: readonly string[];
  textStart: number;
  textEnd: number;
}

const lineCache = new WeakMap<Message, Lines>();

function linesOf(message: Message): Lines {
  const lines = lineCache.get(message) ?? splitIntoLines(message);
  lineCache.set(message, lines);
  return lines;
}

function splitIntoLines(message: Message): Lines {
  const { title, text, level, file, deleted, id } = message;
  if (deleted) return { lines: [deletedLabel(message)], textStart: 0, textEnd: 1 };
  const lines = text ? readableLines(text) : [];
  if (title) lines.unshift(escapeControls(title));
  // A block of code starts on a row of its own.
  else if (fencedBlocks(lines)[0]?.start === 0) lines.unshift("");
  const textEnd = Math.max(1, lines.length);
  if (file) lines.push(`[file] ${escapeControls(file.name)} (${formatBytes(file.size)}) · /get ${id}`);
  // The level is also given in words, for a terminal with no colour.
  if (level !== "info") lines[0] = `${level.toUpperCase()} ${lines[0] ?? ""}`;
  return { lines: lines.length > 0 ? lines : [""], textStart: title ? 1 : 0, textEnd };
}

/** The bare view has no margins and no folding, and it breaks lines exactly where a terminal would. */
function bareRows(message: Message, { width }: RowOptions): MessageRows {
  const head = `${clockOf(message.time)} ${senderOf(message)}`;
  const { lines } = linesOf(message);
  const texts: string[] = [];
  const continued = new Set<number>();
  const add = (line: string) => {
    const first = texts.length;
    // Most lines are too short to need measuring, since no character is wider than two columns.
    if (2 * line.length <= width) texts.push(line);
    else for (const text of wrap(line, width, { anywhere: true })) texts.push(text);
    for (let row = first; row < texts.length - 1; row++) continued.add(row);
  };
  add(lines.length > 1 ? head : expandTabs(`${head} ${lines[0]}`));
  // Further lines are indented, so that none can pass for another sender's.
  if (lines.length > 1) for (const line of lines[0] ? lines : lines.slice(1)) add(expandTabs(`  ${line}`));
  return {
    length: texts.length,
    at(row) {
      const [text = "", headLength] = [texts[row], row === 0 ? head.length : 0];
      const spans = [span(text.slice(0, headLength), "strong"), span(text.slice(headLength))];
      return { spans, continues: continued.has(row) };
    },
  };
}

/** What is shown to the left of the text, on the first row and on the others. */
export function margins(message: Message, options: RowOptions): [Span[], Span[]] {
  const { width, me, selected } = options;
  const mentioned = isRoomOrGroup(message.to) && needsAttention(message, me);
  const time = span(clockOf(message.time), selected ? "selected" : "muted");
  const tone = mentioned ? "mention" : senderTone(message);
  const gutter = selected
    ? span("┃ ", "accent")
    : span("│ ", message.level === "info" ? "muted" : message.level);
  if (width < columnsFrom) {
    const sender = [span(cut(senderOf(message), Math.floor(width / 2)), tone), span(" ")];
    return width < 30
      ? [sender, [gutter]]
      : [
          [time, span(" "), ...sender],
          [span("    "), gutter],
        ];
  }
  const column = Math.min(Math.max(options.senderWidth, 10), Math.floor(width / 4), 28);
  const sender = cut(senderOf(message), column);
  const gap = span(" ".repeat(column - widthOf(sender) + 1));
  return [
    [time, gap, span(sender, tone), span(" "), gutter],
    [span(" ".repeat(column + 7)), gutter],
  ];
}

/** What follows the last word of the text. */
function endMarksOf({ tags = [], edited, deleted }: Message, { delivery }: RowOptions): Span[] {
  if (deleted) return [];
  const marks = tags.map((tag) => span(` [${escapeControls(tag)}]`, "muted"));
  if (edited) marks.push(span(" (edited)", "muted"));
  if (delivery) marks.push(delivery === "queued" ? span(" (queued)", "warn") : span(" ✓", "muted"));
  return marks;
}

/** Yields the rows of the title and the text, each with the index of its line. */
function* textRows(
  message: Message,
  me: Interests,
  columns: number,
  firstColumns: number,
): Generator<[number, Span[]]> {
  const { lines, textStart, textEnd } = linesOf(message);
  const tone = message.deleted ? "muted" : message.file && !message.text ? "accent" : toneOfText(message);
  const pattern = needsAttention(message, me) ? attentionOf(me).pattern : undefined;
  const blocks = message.text.includes("```") ? fencedBlocks(lines) : [];
  for (let [line, next] = [0, 0]; line < textEnd; line++) {
    const whole = expandTabs(lines[line] ?? "");
    const block = blocks[next];
    if (line === block?.end) next++;
    else if (block && line > block.start) {
      for (const text of wrap(whole, Math.max(1, columns - 2), { anywhere: true }))
        yield [line, [span("  "), span(text, "code")]];
    } else if (line !== block?.start) {
      const isSerious = message.level !== "info";
      // A whole log in red is hard to read. After the first line, only the gutter shows the level.
      const own = line > 0 && isSerious ? "plain" : line < textStart && !isSerious ? "strong" : tone;
      const wrapping = { columns, firstColumns: line === 0 ? firstColumns : columns, pattern };
      for (const spans of styledRows(whole, own, wrapping)) yield [line, spans];
    }
  }
}

function framedRows(message: Message, options: RowOptions): MessageRows {
  const { me, width } = options;
  const [first, further] = margins(message, options);
  const columns = Math.max(1, width - spansWidth(further));
  const firstColumns = Math.max(0, width - spansWidth(first));
  const { lines, textEnd } = linesOf(message);

  // Leave room for the tick, so that it never needs a row of its own.
  const spare = isSentFromHere(message, me) ? 2 : 0;
  const body: Span[][] = [];
  const most = options.unfolded ? Number.POSITIVE_INFINITY : foldAbove;
  let lineAtFold = 0;
  for (const [line, spans] of textRows(
    message,
    me,
    Math.max(1, columns - spare),
    Math.max(0, firstColumns - spare),
  )) {
    if (body.length === foldTo) lineAtFold = line;
    if (body.push(spans) > most) break;
  }
  if (body.length > most) {
    const hidden = textEnd - lineAtFold;
    body.length = foldTo;
    body.push([span(`… ${hidden > 1 ? plural(hidden, "more line") : "more"} · F4`, "muted")]);
  }
  for (const line of lines.slice(textEnd))
    for (const text of wrap(line, columns)) body.push([span(text, "accent")]);

  // A mark after a block of code would look like a part of it.
  const codeRow =
    message.text.includes("```") && fencedBlocks(lines).at(-1)?.end === lines.length - 1
      ? body.at(-1)
      : undefined;
  for (const mark of endMarksOf(message, options)) {
    const last = body.at(-1) ?? [];
    if (last !== codeRow && spansWidth([...last, mark]) <= (body.length > 1 ? columns : firstColumns))
      last.push(mark);
    else body.push(cutSpans([span(mark.text.slice(1), mark.tone)], columns));
  }
  if (message.reactions)
    for (const text of wrap(reactionsLine(message.reactions, me), columns)) body.push([span(text, "accent")]);

  const above = message.replyTo
    ? [cutSpans([...further.slice(0, -1), ...quoteSpans(options.quote)], width)]
    : [];
  return {
    length: above.length + body.length,
    at: (row) => ({
      spans: above[row] ?? [...(row === above.length ? first : further), ...(body[row - above.length] ?? [])],
    }),
  };
}

const rowCache = new WeakMap<Message, { options: RowOptions; rows: MessageRows }>();

export function messageRows(message: Message, options: RowOptions): MessageRows {
  const known = rowCache.get(message);
  if (
    known &&
    (Object.keys(options) as (keyof RowOptions)[]).every((name) => options[name] === known.options[name])
  )
    return known.rows;
  const rows = options.bare ? bareRows(message, options) : framedRows(message, options);
  rowCache.set(message, { options, rows });
  return rows;
}

import type { Message } from "../../protocol/model/message.js";
import { isRoomOrGroup, splitSender } from "../../protocol/model/names.js";
import type { Reader } from "../../protocol/model/visibility.js";
import { deletedLabel, escapeControls } from "../../text/display.js";
import { readableLines } from "../../text/terminal-output.js";
import { formatBytes } from "../../text/units.js";
import { clockOf, plural } from "../text/format.js";
import { cut, widthOf } from "../text/graphemes.js";
import { rowHighlighter, type Span, span, spansWidth, type Tone, toneOfName } from "../text/spans.js";
import { expandTabs, wrap } from "../text/wrap.js";
import { isSentFromHere, mentionOf, needsAttention } from "./authorship.js";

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
  me: Reader;
  width: number;
  senderWidth: number;
  bare: boolean;
  unfolded: boolean;
  selected: boolean;
  delivery: "queued" | "delivered" | undefined;
}

/** A message longer than this many rows shows only its start. */
const foldAbove = 12;
const foldTo = 8;
/** In a pane narrower than this, senders have no column of their own. */
const columnsFrom = 70;

export function senderOf({ from, via }: Message): string {
  return escapeControls(via ? `${from}/${via}` : from);
}

export function senderTone(message: Message): Tone {
  return toneOfName(senderOf(message));
}

function toneOfText({ level, text, from }: Message): Tone {
  if (level !== "info") return level;
  return text.startsWith(`* ${splitSender(from).user} `) ? "action" : "plain";
}

const lineCache = new WeakMap<Message, readonly string[]>();

function linesOf(message: Message): readonly string[] {
  const lines = lineCache.get(message) ?? splitIntoLines(message);
  lineCache.set(message, lines);
  return lines;
}

function splitIntoLines(message: Message): string[] {
  const { text, level, file, deleted, id } = message;
  if (deleted) return [deletedLabel(message)];
  const lines = text ? readableLines(text) : [];
  if (file) lines.push(`[file] ${escapeControls(file.name)} (${formatBytes(file.size)}) · /get ${id}`);
  // The level is also given in words, for a terminal with no colour.
  if (level !== "info") lines[0] = `${level.toUpperCase()} ${lines[0] ?? ""}`;
  return lines.length > 0 ? lines : [""];
}

/** The bare view has no margins and no folding, and it breaks lines exactly where a terminal would. */
function bareRows(message: Message, { width }: RowOptions): MessageRows {
  const head = `${clockOf(message.time)} ${senderOf(message)}`;
  const lines = linesOf(message);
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
  if (lines.length > 1) for (const line of lines) add(expandTabs(`  ${line}`));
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
function margins(message: Message, options: RowOptions): [Span[], Span[]] {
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

function tagsOf({ edited, deleted }: Message, { delivery }: RowOptions): Span[] {
  if (deleted) return [];
  const tags = edited ? [span(" (edited)", "muted")] : [];
  if (delivery) tags.push(delivery === "queued" ? span(" (queued)", "warn") : span(" ✓", "muted"));
  return tags;
}

function framedRows(message: Message, options: RowOptions): MessageRows {
  const [first, further] = margins(message, options);
  const columns = Math.max(1, options.width - spansWidth(further));
  const firstColumns = Math.max(0, options.width - spansWidth(first));
  const lines = linesOf(message);
  const fileLine = message.file && !message.deleted && lines.length > 1 ? lines.at(-1) : undefined;
  const textLines = fileLine ? lines.length - 1 : lines.length;
  const tone = message.deleted ? "muted" : message.file && !message.text ? "accent" : toneOfText(message);
  const isMention = needsAttention(message, options.me);

  // Leave room for the tick, so that it never needs a row of its own.
  const spare = isSentFromHere(message, options.me) ? 2 : 0;
  const body: Span[][] = [];
  const most = options.unfolded ? Number.POSITIVE_INFINITY : foldAbove;
  let lineAtFold = 0;
  for (let line = 0; line < textLines && body.length <= most; line++) {
    const whole = expandTabs(lines[line] ?? "");
    // A whole log in red is hard to read. After the first line, only the gutter shows the level.
    const own = line > 0 && message.level !== "info" ? "plain" : tone;
    const spansOf = isMention ? rowHighlighter(whole, own, mentionOf(options.me)) : null;
    const wrapping = line === 0 ? { firstColumns: Math.max(0, firstColumns - spare) } : {};
    for (const text of wrap(whole, Math.max(1, columns - spare), wrapping)) {
      if (body.length === foldTo) lineAtFold = line;
      if (body.push(spansOf?.(text) ?? [span(text, own)]) > most) break;
    }
  }
  if (body.length > most) {
    const hidden = textLines - lineAtFold;
    body.length = foldTo;
    body.push([span(`… ${hidden > 1 ? plural(hidden, "more line") : "more"} · Alt-E`, "muted")]);
  }
  if (fileLine) for (const text of wrap(fileLine, columns)) body.push([span(text, "accent")]);

  const tags = tagsOf(message, options);
  const last = body.at(-1) ?? [];
  if (spansWidth([...last, ...tags]) <= (body.length > 1 ? columns : firstColumns)) last.push(...tags);
  else if (tags.length > 0)
    body.push(tags.map(({ text, tone }, index) => span(text.slice(index ? 0 : 1), tone)));
  return {
    length: body.length,
    at: (row) => ({ spans: [...(row === 0 ? first : further), ...(body[row] ?? [])] }),
  };
}

const rowCache = new WeakMap<Message, { key: string; rows: MessageRows }>();

export function messageRows(message: Message, options: RowOptions): MessageRows {
  const { me, width, senderWidth, bare, unfolded, selected, delivery } = options;
  const key = `${me.user} ${me.node} ${width} ${senderWidth} ${bare} ${unfolded} ${selected} ${delivery}`;
  const known = rowCache.get(message);
  if (known?.key === key) return known.rows;
  const rows = options.bare ? bareRows(message, options) : framedRows(message, options);
  rowCache.set(message, { key, rows });
  return rows;
}

import type { Interests } from "../../protocol/model/attention.js";
import type { Message } from "../../protocol/model/message.js";
import { plural } from "../../text/plural.js";
import { dayOf } from "../text/format.js";
import { cutSpans, type Span, span, spansWidth, type Tone } from "../text/spans.js";
import { countsAsUnread } from "./authorship.js";
import { layoutOf } from "./layout.js";
import type { Quote } from "./message-labels.js";
import { type MessageRow, type MessageRows, margins, messageRows, type RowOptions } from "./message-rows.js";
import { type Item, itemsOf, type Run } from "./runs.js";
import type { State } from "./state.js";
import { type Anchor, positionOf } from "./timeline.js";

/** A line across the transcript, at the start of a day or of the unread messages. */
interface Divider {
  label: string;
  tone: Tone;
}

/** A visible row. Its key stays the same while the view scrolls. */
export type TranscriptRow = (MessageRow | Divider) & { key: string };

/** A row of the timeline: an item's index, and a row counted from its first. */
export interface RowPosition {
  index: number;
  row: number;
}

const unreadIndexCache = new WeakMap<readonly Message[], { after: string | null; index: number }>();

function firstUnreadAfter(messages: readonly Message[], after: string | null, me: Interests): number {
  const known = unreadIndexCache.get(messages);
  if (known?.after === after) return known.index;
  const read = positionOf(after);
  const index = messages.findIndex(
    (message) => positionOf(message.cursor) > read && countsAsUnread(message, me),
  );
  unreadIndexCache.set(messages, { after, index });
  return index;
}

/** The row under the newest message of a run. `plus` marks a run that goes on beyond what is loaded. */
function countRow({ count, senders }: Run, plus: string, margin: Span[], width: number): Span[] {
  const number = (value: number) => `${value.toLocaleString("en-US")}${plus}`;
  const all = `${number(count)} similar messages${senders.size > 1 ? ` from ${senders.size} nodes` : ""}`;
  const texts = [`${all} · F4 shows the other ${number(count - 1)}`, `${all} · F4`, `×${number(count)} · F4`];
  const text = texts.find(({ length }) => length <= width - spansWidth(margin)) ?? texts.at(-1) ?? "";
  return cutSpans([...margin, span(text, "muted")], width);
}

/** Measures a state's timeline in rows, for scrolling and drawing. It wraps only the messages that it visits. */
export class Transcript {
  readonly height: number;
  readonly #state: State;
  readonly #width: number;
  readonly items: readonly Item[];
  /** The item that the unread line stands above. It is -1 if the first unread message is not loaded. */
  readonly unreadIndex: number;

  constructor(state: State) {
    const { main } = layoutOf(state);
    const { messages, unread, older } = state.timeline;
    this.#state = state;
    this.#width = main.width;
    this.height = main.height;
    const first = unread ? firstUnreadAfter(messages, unread.after, state.me) : -1;
    this.items = itemsOf(state);
    this.unreadIndex = first < 0 || (first === 0 && older) ? -1 : this.#itemFor(first);
  }

  /** The item that shows the message at this index of the timeline, or else the next one. */
  #itemFor(index: number): number {
    return this.items.findIndex((item) => item.index >= index);
  }

  /** Whether the run at this index may have more messages than are loaded. Only a single message ends every run. */
  #mayContinue(index: number): boolean {
    const { older, newer } = this.#state.timeline;
    const isSingle = ({ run }: Item) => !run;
    const first = older ? this.items.findIndex(isSingle) : 0;
    return first < 0 || index < first || (newer && index > this.items.findLastIndex(isSingle));
  }

  #quoteOf({ replyTo }: Message): Quote {
    const { messages, quoted } = this.#state.timeline;
    return replyTo === undefined
      ? undefined
      : (messages.findLast(({ id }) => id === replyTo) ?? quoted.get(replyTo));
  }

  /** The ids of the messages that visible replies answer, and that have yet to be fetched. */
  missingQuotes(): string[] {
    return this.items
      .slice(this.top.index, this.bottomIndex + 1)
      .flatMap(({ message }) =>
        message.replyTo && this.#quoteOf(message) === undefined ? message.replyTo : [],
      );
  }

  /** The day line and the unread line, which have the rows below zero. */
  #dividers(index: number): Divider[] {
    const { older } = this.#state.timeline;
    const [before, message] = [this.items[index - 1]?.message, this.items[index]?.message];
    if (!message || this.#state.view.name === "bare") return [];

    const dividers: Divider[] = [];
    // Every time zone's midnight falls on a full minute, so most messages need no date calculation.
    const sameMinute = before?.time.slice(0, 16) === message.time.slice(0, 16);
    if (before ? !sameMinute && dayOf(before.time) !== dayOf(message.time) : !older) {
      dividers.push({ label: dayOf(message.time), tone: "muted" });
    }
    if (index === this.unreadIndex) dividers.push({ label: "unread", tone: "accent" });
    return dividers;
  }

  #body(index: number): MessageRows {
    const { me, timeline, view, unfolded, selected, delivery, peers } = this.#state;
    const { message, run } = this.items[index] ?? {};
    if (!message) return [];
    const options: RowOptions = {
      me,
      width: this.#width,
      senderWidth: timeline.senderWidth,
      bare: view.name === "bare",
      unfolded,
      selected: selected === message.id,
      // On a node that has no peers, nothing is waiting to go anywhere.
      delivery: peers.length > 0 ? delivery.get(message.id) : undefined,
      quote: this.#quoteOf(message),
    };
    if (!run) return messageRows(message, options);
    const plus = this.#mayContinue(index) ? "+" : "";
    const margin = options.bare ? [span("  ")] : margins(message, options)[1];
    if (run.hidden) {
      const count = plural(run.count, "hidden message").replace(" ", `${plus} `);
      return [{ spans: cutSpans([...margin.slice(0, -1), span(`┊ ${count}`, "muted")], this.#width) }];
    }
    const rows = messageRows(message, options);
    return {
      length: rows.length + 1,
      at: (row) => (row < rows.length ? rows.at(row) : { spans: countRow(run, plus, margin, this.#width) }),
    };
  }

  /** The position so many rows further down, or up if negative. It stays within the loaded messages. */
  moved(from: RowPosition, rows: number): RowPosition {
    const last = this.items.length - 1;
    let { index } = from;
    let row = from.row + rows;
    while (index > 0 && row < -this.#dividers(index).length) {
      row += this.#dividers(index).length + this.#body(index - 1).length;
      index--;
    }
    while (index < last && row >= this.#body(index).length) {
      row -= this.#body(index).length + this.#dividers(index + 1).length;
      index++;
    }
    return {
      index,
      row: Math.max(0 - this.#dividers(index).length, Math.min(row, this.#body(index).length - 1)),
    };
  }

  /** The top of the window whose bottom is the last loaded row. */
  get lastTop(): RowPosition {
    const index = Math.max(0, this.items.length - 1);
    return this.moved({ index, row: this.#body(index).length }, -this.height);
  }

  get top(): RowPosition {
    const { anchor, messages } = this.#state.timeline;
    if (!anchor) return this.lastTop;
    const index = Math.max(0, this.#itemFor(messages.findIndex(({ id }) => id === anchor.id)));
    return this.moved({ index, row: Math.min(anchor.row, this.#body(index).length - 1) }, 0);
  }

  get bottomIndex(): number {
    return this.moved(this.top, this.height - 1).index;
  }

  reachesEnd(top: RowPosition): boolean {
    return !isAbove(top, this.lastTop);
  }

  /** The nearest top from which this item shows. */
  showing(index: number): RowPosition {
    const { top } = this;
    const start = { index, row: 0 };
    if (isAbove(start, top)) return start;
    const rows = Math.min(this.height, this.#body(index).length);
    const lowest = this.moved({ index, row: rows }, -this.height);
    return isAbove(top, lowest) ? lowest : top;
  }

  anchorAt({ index, row }: RowPosition): Anchor | null {
    const message = this.items[index]?.message;
    return message ? { id: message.id, row } : null;
  }

  /** The rows that the window shows. They are fewer than its height if the messages run out. */
  visibleRows(): TranscriptRow[] {
    const { top, height, items } = this;
    const rows: TranscriptRow[] = [];
    for (let { index } = top; rows.length < height && index < items.length; index++) {
      const [dividers, body] = [this.#dividers(index), this.#body(index)];
      let row = index === top.index ? top.row : -dividers.length;
      for (; row < body.length && rows.length < height; row++) {
        const content = row < 0 ? dividers.at(row) : body.at(row);
        if (content) rows.push({ ...content, key: `${items[index]?.message.id} ${row}` });
      }
    }
    return rows;
  }
}

function isAbove(a: RowPosition, b: RowPosition): boolean {
  return a.index < b.index || (a.index === b.index && a.row < b.row);
}

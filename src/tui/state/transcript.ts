import type { Message } from "../../protocol/model/message.js";
import type { Reader } from "../../protocol/model/visibility.js";
import { dayOf } from "../text/format.js";
import type { Tone } from "../text/spans.js";
import { countsAsUnread } from "./authorship.js";
import { layoutOf } from "./layout.js";
import { type MessageRow, type MessageRows, messageRows } from "./message-rows.js";
import type { State } from "./state.js";
import { type Anchor, positionOf } from "./timeline.js";

/** A line across the transcript, at the start of a day or of the unread messages. */
interface Divider {
  label: string;
  tone: Tone;
}

/** A visible row. Its key stays the same while the view scrolls. */
export type TranscriptRow = (MessageRow | Divider) & { key: string };

/** A row of the timeline: a message's index, and a row counted from its first. */
export interface RowPosition {
  index: number;
  row: number;
}

const unreadIndexCache = new WeakMap<readonly Message[], { after: string | null; index: number }>();

function firstUnreadAfter(messages: readonly Message[], after: string | null, me: Reader): number {
  const known = unreadIndexCache.get(messages);
  if (known?.after === after) return known.index;
  const read = positionOf(after);
  const index = messages.findIndex(
    (message) => positionOf(message.cursor) > read && countsAsUnread(message, me),
  );
  unreadIndexCache.set(messages, { after, index });
  return index;
}

/** Measures a state's timeline in rows, for scrolling and drawing. It wraps only the messages that it visits. */
export class Transcript {
  readonly height: number;
  readonly #state: State;
  readonly #width: number;
  /** The message that the unread line stands above; it is -1 if that message is not loaded. */
  readonly unreadIndex: number;

  constructor(state: State) {
    const { main } = layoutOf(state);
    const { messages, unread, older } = state.timeline;
    this.#state = state;
    this.#width = main.width;
    this.height = main.height;
    const first = unread ? firstUnreadAfter(messages, unread.after, state.me) : -1;
    this.unreadIndex = first === 0 && older ? -1 : first;
  }

  /** The day line and the unread line, which have the rows below zero. */
  #dividers(index: number): Divider[] {
    const { messages, older } = this.#state.timeline;
    const [before, message] = [messages[index - 1], messages[index]];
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
    const message = timeline.messages[index];
    if (!message) return [];
    return messageRows(message, {
      me,
      width: this.#width,
      senderWidth: timeline.senderWidth,
      bare: view.name === "bare",
      unfolded,
      selected: selected === message.id,
      // On a node that has no peers, nothing is waiting to go anywhere.
      delivery: peers.length > 0 ? delivery.get(message.id) : undefined,
    });
  }

  /** The position so many rows further down, or up if negative. It stays within the loaded messages. */
  moved(from: RowPosition, rows: number): RowPosition {
    const last = this.#state.timeline.messages.length - 1;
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
    const index = Math.max(0, this.#state.timeline.messages.length - 1);
    return this.moved({ index, row: this.#body(index).length }, -this.height);
  }

  get top(): RowPosition {
    const { anchor, messages } = this.#state.timeline;
    if (!anchor) return this.lastTop;
    const index = Math.max(
      0,
      messages.findIndex(({ id }) => id === anchor.id),
    );
    return this.moved({ index, row: Math.min(anchor.row, this.#body(index).length - 1) }, 0);
  }

  get bottomIndex(): number {
    return this.moved(this.top, this.height - 1).index;
  }

  reachesEnd(top: RowPosition): boolean {
    return !isAbove(top, this.lastTop);
  }

  /** The nearest top from which this message shows. */
  showing(index: number): RowPosition {
    const { top } = this;
    const start = { index, row: 0 };
    if (isAbove(start, top)) return start;
    const rows = Math.min(this.height, this.#body(index).length);
    const lowest = this.moved({ index, row: rows }, -this.height);
    return isAbove(top, lowest) ? lowest : top;
  }

  anchorAt({ index, row }: RowPosition): Anchor | null {
    const message = this.#state.timeline.messages[index];
    return message ? { id: message.id, row } : null;
  }

  /** The rows that the window shows. They are fewer than its height if the messages run out. */
  visibleRows(): TranscriptRow[] {
    const { top, height } = this;
    const { messages } = this.#state.timeline;
    const rows: TranscriptRow[] = [];
    for (let { index } = top; rows.length < height && index < messages.length; index++) {
      const [dividers, body] = [this.#dividers(index), this.#body(index)];
      let row = index === top.index ? top.row : -dividers.length;
      for (; row < body.length && rows.length < height; row++) {
        const content = row < 0 ? dividers.at(row) : body.at(row);
        if (content) rows.push({ ...content, key: `${messages[index]?.id} ${row}` });
      }
    }
    return rows;
  }
}

function isAbove(a: RowPosition, b: RowPosition): boolean {
  return a.index < b.index || (a.index === b.index && a.row < b.row);
}

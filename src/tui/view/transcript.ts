import type { Message } from "../../protocol/model/message.js";
import type { Reader } from "../../protocol/model/visibility.js";
import { isNews } from "../state/authorship.js";
import type { State } from "../state/state.js";
import { type Anchor, positionOf } from "../state/timeline.js";
import { dayOf } from "../text/figures.js";
import { layoutOf } from "./layout.js";
import { messageRows } from "./message.js";
import type { Row } from "./row.js";

/** A row of the timeline: a message's index, and a row counted from its first. */
export interface Spot {
  index: number;
  row: number;
}

const searched = new WeakMap<readonly Message[], { after: string | null; index: number }>();

function firstNewsAfter(messages: readonly Message[], after: string | null, me: Reader): number {
  const known = searched.get(messages);
  if (known?.after === after) return known.index;
  const read = positionOf(after);
  const index = messages.findIndex((message) => positionOf(message.cursor) > read && isNews(message, me));
  searched.set(messages, { after, index });
  return index;
}

/** One state's timeline as rows. It wraps only the messages that it walks over. */
export class Transcript {
  readonly height: number;
  readonly #state: State;
  readonly #width: number;
  /** The message that the unread line stands above; -1 if none that is loaded. */
  readonly unreadIndex: number;

  constructor(state: State) {
    const { main } = layoutOf(state);
    const { messages, unread, older } = state.timeline;
    this.#state = state;
    this.#width = main.width;
    this.height = main.height;
    const first = unread ? firstNewsAfter(messages, unread.after, state.me) : -1;
    this.unreadIndex = first === 0 && older ? -1 : first;
  }

  /** The day line and the unread line, which have the rows below zero. */
  #rules(index: number): Row[] {
    const { messages, older } = this.#state.timeline;
    const [before, message] = [messages[index - 1], messages[index]];
    if (!message || this.#state.view.name === "bare") return [];

    const rules: Row[] = [];
    // Every time zone's midnight falls on a full minute, which spares most messages the calendar.
    const sameMinute = before?.time.slice(0, 16) === message.time.slice(0, 16);
    if (before ? !sameMinute && dayOf(before.time) !== dayOf(message.time) : !older) {
      rules.push({ kind: "rule", label: dayOf(message.time), tone: "muted" });
    }
    if (index === this.unreadIndex) rules.push({ kind: "rule", label: "unread", tone: "accent" });
    return rules;
  }

  #body(index: number): readonly Row[] {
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

  /** So many rows down, or up if negative, but no further than the loaded messages. */
  moved(from: Spot, rows: number): Spot {
    const last = this.#state.timeline.messages.length - 1;
    let { index } = from;
    let row = from.row + rows;
    while (index > 0 && row < -this.#rules(index).length) {
      row += this.#rules(index).length + this.#body(index - 1).length;
      index--;
    }
    while (index < last && row >= this.#body(index).length) {
      row -= this.#body(index).length + this.#rules(index + 1).length;
      index++;
    }
    return {
      index,
      row: Math.max(0 - this.#rules(index).length, Math.min(row, this.#body(index).length - 1)),
    };
  }

  /** The top of the window whose bottom is the last loaded row. */
  get lastTop(): Spot {
    const index = Math.max(0, this.#state.timeline.messages.length - 1);
    return this.moved({ index, row: this.#body(index).length }, -this.height);
  }

  get top(): Spot {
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

  reachesEnd(top: Spot): boolean {
    return !isAbove(top, this.lastTop);
  }

  /** The nearest top from which this message shows. */
  showing(index: number): Spot {
    const { top } = this;
    const start = { index, row: 0 };
    if (isAbove(start, top)) return start;
    const rows = Math.min(this.height, this.#body(index).length);
    const lowest = this.moved({ index, row: rows }, -this.height);
    return isAbove(top, lowest) ? lowest : top;
  }

  anchorAt({ index, row }: Spot): Anchor | null {
    const message = this.#state.timeline.messages[index];
    return message ? { id: message.id, row } : null;
  }

  /** What the window shows. It is fewer rows than the height where the messages run out. */
  rows(): Row[] {
    const { top, height } = this;
    const rows: Row[] = [];
    for (
      let { index, row } = top;
      rows.length < height && index < this.#state.timeline.messages.length;
      index++
    ) {
      const rules = this.#rules(index);
      if (index > top.index) row = -rules.length;
      if (row < 0) rows.push(...rules.slice(row));
      rows.push(...this.#body(index).slice(Math.max(0, row), Math.max(0, row) + height));
    }
    return rows.slice(0, height);
  }
}

function isAbove(a: Spot, b: Spot): boolean {
  return a.index < b.index || (a.index === b.index && a.row < b.row);
}

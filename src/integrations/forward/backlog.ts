import type { Message } from "../../client/index.js";
import { limits } from "../../limits.js";
import type { Place } from "./bookmark.js";

interface Waiting {
  message: Message;
  /** When it may be forwarded, by the monotonic clock. */
  readyAt: number;
  /** The place from which a subscription would deliver it again. */
  before: Place;
}

const sizeOf = ({ text, title = "" }: Message) => 2 * (text.length + title.length) + 512;

/** The messages that wait to be forwarded, in the order in which they arrived. */
export class Backlog {
  readonly #waiting = new Map<string, Waiting>();
  #bytes = 0;
  #newest: Place;

  constructor(start: Place) {
    this.#newest = start;
  }

  /** Further messages wait in the daemon's store meanwhile. */
  get isFull(): boolean {
    return this.#bytes >= limits.forwardQueueBytes;
  }

  /** The place to resume from, so that nothing is lost. */
  get place(): Place {
    return this.#first?.before ?? this.#newest;
  }

  /** It is infinite if nothing waits. */
  get nextReadyAt(): number {
    return this.#first?.readyAt ?? Number.POSITIVE_INFINITY;
  }

  get #first(): Waiting | undefined {
    return this.#waiting.values().next().value;
  }

  add(message: Message, readyAt: number): void {
    this.remove(message.id);
    this.#waiting.set(message.id, { message, readyAt, before: this.#newest });
    this.#bytes += sizeOf(message);
    this.pass(message);
  }

  /** Moves past a message that is not to be forwarded. */
  pass({ cursor, time }: Message): void {
    this.#newest = { cursor, time: new Date(Math.min(Date.parse(time), Date.now())).toISOString() };
  }

  /** Applies an edit or a delete to its message, if that is still waiting. */
  revise({ replaces = "", deleted, text, level, title, tags }: Message): void {
    const waiting = this.#waiting.get(replaces);
    if (deleted || !waiting) return void this.remove(replaces);
    this.#bytes -= sizeOf(waiting.message);
    waiting.message = { ...waiting.message, text, level, ...(title && { title }), ...(tags && { tags }) };
    this.#bytes += sizeOf(waiting.message);
  }

  remove(id: string): void {
    const waiting = this.#waiting.get(id);
    if (waiting) this.#bytes -= sizeOf(waiting.message);
    this.#waiting.delete(id);
  }

  /** Returns at most `limit` of the messages whose time has come. */
  ready(now: number, limit: number): Message[] {
    const messages: Message[] = [];
    for (const { message, readyAt } of this.#waiting.values()) {
      if (readyAt > now || messages.length === limit) break;
      messages.push(message);
    }
    return messages;
  }
}

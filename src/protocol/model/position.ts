import { limits } from "../../limits.js";
import { formatOrder, idLength } from "./ids.js";
import type { Message } from "./message.js";

/** How far a subscription has got, in terms that hold on every node. Times are stamps, in microseconds. */
export interface Position {
  /** For each log, the mark of the last entry that the reader has had, or that came before the subscription. */
  marks: string[];
  /** In a log that has no mark, the entries up to this stamp count as had. */
  floor: number;
  /** The node on which the subscription began. */
  node: string;
  /** When it began. On any other node, earlier messages that are addressed to one node count as had. */
  began: number;
  /** When the reader was last known to be up to date. It tells whether a node has pruned what the reader lacks. */
  upToDate: number;
  /** The subscription's `since` in milliseconds, or 0. */
  since: number;
  /** The same position as a cursor of the node that the reader last used. */
  cursor: string;
}

export interface Mark {
  log: string;
  seq: number;
  stamp: number;
}

const stampDigits = 11;
export const markPattern = new RegExp(`^[0-9a-z]{${stampDigits + idLength}}-[0-9a-z]{1,10}$`);

/** A mark is written as its entry's `order` and sequence number, so it says no more than that message does. */
export function formatMark({ log, seq, stamp }: Mark): string {
  return `${formatOrder(stamp, log)}-${seq.toString(36)}`;
}

export function parseMark(text: string): Mark {
  return {
    stamp: Number.parseInt(text.slice(0, stampDigits), 36),
    log: text.slice(stampDigits, stampDigits + idLength),
    seq: Number.parseInt(text.slice(stampDigits + idLength + 1), 36),
  };
}

/** Keeps the marks of the logs that were written last. The floor rises over the others, so that nothing is repeated. */
export function capMarks(marks: Mark[], floor: number): { marks: Mark[]; floor: number } {
  if (marks.length <= limits.positionLogs) return { marks, floor };
  const newestFirst = marks.toSorted((a, b) => b.stamp - a.stamp);
  const [newestDropped] = newestFirst.splice(limits.positionLogs);
  return { marks: newestFirst, floor: Math.max(floor, newestDropped?.stamp ?? 0) };
}

/** Moves a position on as a reader receives messages. */
export class PositionTracker {
  readonly #fields: Omit<Position, "marks">;
  #marks: Map<string, Mark>;

  constructor({ marks, ...fields }: Position) {
    this.#fields = fields;
    this.#marks = new Map(marks.map(parseMark).map((mark) => [mark.log, mark]));
  }

  get position(): Position {
    this.#cap();
    return { ...this.#fields, marks: Array.from(this.#marks.values(), formatMark) };
  }

  noteMessage({ id, order = "", cursor }: Message): void {
    const mark = parseMark(`${order}${id.slice(idLength)}`);
    this.#fields.cursor = cursor;
    this.#fields.upToDate = Math.max(this.#fields.upToDate, mark.stamp);
    // A node that is refilling after a repair gives a log's entries out of order.
    if (mark.seq > (this.#marks.get(mark.log)?.seq ?? 0)) this.#marks.set(mark.log, mark);
    if (this.#marks.size > 2 * limits.positionLogs) this.#cap();
  }

  /** Notes where the subscription has resumed, which may be on another node. */
  noteResumed(cursor: string): void {
    this.#fields.cursor = cursor;
  }

  /** Notes that the daemon has nothing more to give at this time, which is in milliseconds. */
  noteUpToDate(time: number): void {
    this.#fields.upToDate = Math.max(this.#fields.upToDate, time * 1000);
  }

  #cap(): void {
    if (this.#marks.size <= limits.positionLogs) return;
    const { marks, floor } = capMarks([...this.#marks.values()], this.#fields.floor);
    this.#marks = new Map(marks.map((mark) => [mark.log, mark]));
    this.#fields.floor = floor;
  }
}

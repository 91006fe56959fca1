import type { Result } from "../../protocol/api/methods.js";
import { parseCursor } from "../../protocol/model/ids.js";
import type { Message } from "../../protocol/model/message.js";

/** The top row of a scrolled view: a message, and a row counted from its first. Day lines are above zero. */
export interface Anchor {
  id: string;
  row: number;
}

export type Load =
  | { at: "newest" | "oldest" }
  | { at: "before" | "after"; id: string }
  | { at: "around"; id: string; row: number };

/**
 * The stretch of one conversation that is in memory. Only the daemon knows the order that all nodes
 * share, so an arrival never joins it directly: it makes the timeline stale, and a page is fetched.
 */
export interface Timeline {
  /** Changes when the pages on their way are no longer wanted. */
  epoch: number;
  /** The page to fetch before anything else. */
  goal: Load | null;
  messages: readonly Message[];
  older: boolean;
  newer: boolean;
  /** The store's cursor when the newest of these pages was read. */
  cursor: string | null;
  /** The position of the last arrival in this conversation. */
  arrived: number;
  /** The same, of those that the user sent from this node. */
  ownArrived: number;
  /** Some of the arrivals that no page has covered yet, to find the late ones. */
  awaited: readonly Pick<Message, "id" | "cursor" | "from">[];
  /** Null while the view follows the newest message. */
  anchor: Anchor | null;
  /** The unread line goes before the first message that came after this cursor. */
  unread: { after: string | null; count: number } | null;
  /** It only grows, so that text does not jump about. */
  senderWidth: number;
}

const messagesKept = 1000;
const charactersKept = 64 * 1024 * 1024;
export const awaitedKept = 100;

export function positionOf(cursor: string | null): number {
  return cursor === null ? 0 : (parseCursor(cursor)?.position ?? 0);
}

export function newTimeline(epoch: number, goal: Load): Timeline {
  return {
    epoch,
    goal,
    messages: [],
    older: false,
    newer: false,
    cursor: null,
    arrived: 0,
    ownArrived: 0,
    awaited: [],
    anchor: null,
    unread: null,
    senderWidth: 0,
  };
}

/** What is on show stays there until the page has come. */
export function headFor(timeline: Timeline, goal: Load): Timeline {
  return {
    ...timeline,
    epoch: timeline.epoch + 1,
    goal,
    anchor: goal.at === "newest" ? null : timeline.anchor,
  };
}

export function isStale(timeline: Timeline): boolean {
  return timeline.arrived > positionOf(timeline.cursor);
}

/** Whether the user has written something later than all that is loaded, or may have. */
export function mayLackOwn({ ownArrived, cursor, newer, goal }: Timeline): boolean {
  return newer || goal !== null || ownArrived > positionOf(cursor);
}

export function isFollowing({ anchor, goal }: Timeline): boolean {
  return anchor === null && (goal === null || goal.at === "newest");
}

/** How many of these fit in memory, counted from the first. */
function affordable(messages: readonly Message[]): number {
  let room = charactersKept;
  const over = messages.findIndex(({ text }) => {
    room -= text.length;
    return room < 0;
  });
  return Math.min(messagesKept, over < 0 ? messages.length : over);
}

/** Keeps the objects of unchanged messages, and with them their wrapped rows. */
function reusing(known: readonly Message[], fresh: readonly Message[]): Message[] {
  const byId = new Map(known.map((message) => [message.id, message]));
  return fresh.map((message) => {
    const old = byId.get(message.id);
    return old?.text === message.text && old.edited === message.edited && old.deleted === message.deleted
      ? old
      : message;
  });
}

function without(messages: readonly Message[], others: readonly Message[]): Message[] {
  const ids = new Set(others.map(({ id }) => id));
  return messages.filter(({ id }) => !ids.has(id));
}

export interface Page extends Result<"history"> {
  /** With `around`: whether more lie before it. `more` then tells of those after it. */
  older?: boolean;
  /** Large texts ended it before its limit. */
  short?: boolean;
}

export function takePage(timeline: Timeline, load: Load, page: Page): Timeline {
  const fresh = reusing(timeline.messages, page.messages);
  const { more, cursor } = page;
  if (load.at === "before") {
    const all = [...fresh, ...without(timeline.messages, fresh)];
    const messages = all.slice(0, affordable(all));
    return { ...timeline, messages, older: more, newer: timeline.newer || messages.length < all.length };
  }
  if (load.at === "oldest" || load.at === "around") {
    const id = load.at === "around" ? load.id : fresh[0]?.id;
    const anchor = id ? { id, row: load.at === "around" ? load.row : -2 } : null;
    return {
      ...timeline,
      goal: null,
      messages: fresh,
      older: page.older ?? false,
      newer: more,
      cursor,
      anchor,
    };
  }
  // A short page may not fill the window, and a view that was scrolled meanwhile must stay where it is.
  const joins = load.at === "after" || page.short || timeline.anchor !== null;
  const overlaps = load.at === "after" || timeline.messages.some(({ id }) => id === fresh[0]?.id);
  if (timeline.anchor && !overlaps) return { ...timeline, goal: null, newer: true };
  const earlier = joins && overlaps ? without(timeline.messages, fresh) : [];
  const all = [...earlier, ...fresh];
  const messages = all.slice(all.length - affordable(all.toReversed()));
  return {
    ...timeline,
    goal: null,
    messages,
    older:
      messages.length < all.length || (earlier.length > 0 || load.at === "after" ? timeline.older : more),
    newer: load.at === "after" && more,
    cursor,
    awaited: timeline.awaited.filter((arrival) => positionOf(arrival.cursor) > positionOf(cursor)),
  };
}

/** An arrival that this page sorts well above messages that were already on show, where it could be missed. */
export function lateArrival(timeline: Timeline, page: Page) {
  const seen = positionOf(timeline.cursor);
  const thirdLastSeen = page.messages.filter(({ cursor }) => positionOf(cursor) <= seen).at(-3);
  if (!thirdLastSeen) return undefined;
  const recent = new Set(page.messages.slice(page.messages.indexOf(thirdLastSeen)).map(({ id }) => id));
  const covered = (position: number) => position > seen && position <= positionOf(page.cursor);
  return timeline.awaited.find(({ id, cursor }) => covered(positionOf(cursor)) && !recent.has(id));
}

/** Shows an edit or a deletion in the original's place. */
export function revise(messages: readonly Message[], revision: Message): readonly Message[] {
  const index = messages.findLastIndex(({ id }) => id === revision.replaces);
  const original = messages[index];
  if (!original || original.deleted) return messages;
  const { text, level, time, file = original.file } = revision;
  return messages.with(
    index,
    revision.deleted
      ? { ...original, text: "", file: undefined, deleted: true }
      : { ...original, text, level, file, edited: time },
  );
}

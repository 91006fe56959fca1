import type { Result } from "../../protocol/api/methods.js";
import { parseCursor } from "../../protocol/model/ids.js";
import type { Message } from "../../protocol/model/message.js";

/** The top row of a scrolled view: a message, and a row counted from its first. Dividers have negative rows. */
export interface Anchor {
  id: string;
  row: number;
}

/** A message in memory. The newest of a run may also stand for older ones that were dropped to make room. */
export interface Loaded extends Message {
  /** `from` is the `placeOf` the oldest of them. */
  dropped?: { count: number; senders: ReadonlySet<string>; from: string } | undefined;
}

/** Drops the messages that runs stand for. */
export type Compact = (messages: readonly Loaded[]) => readonly Loaded[];

export type Load =
  | { at: "newest" | "oldest" }
  | { at: "before" | "after"; id: string }
  | { at: "around"; id: string; row: number };

/**
 * The part of one conversation that is in memory, in the order that all nodes share. An arriving message
 * is inserted by its `order`. If that cannot be done, the timeline becomes stale, and a page is fetched.
 */
export interface Timeline {
  /** This number changes when the pages that are being fetched are no longer wanted. */
  epoch: number;
  /** The page to fetch before anything else. */
  pendingLoad: Load | null;
  messages: readonly Loaded[];
  older: boolean;
  newer: boolean;
  /** The timeline accounts for every message that arrived up to this cursor. */
  cursor: string | null;
  /** The position of the last arrival in this conversation. */
  arrived: number;
  /** The position of the last arrival that the user sent from this node. */
  ownArrived: number;
  /** Some of the arrivals that no page has brought yet. They are kept to find the late ones. */
  unfetched: readonly Pick<Message, "id" | "cursor" | "from">[];
  /** The ids of the last few messages that an edit or a delete named, and that were not loaded. */
  revisedElsewhere: readonly string[];
  /** The ids of the messages that have been edited or reacted to, and have to be fetched again. */
  outdated: readonly string[];
  /** The messages that replies answer and that are not loaded. Null stands for one that this node cannot show. */
  quoted: ReadonlyMap<string, Message | null>;
  /** How many more messages may be fetched to fill the window. A flood may be too long to fetch to its start. */
  lookAhead: number;
  /** Set from when a late message is pointed out until the user scrolls, jumps or presses Esc. */
  hasLate: boolean;
  /** How many messages have been inserted as they arrived. */
  inserted: number;
  /** Null while the view follows the newest message. */
  anchor: Anchor | null;
  /** The unread line goes before the first message that came after this cursor. */
  unread: { after: string | null; count: number } | null;
  /** The width of the column of senders. It only grows, so that text does not jump about. */
  senderWidth: number;
}

const maxMessages = 1000;
const maxCharacters = 64 * 1024 * 1024;
export const maxUnfetched = 100;
/** Each time the user scrolls, this many messages may be fetched to get past a run. */
export const maxLookAhead = 20_000;
/** A page adds at most this many messages that no run stands for, so that it cannot push out what the window shows. */
const maxAdded = maxMessages / 2;
/** Runs are compacted once in so many arrivals. */
const compactEvery = 100;
/** A message that sorts above this many that were already shown could be missed, so it is pointed out. */
export const lateAbove = 3;

export function positionOf(cursor: string | null): number {
  return cursor === null ? 0 : (parseCursor(cursor)?.position ?? 0);
}

/** Sorts as the timeline does. A daemon of release 0.1.0 sends no `order`, and the time is then close enough. */
export function placeOf({ order, time }: Message): string {
  return order ?? time;
}

export function hasDropped({ messages }: Timeline): boolean {
  return messages.some(({ dropped }) => dropped);
}

export function newTimeline(epoch: number, pendingLoad: Load): Timeline {
  return {
    epoch,
    pendingLoad,
    messages: [],
    older: false,
    newer: false,
    cursor: null,
    arrived: 0,
    ownArrived: 0,
    unfetched: [],
    revisedElsewhere: [],
    outdated: [],
    quoted: new Map(),
    lookAhead: maxLookAhead,
    hasLate: false,
    inserted: 0,
    anchor: null,
    unread: null,
    senderWidth: 0,
  };
}

/** Asks for another page. The current messages stay on screen until it has come. */
export function requestPage(timeline: Timeline, pendingLoad: Load): Timeline {
  return {
    ...timeline,
    epoch: timeline.epoch + 1,
    pendingLoad,
    lookAhead: maxLookAhead,
    hasLate: false,
    anchor: pendingLoad.at === "newest" ? null : timeline.anchor,
  };
}

export function isStale(timeline: Timeline): boolean {
  return timeline.arrived > positionOf(timeline.cursor);
}

/** Whether the user has written something later than all that is loaded, or may have. */
export function mayMissOwnMessage({ ownArrived, cursor, newer, pendingLoad }: Timeline): boolean {
  return newer || pendingLoad !== null || ownArrived > positionOf(cursor);
}

export function isFollowing({ anchor, pendingLoad }: Timeline): boolean {
  return anchor === null && (pendingLoad === null || pendingLoad.at === "newest");
}

/** How many of these fit in memory, counted from the first. */
function countThatFits(messages: readonly Message[]): number {
  let room = maxCharacters;
  const over = messages.findIndex(({ text }) => {
    room -= text.length;
    return room < 0;
  });
  return Math.min(maxMessages, over < 0 ? messages.length : over);
}

/** Whether a message from index `cut` on counts dropped ones that come before that index. */
function splitsRun(messages: readonly Loaded[], cut: number): boolean {
  const first = messages[cut];
  return (
    first !== undefined &&
    messages.some(({ dropped }, index) => dropped && index >= cut && dropped.from < placeOf(first))
  );
}

/** Keeps the newest `count`, or fewer if a later page would otherwise bring messages that are counted already. */
function keepNewest(messages: readonly Loaded[], count: number): readonly Loaded[] {
  let cut = messages.length - count;
  while (cut > 0 && splitsRun(messages, cut)) cut++;
  return messages.slice(cut);
}

function keepOldest(messages: readonly Loaded[], count: number): readonly Loaded[] {
  let cut = count;
  while (cut > 1 && cut < messages.length && splitsRun(messages, cut - 1)) cut--;
  return messages.slice(0, cut);
}

const detailsOf = ({
  edited,
  deleted,
  deletedBy,
  deletedBefore,
  level,
  file,
  title,
  tags,
  reactions,
  dropped,
}: Loaded) =>
  JSON.stringify([
    edited,
    deleted,
    deletedBy,
    deletedBefore,
    level,
    file,
    title,
    tags,
    reactions,
    dropped?.count,
  ]);

/** Keeps the objects of unchanged messages, and with them their wrapped rows. */
function reuseUnchanged(known: readonly Message[], fresh: readonly Message[]): Message[] {
  const byId = new Map(known.map((message) => [message.id, message]));
  return fresh.map((message) => {
    const old = byId.get(message.id);
    return old?.text === message.text && detailsOf(old) === detailsOf(message) ? old : message;
  });
}

function without(messages: readonly Message[], others: readonly Message[]): Message[] {
  const ids = new Set(others.map(({ id }) => id));
  return messages.filter(({ id }) => !ids.has(id));
}

export interface Page extends Result<"history"> {
  /** For `around`, whether there are older messages. `more` then says whether there are newer ones. */
  older?: boolean;
  /** Set if large texts ended the page before it reached its limit. */
  short?: boolean;
}

/** Adds a page to one end of the timeline. `more` says whether there are messages beyond what was added. */
function extend(timeline: Timeline, fresh: Message[], atStart: boolean, page: Page, compact: Compact) {
  const known = without(timeline.messages, fresh);
  const join = (added: Message[]) => compact(atStart ? [...added, ...known] : [...known, ...added]);
  const lookAhead = timeline.lookAhead - fresh.length;
  const all = join(fresh);
  if (all.length - known.length <= maxAdded) return { all, more: page.more, lookAhead };
  return { all: join(atStart ? fresh.slice(-maxAdded) : fresh.slice(0, maxAdded)), more: true, lookAhead };
}

export function applyPage(timeline: Timeline, load: Load, page: Page, compact: Compact): Timeline {
  const fresh = reuseUnchanged(timeline.messages, page.messages);
  const { more, cursor } = page;
  const unfetched = timeline.unfetched.filter((arrival) => positionOf(arrival.cursor) > positionOf(cursor));
  if (load.at === "before") {
    // New messages have pushed that one out meanwhile, so the page would leave a gap.
    if (timeline.messages[0]?.id !== load.id) return timeline;
    const { all, more: older, lookAhead } = extend(timeline, fresh, true, page, compact);
    const messages = keepOldest(all, countThatFits(all));
    return { ...timeline, messages, older, newer: timeline.newer || messages.length < all.length, lookAhead };
  }
  if (load.at === "after") {
    const { all, more: newer, lookAhead } = extend(timeline, fresh, false, page, compact);
    const messages = keepNewest(all, countThatFits(all.toReversed()));
    const older = timeline.older || messages.length < all.length;
    return { ...timeline, pendingLoad: null, messages, older, newer, cursor, unfetched, lookAhead };
  }
  if (load.at === "oldest" || load.at === "around") {
    const id = load.at === "around" ? load.id : fresh[0]?.id;
    const anchor = id ? { id, row: load.at === "around" ? load.row : -2 } : null;
    return {
      ...timeline,
      pendingLoad: null,
      messages: fresh,
      older: page.older ?? false,
      newer: more,
      cursor,
      anchor,
    };
  }
  // A short page may not fill the window, and a view that was scrolled meanwhile must stay where it is.
  const joins = page.short || timeline.anchor !== null;
  const start = timeline.messages.findIndex(({ id }) => id === fresh[0]?.id);
  const overlaps = start >= 0;
  if (timeline.anchor && !overlaps) return { ...timeline, pendingLoad: null, newer: true };
  const earlier = joins && overlaps ? without(timeline.messages.slice(0, start), fresh) : [];
  const all = [...earlier, ...fresh];
  const messages = keepNewest(all, countThatFits(all.toReversed()));
  const older = messages.length < all.length || (earlier.length > 0 ? timeline.older : more);
  return {
    ...timeline,
    pendingLoad: null,
    messages,
    older,
    newer: false,
    cursor,
    unfetched,
    lookAhead: maxLookAhead,
  };
}

/**
 * Inserts a new message by its `order`, and gives those that come after it. It gives null if the message has to be fetched:
 * the daemon is too old to send `order`, or the message may not belong next to those that are loaded.
 */
export function insertMessage(
  timeline: Timeline,
  message: Message,
  compact: Compact,
): { timeline: Timeline; below: readonly Message[] } | null {
  const { order, cursor, id } = message;
  const { messages, older, newer, pendingLoad, anchor, revisedElsewhere } = timeline;
  if (order === undefined || newer || pendingLoad || isStale(timeline)) return null;
  // An edit from another node can overtake its original. Then only the daemon has the current text.
  if (revisedElsewhere.includes(id)) return null;
  const index = messages.findLastIndex((other) => (other.order ?? "") < order) + 1;
  if (index === 0 && older) return null;

  const inserted = timeline.inserted + 1;
  const joined = messages.toSpliced(index, 0, message);
  const all = inserted % compactEvery === 0 ? compact(joined) : joined;
  // Adding up the lengths is slow in a flood, and short messages can exceed the limit by only a factor of two.
  const isShort = message.text.length <= maxCharacters / maxMessages;
  const excess = all.length - (isShort ? Math.min(all.length, maxMessages) : countThatFits(all.toReversed()));
  // Making room drops the oldest messages, which a user who has scrolled up may be reading.
  if (excess > 0 && anchor) return null;
  return {
    timeline: {
      ...timeline,
      messages: keepNewest(all, all.length - excess),
      older: older || excess > 0,
      cursor,
      inserted,
    },
    below: messages.slice(index),
  };
}

/** An arrival that this page sorts well above messages that were already shown, where it could be missed. */
export function lateArrival(timeline: Timeline, page: Page) {
  const seen = positionOf(timeline.cursor);
  const firstRecent = page.messages.filter(({ cursor }) => positionOf(cursor) <= seen).at(-lateAbove);
  if (!firstRecent) return undefined;
  const recent = new Set(page.messages.slice(page.messages.indexOf(firstRecent)).map(({ id }) => id));
  const covered = (position: number) => position > seen && position <= positionOf(page.cursor);
  return timeline.unfetched.find(({ id, cursor }) => covered(positionOf(cursor)) && !recent.has(id));
}

/** Shows an edit or a deletion in the original's place. */
export function revise(messages: readonly Loaded[], revision: Message): readonly Loaded[] {
  const index = messages.findLastIndex(({ id }) => id === revision.replaces);
  const original = messages[index];
  if (!original || original.deleted) return messages;
  const { text, level, time, file = original.file, title = original.title, tags = original.tags } = revision;
  const { id, cursor, from, to, order, via, dropped } = original;
  const remains = { id, cursor, time: original.time, from, to, level: original.level, order, via, dropped };
  return messages.with(
    index,
    revision.deleted
      ? { ...remains, text: "", deleted: true, deletedBy: revision.deletedBy }
      : { ...original, text, level, file, title, tags, edited: time },
  );
}

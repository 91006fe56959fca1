import { limits } from "../../limits.js";

/** One append-only log. Each start of a daemon opens new logs, so a sequence number is never used twice. */
export interface LogInfo {
  id: string;
  origin: string;
  /** The only node that the log is offered to, or null if it is offered to all. */
  dest: string | null;
  /** The stamp of the log's first entry, which puts one origin's logs in order. */
  born: number;
}

/**
 * The kind of an original message. The wire and the store's format both depend on these numbers.
 * The rules of each kind are in its own module in the daemon.
 */
export const originalKind = 0;
/** The kind of a delete, which the store charges less for. */
export const deleteKindCode = 2;
/** The kind of a reaction, which has the audience of its message and not that of its own sender. */
export const reactionKindCode = 3;
/** The kind of an entry that has been reduced to its place in the log. It is always erased, and never shown. */
export const blankKind = 254;

export interface Entry {
  /** Microseconds, and higher than every stamp that the origin had stored. Entries sort by this, not by `time`. */
  stamp: number;
  time: number;
  /** The number of the entry's kind. A kind from a later release is stored and relayed, but not shown. */
  kind: number;
  user: string;
  to: string;
  level: string;
  text: string;
  /** The id of the original message that the entry concerns, as an edit or a delete does. */
  ref: string | null;
  /** More fields, as JSON. It travels unparsed, so that fields from later releases survive a relay. */
  extra: string | null;
  erased: boolean;
}

/** This leaves room to count on from any stamp without leaving the exact integers. */
export const latestStamp = 2 ** 53 - 2 ** 40;

/** Roughly what an entry's headers and index rows cost on disk and on the wire. */
export const entryHeaderBytes = 160;

export function entryBytes(entry: Pick<Entry, "text">): number {
  return entryHeaderBytes + Buffer.byteLength(entry.text);
}

export function fitsInMessage(text: string): boolean {
  // A UTF-16 unit takes at most three bytes, so short texts need not be measured.
  return text.length * 3 <= limits.textBytes || Buffer.byteLength(text) <= limits.textBytes;
}

/** Whether the entry is an original message with nothing but text. */
export function isPlain({ kind, ref, extra, erased }: Entry): boolean {
  return kind === originalKind && ref === null && extra === null && !erased;
}

/** Whether the entry differs from the previous one only in its text and by having the next stamp, as in one sender's batch. */
export function continues(previous: Entry, entry: Entry): boolean {
  return (
    entry.stamp === previous.stamp + 1 &&
    entry.time === previous.time &&
    entry.user === previous.user &&
    entry.to === previous.to &&
    entry.level === previous.level &&
    isPlain(previous) &&
    isPlain(entry)
  );
}

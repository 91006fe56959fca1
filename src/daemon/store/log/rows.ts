import { type Entry, Kind, type LogInfo } from "../../../protocol/model/entry.js";
import { formatMessageId, formatOrder } from "../../../protocol/model/ids.js";
import type { Level, Message } from "../../../protocol/model/message.js";
import type { Thread } from "../projections/audiences.js";
import { parseExtra } from "./extra.js";

export const entryColumns = "pos, log, seq, thread, stamp, time, kind, erased, user, level, ref, extra, text";

export type EntryRow = [
  pos: number,
  log: string,
  seq: number,
  thread: number,
  stamp: number,
  time: number,
  kind: number,
  erased: number,
  user: string,
  level: string,
  ref: string | null,
  extra: string | null,
  text: string,
];

export function toEntry(row: EntryRow, { to }: Thread): Entry {
  const [, , , , stamp, time, kind, erased, user, level, ref, extra, text] = row;
  return { stamp, time, kind, user, to, level, text, ref, extra, erased: erased === 1 };
}

// A batch shares its millisecond, and formatting one costs as much as the rest of a message.
let last = { time: 0, iso: new Date(0).toISOString() };

export function isoTime(time: number): string {
  if (time !== last.time) last = { time, iso: new Date(time).toISOString() };
  return last.iso;
}

export function toLevel(level: string): Level {
  return level === "warn" || level === "error" ? level : "info";
}

/** An erased revision has nothing left to tell, and a kind from a later release is not shown. */
export function isShown({ kind, erased }: Entry): boolean {
  return kind === Kind.message || kind === Kind.delete || (kind === Kind.edit && !erased);
}

export function toMessage(entry: Entry, log: LogInfo, seq: number, cursor: string): Message {
  const { via, file } = parseExtra(entry.extra);
  const message: Message = {
    id: formatMessageId(log.id, seq),
    cursor,
    time: isoTime(entry.time),
    from: via === undefined ? `${entry.user}@${log.origin}` : entry.user,
    to: entry.to,
    text: entry.text,
    level: toLevel(entry.level),
    order: formatOrder(entry.stamp, log.id),
  };
  if (entry.ref !== null) message.replaces = entry.ref;
  if (entry.erased || entry.kind === Kind.delete) message.deleted = true;
  if (via !== undefined) message.via = via;
  if (file) message.file = file;
  return message;
}

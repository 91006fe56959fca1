// Words a message, or a digest of many, for a person who sees it on a phone.

import type { Level, Message } from "../../client/index.js";
import { levels } from "../../protocol/model/levels.js";
import { isRoomOrGroup } from "../../protocol/model/names.js";
import { formatSender } from "../../protocol/model/senders.js";
import { escapeControls } from "../../text/display.js";
import { firstLine, truncate } from "../../text/excerpt.js";
import { readableLines } from "../../text/terminal-output.js";
import { formatBytes } from "../../text/units.js";
import type { Batch } from "./destination.js";

export interface Notification {
  /** It is one line. */
  title: string;
  body: string;
  level: Level;
  tags: readonly string[];
}

const titleBytes = 250;
const lineBytes = 200;
const digestLines = 20;
/** Room for a digest's last line, which counts what was left out. */
const footerBytes = 100;

const rankOf = ({ level }: Message) => levels.indexOf(level);
const placeOf = ({ to }: Message) => (isRoomOrGroup(to) ? ` in ${to}` : "");
const fileNote = ({ file }: Message) =>
  file ? escapeControls(`[file: ${file.name}, ${formatBytes(file.size)}]`) : "";

/** A job's last lines say why it failed, so a long text keeps its end as well as its start. */
function shorten(text: string, maxBytes: number): string {
  if (Buffer.byteLength(text) <= maxBytes) return text;
  const end = Buffer.from(text)
    .subarray(-Math.floor(maxBytes / 2))
    .toString()
    .replace(/^\ufffd+/, "");
  return `${truncate(text, maxBytes - Buffer.byteLength(end) - 1)}\n${end}`;
}

function ofMessage(message: Message, maxBytes: number): Notification {
  const { title, text, level, tags = [] } = message;
  const origin = `${formatSender(message)}${placeOf(message)}`;
  const body = [...readableLines(text), fileNote(message)].join("\n").trim() || "(no text)";
  const heading = title ? `${truncate(escapeControls(title), titleBytes / 2)} (${origin})` : origin;
  return { title: truncate(escapeControls(heading), titleBytes), body: shorten(body, maxBytes), level, tags };
}

function digestLine(message: Message, withPlace: boolean): string {
  const { level, title, text } = message;
  const words = [title && escapeControls(title), firstLine(text, lineBytes), fileNote(message)].filter(
    Boolean,
  );
  const origin = escapeControls(`${formatSender(message)}${withPlace ? placeOf(message) : ""}`);
  return truncate(`${level === "info" ? "" : `[${level}] `}${origin}: ${words.join(" ")}`, lineBytes);
}

/** Puts each sender's newest message first, so that a flood cannot hide a person. Then the most serious and newest win. */
function byImportance(batch: Batch): Message[] {
  const sorted = batch.toReversed().sort((a, b) => rankOf(b) - rankOf(a));
  const firsts = new Map<string, Message>();
  for (const message of sorted) {
    const key = `${message.level} ${message.to} ${message.from}`;
    if (!firsts.has(key)) firsts.set(key, message);
  }
  const direct = [...firsts.values()].filter(({ to }) => !isRoomOrGroup(to)).slice(0, digestLines / 4);
  return [...new Set([...sorted.slice(0, 1), ...direct, ...firsts.values(), ...sorted])];
}

function ofDigest(batch: Batch, maxBytes: number): Notification {
  const isOnePlace = batch.every(({ to }) => to === batch[0].to);
  const ranked = byImportance(batch);
  const lines = new Map<Message, string>();
  let bytes = footerBytes;
  for (const message of ranked.slice(0, digestLines)) {
    const line = digestLine(message, !isOnePlace);
    bytes += Buffer.byteLength(line) + 1;
    if (bytes <= maxBytes) lines.set(message, line);
  }
  const left = batch.length - lines.size;
  const footer = left > 0 ? [`… and ${left} more. Read them with rdma-chat.`] : [];
  return {
    title: escapeControls(`${batch.length} messages${isOnePlace ? placeOf(batch[0]) : ""}`),
    body: [...batch.flatMap((message) => lines.get(message) ?? []), ...footer].join("\n"),
    level: ranked[0]?.level ?? "info",
    tags: [],
  };
}

/** The body has at most `maxBytes` of UTF-8. */
export function notificationOf(batch: Batch, maxBytes: number): Notification {
  return batch.length === 1 ? ofMessage(batch[0], maxBytes) : ofDigest(batch, maxBytes);
}

/** Returns a message as it is. A digest is its newest message with a summary for its text, so that it has the same fields. */
export function jsonOf(batch: Batch): string {
  if (batch.length === 1) return JSON.stringify(batch[0]);
  const { title, body: text, level } = ofDigest(batch, digestLines * (lineBytes + 1) + footerBytes);
  const { id, cursor, time, from, to } = batch.at(-1) as Message;
  return JSON.stringify({
    id,
    cursor,
    time,
    from,
    to,
    title,
    text,
    level,
    digest: batch.map(({ id }) => id),
  });
}

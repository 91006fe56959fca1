// Messages in ntfy's JSON format.

import { randomBytes } from "node:crypto";
import type { Level, Message } from "../../client/index.js";
import { formatSender } from "../../protocol/model/senders.js";

export interface NtfyEvent {
  id: string;
  time: number;
  event: "open" | "keepalive" | "message";
  topic: string;
  title?: string;
  message?: string;
  /** ntfy leaves out the default, which is 3. */
  priority?: number;
  tags?: string[];
  attachment?: { name: string; size: number; url: string };
  /** The sender. ntfy has no such field. */
  from?: string;
}

const priorities: Partial<Record<Level, number>> = { warn: 4, error: 5 };

export function levelOfPriority(priority: number): Level {
  return priority === 5 ? "error" : priority === 4 ? "warn" : "info";
}

export function controlEvent(event: "open" | "keepalive", topic: string): NtfyEvent {
  return { id: randomBytes(6).toString("hex"), time: Math.floor(Date.now() / 1000), event, topic };
}

type Shown = Pick<Message, "id" | "time" | "text" | "level" | "title" | "tags" | "file" | "via"> & {
  from?: string;
};

export function messageEvent(message: Shown, topic: string, baseUrl: string): NtfyEvent {
  const { id, time, text, level, title, tags, file, from, via } = message;
  const priority = priorities[level];
  return {
    id,
    time: Math.floor(Date.parse(time) / 1000),
    event: "message",
    topic,
    ...(title && { title }),
    message: text || (file ? `You received a file: ${file.name}` : ""),
    ...(priority && { priority }),
    ...(tags && { tags }),
    ...(file && { attachment: { name: file.name, size: file.size, url: `${baseUrl}/file/${id}` } }),
    ...(from && { from: formatSender({ from, via }) }),
  };
}

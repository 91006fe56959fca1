import {
  formatCursor,
  formatMessageId,
  formatOrder,
  parseCursor,
  parseMessageId,
  parseOrder,
} from "./ids.js";
import type { Message } from "./message.js";

/** Returns the message that one send stored `places` after `first`. They differ only in their texts and their numbers. */
export function followingMessage(first: Message, places: number, text: string): Message {
  const [id, cursor] = [parseMessageId(first.id), parseCursor(first.cursor)];
  const message = { ...first, text };
  if (id) message.id = formatMessageId(id.log, id.seq + places);
  if (cursor) message.cursor = formatCursor(cursor.start, cursor.position + places);
  if (first.order) {
    const { stamp, log } = parseOrder(first.order);
    message.order = formatOrder(stamp + places, log);
  }
  return message;
}

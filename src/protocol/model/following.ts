import {
  formatCursor,
  formatMessageId,
  formatOrder,
  parseCursor,
  parseMessageId,
  parseOrder,
} from "./ids.js";
import type { Message } from "./message.js";

/**
 * Returns a function that gives the message which one send stored `places` after `first`. They differ only in their
 * texts and their numbers.
 */
export function messagesAfter(first: Message): (places: number, text: string) => Message {
  const [id, cursor] = [parseMessageId(first.id), parseCursor(first.cursor)];
  const order = first.order && parseOrder(first.order);
  return (places, text) => {
    const message = { ...first };
    message.text = text;
    if (id) message.id = formatMessageId(id.log, id.seq + places);
    if (cursor) message.cursor = formatCursor(cursor.start, cursor.position + places);
    if (order) message.order = formatOrder(order.stamp + places, order.log);
    return message;
  };
}

import type { Result } from "../../protocol/api/methods.js";
import type { Message } from "../../protocol/model/message.js";
import { jsonString } from "../../text/json.js";
import { enclose, type Json, largeTextLength, SharedText } from "./shared-text.js";

/** The number of fields in a message that has none of the optional ones except `order`. */
const plainFields = 8;

let last = { time: "", from: "", to: "", json: "" };

/** Returns the same as JSON.stringify at a third of the cost, by reusing the fields that the messages of a batch share. */
export function messageJson(message: Message): string {
  const { id, cursor, time, from, to, text, level, order } = message;
  if (order === undefined || Object.keys(message).length > plainFields) return JSON.stringify(message);
  if (time !== last.time || from !== last.from || to !== last.to) {
    last = { time, from, to, json: JSON.stringify({ time, from, to }).slice(1, -1) };
  }
  return `{"id":"${id}","cursor":"${cursor}",${last.json},"text":${jsonString(text)},"level":"${level}","order":"${order}"}`;
}

const isLarge = ({ text }: Message) => text.length > largeTextLength;

/** Like `messageJson`, but a large text is shared with its other readers. */
export function sharedMessageJson(message: Message): Json {
  if (!isLarge(message)) return messageJson(message);
  // Only the field itself can match, because a quote inside a string is escaped.
  const json = JSON.stringify({ ...message, text: "" });
  const at = json.indexOf(',"text":""') + ',"text":'.length;
  return [json.slice(0, at), SharedText.of(message.id, message.text), json.slice(at + '""'.length)];
}

export function pageJson(page: Result<"history">): Json {
  if (!page.messages.some(isLarge)) return JSON.stringify(page);
  const { messages, ...rest } = page;
  const items = messages.flatMap((message, at) => enclose(at > 0 ? "," : "", sharedMessageJson(message), ""));
  return enclose('{"messages":[', items, `],${JSON.stringify(rest).slice(1)}`);
}

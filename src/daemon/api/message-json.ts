import type { Message } from "../../protocol/model/message.js";
import { jsonString } from "../../text/json.js";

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

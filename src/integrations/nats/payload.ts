import { z } from "zod";
import { ChatError } from "../../errors.js";
import { limits } from "../../limits.js";
import { levelSchema, type Message } from "../../protocol/model/message.js";
import { nestsTooDeep } from "../../text/json.js";
import { formatBytes } from "../../text/units.js";

const id = z.string().min(1).max(128);

/** Unknown fields are dropped, so that a later release can add some. Many languages write null for "none". */
const payloadSchema = z.object({
  id: id.nullish(),
  from: z.string().max(255).nullish(),
  time: z.iso.datetime({ offset: true }).nullish(),
  text: z.string().nullish(),
  level: levelSchema.nullish(),
  title: z.string().max(limits.titleLength).nullish(),
  tags: z.array(z.string().min(1).max(limits.tagLength)).max(limits.tagsPerMessage).nullish(),
  replaces: id.nullish(),
  deleted: z.boolean().nullish(),
  file: z.object({ name: z.string().max(limits.fileNameBytes), size: z.int().nonnegative() }).nullish(),
  shortened: z.boolean().nullish(),
});

export type Payload = z.infer<typeof payloadSchema>;
export const payloadFields = Object.keys(payloadSchema.shape);

/** Returns the longest prefix of the text that still fits with a note that it was shortened. */
function shorten(text: string, fits: (text: string) => boolean): string {
  const note = `\n[shortened from ${formatBytes(Buffer.byteLength(text))}]`;
  const cutAt = (length: number) => {
    const splitsPair = (text.codePointAt(length - 1) ?? 0) > 0xffff;
    return text.slice(0, splitsPair ? length - 1 : length) + note;
  };
  let [fitting, tooLong] = [0, text.length];
  while (tooLong - fitting > 1) {
    const middle = (fitting + tooLong) >> 1;
    if (fits(cutAt(middle))) fitting = middle;
    else tooLong = middle;
  }
  return cutAt(fitting);
}

export function encodePayload(message: Message, maxBytes: number): Buffer {
  const { id, from, time, text, level, title, tags, replaces, deleted } = message;
  const file = message.file && { name: message.file.name, size: message.file.size };
  const payload: Payload = { id, from, time, text, level, title, tags, replaces, deleted, file };
  const whole = Buffer.from(JSON.stringify(payload));
  if (whole.length <= maxBytes) return whole;
  const withText = (text: string) => JSON.stringify({ ...payload, text, shortened: true });
  return Buffer.from(withText(shorten(text, (text) => Buffer.byteLength(withText(text)) <= maxBytes)));
}

function invalidPayload(reason: string): ChatError {
  return new ChatError("invalid", reason);
}

/** The parser's own error would quote the payload, and the log must not hold message text. */
function parseJson(json: string): unknown {
  if (nestsTooDeep(json)) throw invalidPayload(`It nests deeper than ${limits.jsonDepth} levels.`);
  try {
    return JSON.parse(json);
  } catch {
    throw invalidPayload('It is not JSON. The smallest valid payload is {"text":"hi"}.');
  }
}

export function decodePayload(bytes: Uint8Array): Payload {
  if (bytes.length > limits.requestBytes)
    throw invalidPayload(`It is larger than ${formatBytes(limits.requestBytes)}.`);
  const { data: payload, error } = payloadSchema.safeParse(parseJson(new TextDecoder().decode(bytes)));
  if (error)
    throw invalidPayload(
      error.issues.map(({ path, message }) => `${path.join(".") || "payload"}: ${message}.`).join(" "),
    );
  const { text, file, deleted, replaces } = payload;
  if (deleted && !replaces)
    throw invalidPayload('It has "deleted", but no "replaces" to say which message to delete.');
  if (!deleted && !text && !file) throw invalidPayload("It has no text.");
  if (Buffer.byteLength(text ?? "") > limits.textBytes)
    throw invalidPayload(`Its text is over ${formatBytes(limits.textBytes)}.`);
  return payload;
}

/** Returns the text that readers see. A file cannot be fetched from another cluster, so it becomes a line of the text. */
export function textOf({ text, file }: Payload): string {
  if (!file) return text ?? "";
  const note = `${text ? "\n" : ""}[file: ${file.name}, ${formatBytes(file.size)}]`;
  const fits = (text: string) => Buffer.byteLength(text + note) <= limits.textBytes;
  return (text && !fits(text) ? shorten(text, fits) : (text ?? "")) + note;
}

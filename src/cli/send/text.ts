// The rules for a message's text, wherever it comes from.
import { ChatError } from "../../errors.js";
import { limits } from "../../limits.js";
import { formatBytes } from "../../text/units.js";

export function tooLongError(subject: string): ChatError {
  const message = `${subject} is over ${formatBytes(limits.textBytes)}. Send it with --file.`;
  return new ChatError("too_large", message);
}

export function fitsInMessage(text: string): boolean {
  return Buffer.byteLength(text) <= limits.textBytes;
}

/** Drops a leading byte-order mark, turns CRLF into LF, and drops one final newline. */
export function normalizeText(text: string): string {
  return text
    .replace(/^\ufeff/, "")
    .replaceAll("\r\n", "\n")
    .replace(/\n$/, "");
}

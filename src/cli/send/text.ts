// The rules for a message's text, and reading it from a pipe.
import { ChatError } from "../../errors.js";
import { limits } from "../../limits.js";
import { formatBytes } from "../../text/units.js";

export function tooLongError(subject: string): ChatError {
  const message = `${subject} is over ${formatBytes(limits.textBytes)}. Send it with --file.`;
  return new ChatError("too_large", message);
}

/** Drops a leading byte-order mark, turns CRLF into LF, and drops one final newline. */
export function normalizeText(text: string): string {
  return text
    .replace(/^\ufeff/, "")
    .replaceAll("\r\n", "\n")
    .replace(/\n$/, "");
}

export type ByteSource = AsyncIterable<Buffer> | Iterable<Buffer>;

/** Input longer than this cannot fit in a message. At worst, UTF-16 spends four bytes on a CRLF that becomes one. */
const maxInputBytes = 4 * limits.textBytes + 6;

/** Reads all of the input as one message. Endless input is refused as soon as it cannot fit. */
export async function readText(source: ByteSource): Promise<string> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of source) {
    chunks.push(chunk);
    size += chunk.length;
    if (size > maxInputBytes) throw tooLongError("The text");
  }
  // The text is UTF-8, unless a byte-order mark says that it is UTF-16.
  const { legacyHookDecode } = await import("@exodus/bytes/encoding-lite.js");
  return normalizeText(legacyHookDecode(Buffer.concat(chunks)));
}

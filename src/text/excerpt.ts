// Shortens text for places that have little room.
import { readableLines } from "./terminal-output.js";

const ellipsisBytes = 3;

/** Returns at most this many bytes of UTF-8. If any text is left out, it ends with an ellipsis. */
export function truncate(text: string, maxBytes: number): string {
  if (Buffer.byteLength(text) <= maxBytes) return text;
  const { read } = new TextEncoder().encodeInto(text, new Uint8Array(Math.max(0, maxBytes - ellipsisBytes)));
  return `${text.slice(0, read)}…`;
}

/** Returns the first line that a reader would see. It is safe to print. */
export function firstLine(text: string, maxBytes: number): string {
  const [first = "", second] = readableLines(text).filter((line) => line.trim());
  return truncate(`${first.trim()}${second === undefined ? "" : " …"}`, maxBytes);
}

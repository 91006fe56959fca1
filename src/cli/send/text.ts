import { TextDecoder } from "node:util";
import { ChatError } from "../../errors.js";
import { limits } from "../../limits.js";
import { formatBytes } from "../../text/units.js";

export type Bytes = AsyncIterable<Buffer> | Iterable<Buffer>;

export function tooLong(what: string): ChatError {
  return new ChatError("too_large", `${what} is over ${formatBytes(limits.textBytes)}. Send it with --file.`);
}

export function fits(text: string): boolean {
  return Buffer.byteLength(text) <= limits.textBytes;
}

/** No BOM, LF for CRLF, and one final newline less. */
export function tidy(text: string): string {
  return text
    .replace(/^\ufeff/, "")
    .replaceAll("\r\n", "\n")
    .replace(/\n$/, "");
}

function encodingOf([first, second]: Buffer): string {
  if (first === 0xff && second === 0xfe) return "utf-16le";
  return first === 0xfe && second === 0xff ? "utf-16be" : "utf-8";
}

/** UTF-8, or UTF-16 if a BOM says so. The BOM is left for `tidy`. */
async function* decode(source: Bytes): AsyncGenerator<string> {
  let decoder: TextDecoder | undefined;
  let held: Buffer = Buffer.alloc(0);
  for await (const chunk of source) {
    const bytes = decoder ? chunk : Buffer.concat([held, chunk]);
    if (!decoder && bytes.length < 2 && (bytes[0] ?? 0xff) >= 0xfe) {
      held = bytes;
      continue;
    }
    decoder ??= new TextDecoder(encodingOf(bytes), { ignoreBOM: true });
    yield decoder.decode(bytes, { stream: true });
  }
  yield decoder ? decoder.decode() : held.toString();
}

/** All of the input as one message. It stops reading once the text cannot fit. */
export async function readText(source: Bytes): Promise<string> {
  let text = "";
  for await (const piece of decode(source)) {
    text += piece;
    // Even if it were all CRLFs, after a BOM.
    if (text.length > 2 * limits.textBytes + 3) throw tooLong("The text");
  }
  return tidy(text);
}

export interface Line {
  /** From 1, empty lines counted. */
  number: number;
  /** Null for a line past the limit. */
  text: string | null;
}

/** The non-empty lines, in batches as they arrive. */
export async function* readLines(source: Bytes): AsyncGenerator<Line[]> {
  let number = 0;
  let partial: string | null = "";
  const finish = (rest: string): Line => {
    // Files joined with cat have a BOM each, so any line may start with one.
    const text = partial === null ? null : tidy(partial + rest);
    partial = "";
    return { number: ++number, text: text !== null && fits(text) ? text : null };
  };
  const filled = ({ text }: Line) => text !== "";
  for await (const piece of decode(source)) {
    const parts = piece.split("\n");
    const open = parts.pop() ?? "";
    yield parts.map((part) => finish(`${part}\n`)).filter(filled);
    partial = partial === null || partial.length > limits.textBytes + 2 ? null : partial + open;
  }
  yield [finish("")].filter(filled);
}

// Splits piped text into lines. It is UTF-8, unless a byte-order mark says that it is UTF-16.
import { getBOMEncoding, legacyHookDecode, TextDecoder } from "@exodus/bytes/encoding-lite.js";
import { limits } from "../../limits.js";
import { fitsInMessage } from "../../protocol/model/entry.js";
import { type ByteSource, normalizeText } from "./text.js";

async function* decodeStream(source: ByteSource): AsyncGenerator<string> {
  let decoder: InstanceType<typeof TextDecoder> | undefined;
  let start = Buffer.alloc(0);
  for await (const chunk of source) {
    if (decoder) {
      yield decoder.decode(chunk, { stream: true });
      continue;
    }
    // A pipe may split the two bytes of the mark.
    start = Buffer.concat([start, chunk]);
    if (start.length < 2) continue;
    decoder = new TextDecoder(getBOMEncoding(start) ?? "utf-8");
    yield decoder.decode(start, { stream: true });
  }
  yield decoder ? decoder.decode() : legacyHookDecode(start);
}

export interface Line {
  /** Counts from 1, and includes the empty lines. */
  number: number;
  /** Null if the line is too long for a message. */
  text: string | null;
}

/** Yields the non-empty lines, in batches as they arrive. */
export async function* readLines(source: ByteSource): AsyncGenerator<Line[]> {
  let number = 0;
  /** The start of the current line, or null once it is too long to keep. */
  let partial: string | null = "";
  const finishLine = (rest: string): Line => {
    // Files joined with cat each have their own byte-order mark, so any line may start with one.
    const text = partial === null ? null : normalizeText(partial + rest);
    partial = "";
    return { number: ++number, text: text !== null && fitsInMessage(text) ? text : null };
  };
  const isNotEmpty = ({ text }: Line) => text !== "";
  for await (const piece of decodeStream(source)) {
    const ends = piece.split("\n");
    const unfinished = ends.pop() ?? "";
    yield ends.map((end) => finishLine(`${end}\n`)).filter(isNotEmpty);
    partial = partial === null || partial.length > limits.textBytes + 2 ? null : partial + unfinished;
  }
  yield [finishLine("")].filter(isNotEmpty);
}

// The wire of the classic C chat sample: one SEND a line, ending in NUL, of at most 1,024 bytes.

const TEXT_BYTES = 1023;
const NEWLINE = 0x0a;
const isContinuation = (byte: number | undefined) => ((byte ?? 0) & 0xc0) === 0x80;

/** Where to cut a line that is too long, between characters if it is UTF-8. */
function cutOf(line: Buffer): number {
  for (let at = TEXT_BYTES; at > TEXT_BYTES - 4; at--) if (!isContinuation(line[at])) return at;
  return TEXT_BYTES;
}

/** A C peer would stop reading at a NUL, so it becomes a space. */
const messageOf = (text: Buffer) => Buffer.concat([text.map((byte) => byte || 0x20), Buffer.alloc(1)]);

/** The messages for what a user types, and "quit" for a line that says just that. A long line becomes several. */
export async function* encodeLines(input: AsyncIterable<Buffer | string>): AsyncGenerator<Buffer | "quit"> {
  let rest = Buffer.alloc(0);
  let continued = false;
  function* take(line: Buffer, whole: boolean): Generator<Buffer | "quit", Buffer> {
    let text = whole && line.at(-1) === 0x0d ? line.subarray(0, -1) : line;
    // An unfinished line keeps a byte more, which may be the CR of its end.
    while (text.length > TEXT_BYTES + (whole ? 0 : 1)) {
      const cut = cutOf(text);
      yield messageOf(text.subarray(0, cut));
      text = text.subarray(cut);
      continued = true;
    }
    if (whole) {
      yield !continued && text.toString() === "quit" ? "quit" : messageOf(text);
      continued = false;
    }
    return text;
  }
  for await (const chunk of input) {
    rest = Buffer.concat([rest, Buffer.from(chunk)]);
    for (let end = rest.indexOf(NEWLINE); end >= 0; end = rest.indexOf(NEWLINE)) {
      yield* take(rest.subarray(0, end), true);
      rest = rest.subarray(end + 1);
    }
    rest = Buffer.from(yield* take(rest, false));
  }
  if (rest.length > 0) yield* take(rest, true);
}

/** Some peers send their whole buffer, or keep the newline that fgets gave them. */
export function decodeLine(message: Buffer): string {
  const end = message.indexOf(0);
  return message.toString("utf8", 0, end < 0 ? message.length : end).replace(/\r?\n$/, "");
}

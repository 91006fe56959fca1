// The format of the classic C chat sample. Each line is one SEND of at most 1,024 bytes that ends in NUL.

const TEXT_BYTES = 1023;
const NEWLINE = 0x0a;
const isContinuation = (byte: number | undefined) => ((byte ?? 0) & 0xc0) === 0x80;

/** Finds where to split a line that is too long. If the line is UTF-8, no character is split. */
function splitPoint(line: Buffer): number {
  for (let at = TEXT_BYTES; at > TEXT_BYTES - 4; at--) if (!isContinuation(line[at])) return at;
  return TEXT_BYTES;
}

/** A C peer would stop reading at a NUL, so it becomes a space. */
const toMessage = (text: Buffer) => Buffer.concat([text.map((byte) => byte || 0x20), Buffer.alloc(1)]);

/**
 * Turns input into messages, and yields "quit" for a line that says only that. A long line becomes several
 * messages.
 */
export async function* encodeLines(input: AsyncIterable<Buffer | string>): AsyncGenerator<Buffer | "quit"> {
  let rest = Buffer.alloc(0);
  let continued = false;
  function* emitLine(line: Buffer, complete: boolean): Generator<Buffer | "quit", Buffer> {
    let text = complete && line.at(-1) === 0x0d ? line.subarray(0, -1) : line;
    // An unfinished line may hold one extra byte, because that byte may be the CR of its line ending.
    while (text.length > TEXT_BYTES + (complete ? 0 : 1)) {
      const cut = splitPoint(text);
      yield toMessage(text.subarray(0, cut));
      text = text.subarray(cut);
      continued = true;
    }
    if (complete) {
      yield !continued && text.toString() === "quit" ? "quit" : toMessage(text);
      continued = false;
    }
    return text;
  }
  for await (const chunk of input) {
    rest = Buffer.concat([rest, Buffer.from(chunk)]);
    for (let end = rest.indexOf(NEWLINE); end >= 0; end = rest.indexOf(NEWLINE)) {
      yield* emitLine(rest.subarray(0, end), true);
      rest = rest.subarray(end + 1);
    }
    rest = Buffer.from(yield* emitLine(rest, false));
  }
  if (rest.length > 0) yield* emitLine(rest, true);
}

/** Reads a message's text. Some peers send their whole buffer, or keep the newline that fgets gave them. */
export function decodeLine(message: Buffer): string {
  const end = message.indexOf(0);
  return message.toString("utf8", 0, end < 0 ? message.length : end).replace(/\r?\n$/, "");
}

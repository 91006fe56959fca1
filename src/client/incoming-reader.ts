import { limits } from "../limits.js";
import type { RpcError } from "../protocol/api/methods.js";
import { rawBytes, type WithRawBytes } from "../protocol/api/raw-bytes.js";

export interface Incoming {
  jsonrpc?: unknown;
  id?: number | null;
  method?: string;
  bytes?: number;
  result?: unknown;
  error?: RpcError;
}

/** This is more than the largest page of history, even if JSON needs six characters for each of its bytes. */
const maxLineLength = 8 * (limits.pageBytes + limits.textBytes);

/** Parsing many lines at once is much faster than parsing each. Null stands for text that is not JSON. */
function parseLines(lines: string): (Incoming | null)[] {
  try {
    const values = JSON.parse(`[${lines.replaceAll("\n", ",")}]`);
    return values.length > 0 ? values : [null];
  } catch {
    return [null];
  }
}

/** Turns a daemon's output into answers and notifications. It passes on null for anything that a daemon would not write. */
export class IncomingReader {
  /** While this is above 0, any line may be followed by raw bytes, so lines are parsed one at a time. */
  rawAnswersDue = 0;
  #partial: Buffer[] = [];
  #partialBytes = 0;
  #payload: { answer: Incoming; pieces: Buffer[]; missing: number } | undefined;

  constructor(private readonly onIncoming: (incoming: Incoming | null) => void) {}

  push(chunk: Buffer): void {
    for (let at = 0; at < chunk.length; )
      at = this.#payload ? this.#readPayload(chunk, at, this.#payload) : this.#readLines(chunk, at);
  }

  #readLines(chunk: Buffer, at: number): number {
    const end = this.rawAnswersDue > 0 ? chunk.indexOf(10, at) : chunk.lastIndexOf(10);
    if (end < at) {
      this.#partial.push(chunk.subarray(at));
      this.#partialBytes += chunk.length - at;
      if (this.#partialBytes > maxLineLength) this.onIncoming(null);
      return chunk.length;
    }
    const lines =
      this.#partialBytes === 0
        ? chunk.toString("utf8", at, end)
        : Buffer.concat([...this.#partial.splice(0), chunk.subarray(at, end)]).toString();
    this.#partialBytes = 0;
    for (const incoming of parseLines(lines)) {
      if (incoming?.bytes) this.#payload = { answer: incoming, pieces: [], missing: incoming.bytes };
      else this.onIncoming(incoming);
    }
    return end + 1;
  }

  #readPayload(
    chunk: Buffer,
    at: number,
    payload: { answer: Incoming; pieces: Buffer[]; missing: number },
  ): number {
    const piece = chunk.subarray(at, at + payload.missing);
    payload.pieces.push(piece);
    payload.missing -= piece.length;
    if (payload.missing > 0) return chunk.length;
    this.#payload = undefined;
    const result: WithRawBytes = { ...(payload.answer.result as object), [rawBytes]: payload.pieces };
    this.onIncoming({ ...payload.answer, result });
    return at + piece.length;
  }
}

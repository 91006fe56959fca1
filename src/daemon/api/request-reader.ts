import { ChatError } from "../../errors.js";
import { limits } from "../../limits.js";
import { lengthOf, rawBytes, type WithRawBytes } from "../../protocol/api/raw-bytes.js";
import { formatBytes } from "../../text/units.js";
import { LineReader, lineTooLong } from "./line-reader.js";
import { type ParsedRequest, parseLine, parseRequest } from "./rpc.js";
import { enclose, type Json } from "./shared-text.js";

/** A JSON-RPC batch. Each request is parsed when it is due, and each answer is written when it is ready. */
export class Batch {
  #started = 0;
  #next: ParsedRequest | undefined;
  #answered = false;
  /** How many of its requests are in flight. */
  inFlight = 0;

  constructor(private readonly requests: readonly string[]) {}

  get done(): boolean {
    return this.#started === this.requests.length && this.inFlight === 0;
  }

  /** The size of the request that `peek` returns. */
  get nextBytes(): number {
    return this.requests[this.#started]?.length ?? 0;
  }

  /** What ends the line of answers. A batch of nothing but notifications has no such line. */
  get ending(): string {
    return this.#answered ? "]\n" : "";
  }

  peek(): ParsedRequest | undefined {
    const text = this.requests[this.#started];
    if (text !== undefined) this.#next ??= parseRequest(text);
    return this.#next;
  }

  take(): void {
    this.#started++;
    this.#next = undefined;
  }

  /** Returns an answer as the next item of the batch's array. */
  item(answer: Json): Json {
    const separator = this.#answered ? "," : "[";
    this.#answered = true;
    return enclose(separator, answer, "");
  }
}

const maxPieces = 128;
/** It has memory of its own, by which it is told apart from a client's raw bytes. */
const endOfInput = Buffer.alloc(1, "\n");

/** Turns a client's bytes into requests. The next one can be looked at, and left until there is room to start it. */
export class RequestReader {
  readonly #lines = new LineReader();
  #next: ParsedRequest | Batch | undefined;
  #nextBytes = 0;
  /** The raw bytes that follow `#next`, while some of them have yet to arrive. */
  #payload: { pieces: Buffer[]; missing: number } | undefined;

  /** The size of the request that `peek` returns, or else of the one that is still arriving. */
  get nextBytes(): number {
    return this.#nextBytes + this.#lines.partialBytes;
  }

  get needsInput(): boolean {
    return (this.#next === undefined || this.#payload !== undefined) && !this.#lines.hasUnread;
  }

  push(chunk: Buffer): void {
    this.#lines.push(chunk);
  }

  /** Ends the last line, which need not have a newline. */
  end(): void {
    this.#lines.push(endOfInput);
  }

  peek(): ParsedRequest | Batch | undefined {
    if (!this.#next) this.#readLine();
    if (this.#payload) this.#readPayload(this.#payload);
    return this.#payload ? undefined : this.#next;
  }

  take(): void {
    this.#next = undefined;
    this.#nextBytes = 0;
  }

  clear(): void {
    this.take();
    this.#payload = undefined;
    this.#lines.clear();
  }

  #readLine(): void {
    const line = this.#lines.next();
    if (line === lineTooLong) {
      const text = `A request line may have at most ${formatBytes(limits.requestBytes)}.`;
      this.#next = { id: null, error: new ChatError("too_large", text) };
    } else if (line !== null && (line.length >= 64 || line.trim() !== "")) {
      const parsed = parseLine(line);
      this.#next = Array.isArray(parsed) ? new Batch(parsed) : parsed;
      this.#nextBytes = line.length;
      if (!Array.isArray(parsed) && parsed.bytes !== undefined) this.#expectPayload(parsed, parsed.bytes);
    } else if (line !== null) this.#next = blankLine;
  }

  #expectPayload(request: ParsedRequest, bytes: number): void {
    this.#payload = { pieces: [], missing: bytes };
    if ("params" in request) (request.params as WithRawBytes)[rawBytes] = this.#payload.pieces;
  }

  #readPayload(payload: { pieces: Buffer[]; missing: number }): void {
    const { pieces } = payload;
    while (payload.missing > 0) {
      const piece = this.#lines.nextBytes(payload.missing);
      if (!piece || piece.buffer === endOfInput.buffer) return;
      payload.missing -= piece.length;
      // One byte too many is enough for the write to be refused, so the rest is not kept.
      if (lengthOf(pieces) > limits.fileChunkBytes) continue;
      pieces.push(piece);
      this.#nextBytes += piece.length;
      // A client that trickles single bytes would cost an object for each.
      if (pieces.length > maxPieces) pieces.push(Buffer.concat(pieces.splice(0)));
    }
    this.#payload = undefined;
  }
}

/** A blank line takes a step like any other, so that a flood of them cannot outlast a turn. It gets no answer. */
const blankLine: ParsedRequest = { id: undefined, error: new ChatError("parse_error", "The line is blank.") };

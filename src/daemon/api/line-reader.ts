import { limits } from "../../limits.js";

/** Returned in place of a line that was longer than the limit and was discarded. */
export const lineTooLong = Symbol("lineTooLong");

/** Splits a byte stream into lines. It returns one at a time, so that the caller can stop after any of them. */
export class LineReader {
  /** The start of a line whose end has not arrived yet. */
  #partial: Buffer[] = [];
  #partialBytes = 0;
  #skipping = false;
  readonly #unread: Buffer[] = [];
  #offset = 0;

  get partialBytes(): number {
    return this.#partialBytes;
  }

  get hasUnread(): boolean {
    return this.#unread.length > 0;
  }

  push(chunk: Buffer): void {
    this.#unread.push(chunk);
  }

  clear(): void {
    this.#partial = [];
    this.#unread.length = this.#partialBytes = this.#offset = 0;
  }

  next(): string | typeof lineTooLong | null {
    for (let chunk = this.#unread[0]; chunk; chunk = this.#unread[0]) {
      const start = this.#offset;
      const newline = chunk.indexOf(10, start);
      const end = newline < 0 ? chunk.length : newline;
      this.#offset = end + 1;
      if (this.#offset >= chunk.length) {
        this.#unread.shift();
        this.#offset = 0;
      }
      if (this.#skipping) this.#skipping = newline < 0;
      else if (this.#partialBytes + end - start > limits.requestBytes) {
        this.#takePartial();
        this.#skipping = newline < 0;
        return lineTooLong;
      } else if (newline >= 0 && this.#partialBytes === 0) return chunk.toString("utf8", start, end);
      else {
        this.#partial.push(chunk.subarray(start, end));
        this.#partialBytes += end - start;
        if (newline >= 0) return Buffer.concat(this.#takePartial()).toString();
        // A client that trickles single bytes would cost an object for each.
        if (this.#partial.length > 1024) this.#partial = [Buffer.concat(this.#partial)];
      }
    }
    return null;
  }

  /** Takes up to `most` bytes that are not part of a line. */
  nextBytes(most: number): Buffer | null {
    const piece = this.#unread[0]?.subarray(this.#offset, this.#offset + most);
    if (!piece) return null;
    this.#offset += piece.length;
    if (this.#offset >= (this.#unread[0]?.length ?? 0)) {
      this.#unread.shift();
      this.#offset = 0;
    }
    return piece;
  }

  #takePartial(): Buffer[] {
    const partial = this.#partial;
    this.#partial = [];
    this.#partialBytes = 0;
    return partial;
  }
}

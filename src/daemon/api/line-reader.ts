import { limits } from "../../limits.js";

/** Stands for a line that was past the limit, and was thrown away unread. */
export const overlong = Symbol("overlong");

/** Cuts a byte stream into lines, one at a time so that its reader can stop at any of them. */
export class Lines {
  /** The start of a line whose end has not come. */
  #partial: Buffer[] = [];
  #partialBytes = 0;
  #skipping = false;
  readonly #unread: Buffer[] = [];
  #unreadBytes = 0;
  #at = 0;

  get bufferedBytes(): number {
    return this.#partialBytes + this.#unreadBytes;
  }

  push(chunk: Buffer): void {
    this.#unread.push(chunk);
    this.#unreadBytes += chunk.length;
  }

  clear(): void {
    this.#partial = [];
    this.#unread.length = this.#partialBytes = this.#unreadBytes = this.#at = 0;
  }

  next(): string | typeof overlong | null {
    for (let chunk = this.#unread[0]; chunk; chunk = this.#unread[0]) {
      const start = this.#at;
      const newline = chunk.indexOf(10, start);
      const end = newline < 0 ? chunk.length : newline;
      this.#at = end + 1;
      if (this.#at >= chunk.length) {
        this.#unread.shift();
        this.#unreadBytes -= chunk.length;
        this.#at = 0;
      }
      if (this.#skipping) this.#skipping = newline < 0;
      else if (this.#partialBytes + end - start > limits.requestBytes) {
        this.#takePartial();
        this.#skipping = newline < 0;
        return overlong;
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

  #takePartial(): Buffer[] {
    const partial = this.#partial;
    this.#partial = [];
    this.#partialBytes = 0;
    return partial;
  }
}

import { limits } from "../../limits.js";

const smallestChunk = 64 * 1024;
const largestChunk = limits.fileChunkBytes / 2;
const chunksPerWindow = 4;
export const maxWindowBytes = 8 * largestChunk;
/** A chunk that takes this much longer than the fastest one is taken to have queued. */
const queueingMs = { alone: 8, besideChat: 0.5 };

/** How many of a file's bytes may be on their way. It grows only while they do not queue, as chat would wait behind them. */
export class FetchWindow {
  #bytes = smallestChunk;
  #fastestMs = Number.POSITIVE_INFINITY;

  get bytes(): number {
    return this.#bytes;
  }

  /** Large chunks cost less, but on a slow link each would hold chat up for long. */
  get chunkBytes(): number {
    const chunks = Math.floor(this.#bytes / chunksPerWindow / smallestChunk);
    return Math.max(smallestChunk, Math.min(largestChunk, chunks * smallestChunk));
  }

  onChunk(bytes: number, tookMs: number, besideChat: boolean): void {
    this.#fastestMs = Math.min(this.#fastestMs, tookMs);
    const queued = tookMs > this.#fastestMs + (besideChat ? queueingMs.besideChat : queueingMs.alone);
    const change = queued ? -bytes * (besideChat ? 2 : 0.25) : bytes * (besideChat ? 0.125 : 1);
    this.#bytes = Math.max(smallestChunk, Math.min(maxWindowBytes, this.#bytes + change));
  }
}

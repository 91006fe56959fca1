// A switch's shared buffer. Bytes are counted against the port and the priority by which they came in.
import type { LinkSpec } from "./scenario.js";

/** Each port may use this much of each priority before it draws on the pool. */
export const reserveBytes = 4096;
/** A paused port resumes only once it is this far below its threshold. */
const resumeMarginBytes = 3072;

/** Headroom takes what is still on its way when a pause is sent. */
export const headroomOf = ({ rate, delayNs }: LinkSpec) => 3 * Math.floor((rate * delayNs) / 8e9);

export class SharedBuffer {
  /** What is left for sharing once every port has its reserve and its headroom. */
  readonly poolBytes: number = 0;
  sharedBytes = 0;
  usedBytes = 0;

  constructor(
    readonly totalBytes: number,
    links: readonly LinkSpec[],
  ) {
    this.poolBytes = links.reduce((left, link) => left - headroomOf(link) - reserveBytes, totalBytes);
  }
}

/** What one priority of one ingress port holds. */
export class IngressAccount {
  /** Whether the sender has been told to pause. */
  pausing = false;
  /** The reserve and the share of the pool that are in use. */
  #bytes = 0;
  #headroomBytes = 0;

  /** `share` is the part of the free pool that this account may fill. */
  constructor(
    private readonly buffer: SharedBuffer,
    private readonly headroomLimit: number,
    private readonly share: number,
  ) {}

  /** Returns false if there is no room, so that the packet must be dropped. */
  admit(bytes: number): boolean {
    const { buffer } = this;
    // The priorities of a port each have the headroom that was set aside once, so together they could overflow.
    if (buffer.usedBytes + bytes > buffer.totalBytes) return false;
    const shared = this.#bytes + bytes - reserveBytes;
    if (shared > 0 && shared > this.#threshold()) {
      if (this.#headroomBytes + bytes > this.headroomLimit) return false;
      this.#headroomBytes += bytes;
    } else {
      this.#bytes += bytes;
      if (shared > 0) buffer.sharedBytes += Math.min(bytes, shared);
    }
    buffer.usedBytes += bytes;
    return true;
  }

  /** Whether these bytes would be admitted without touching the pool. */
  fitsReserve(bytes: number): boolean {
    return (
      !this.pausing &&
      this.#bytes + bytes <= reserveBytes &&
      this.buffer.usedBytes + bytes <= this.buffer.totalBytes
    );
  }

  release(bytes: number): void {
    const fromHeadroom = Math.min(this.#headroomBytes, bytes);
    const rest = bytes - fromHeadroom;
    this.#headroomBytes -= fromHeadroom;
    if (this.#bytes > reserveBytes) this.buffer.sharedBytes -= Math.min(rest, this.#bytes - reserveBytes);
    this.#bytes -= rest;
    this.buffer.usedBytes -= bytes;
  }

  get mustPause(): boolean {
    if (this.pausing) return false;
    return (
      this.#headroomBytes > 0 ||
      (this.#bytes > reserveBytes && this.#bytes - reserveBytes >= this.#threshold())
    );
  }

  get mayResume(): boolean {
    if (!this.pausing || this.#headroomBytes > 0) return false;
    return this.#bytes <= reserveBytes || this.#bytes - reserveBytes + resumeMarginBytes <= this.#threshold();
  }

  #threshold(): number {
    return Math.floor((this.buffer.poolBytes - this.buffer.sharedBytes) * this.share);
  }
}

import assert from "node:assert";
import type { NativeEvent } from "./addon.js";
import { type CompletionSink, type Endpoint, RECEIVE, SEND } from "./endpoint.js";
import { completionError, eventError, FLUSHED, isDisconnectError } from "./error-messages.js";
import { RdmaError } from "./errors.js";
import {
  creditsOf,
  DATA,
  END,
  END_SEEN,
  flagsOf,
  type Geometry,
  HEADER_BYTES,
  parseHeader,
  SPARE_SLOTS,
  writeHeader,
} from "./wire.js";

/**
 * This bit marks the tag of a send, and the other bits count the slots that its completion frees. The tag of
 * a receive is its slot number.
 */
const SEND_TAG = 0x10000;

export interface RingOwner {
  /**
   * Called once for each batch, with the bytes that arrived, if any. It must flush the ring before it
   * returns.
   */
  onProgress(data: Buffer | undefined): void;
  /** Called when the connection has ended and been freed. With no error, the other side closed it. */
  onClose(error: RdmaError | undefined): void;
}

/**
 * The receive ring, the send ring and the credits of one stream. A received slot is copied out and reposted
 * at once. To slow the sender down, the ring withholds only the credit for that slot.
 */
export class Ring implements CompletionSink {
  /** While this is set, no credits are returned to the other side. */
  creditsPaused = false;
  endSent = false;
  endReceived = false;
  /** True once the other side has confirmed that it received everything. */
  endConfirmed = false;

  #owner: RingOwner | undefined;
  readonly #memory: Buffer;
  /** A cached `memory.buffer`, because V8 does not inline that getter. */
  readonly #arrayBuffer: ArrayBufferLike;
  readonly #regionKey: number;
  readonly #slots: number;
  readonly #slotBytes: number;
  readonly #window: number;

  /** The current batch of receives, as pairs of slot and length. `#receivedLength` numbers are in use. */
  readonly #received: number[] = [];
  #receivedLength = 0;
  #nextRepost = 0;
  #slotsToRepost: number;
  #creditsOwed = 0;
  #owesEndSeen = false;
  #failedStatus = 0;

  #peerWindow = 0;
  #sendCredits = 0;
  #messageLimit = 0;
  #freeSendSlots: number;
  /**
   * The next slot to post. `#queuedSends` slots wait from here on, with their flags and lengths kept by slot.
   */
  #nextSend = 0;
  #queuedSends = 0;
  readonly #flags: Uint8Array;
  readonly #lengths: Uint32Array;
  #unsignalled = 0;
  #fenceQueued = false;

  /** Makes the queue pair and posts every receive, which must come before connect or accept. */
  constructor(
    readonly endpoint: Endpoint,
    { slots, slotBytes }: Geometry,
  ) {
    assert(
      slots > SPARE_SLOTS && slots < SEND_TAG,
      "A ring needs a window, and slot numbers that fit in a tag.",
    );
    endpoint.call((native, id) => native.createQueuePair(id, "stream", slots, slots));
    const { key, buffer } = endpoint.register(2 * slots * slotBytes);
    endpoint.call((native, id) => native.discardOnClose(id, key));
    this.#memory = buffer;
    this.#arrayBuffer = buffer.buffer;
    this.#regionKey = key;
    this.#slots = this.#freeSendSlots = this.#slotsToRepost = slots;
    this.#slotBytes = slotBytes;
    this.#window = slots - SPARE_SLOTS;
    this.#flags = new Uint8Array(slots);
    this.#lengths = new Uint32Array(slots);
    this.#stageReposts();
    endpoint.post();
    endpoint.sink = this;
  }

  start(peer: Geometry, owner: RingOwner): void {
    assert(this.#owner === undefined, "A ring is started only once.");
    this.#owner = owner;
    this.#sendCredits = this.#peerWindow = peer.slots - SPARE_SLOTS;
    this.#messageLimit = Math.min(this.#slotBytes, peer.slotBytes);
    this.endpoint.onEvent = (event) => this.#onEvent(event);
  }

  /** True when every send has completed. */
  get idle(): boolean {
    return this.#freeSendSlots === this.#slots;
  }

  /** Copies as much of `chunk`, from `offset` on, as credits allow. Returns the new offset. */
  append(chunk: Uint8Array, offset: number): number {
    assert(!this.endSent, "No data may follow END.");
    let from = offset;
    while (from < chunk.length) {
      let slot = this.#lastQueuedSlot();
      if (this.#queuedSends === 0 || this.#lengths[slot] === this.#messageLimit) {
        if (!this.queueMessage(DATA)) break;
        slot = this.#lastQueuedSlot();
      }
      const used = this.#lengths[slot] as number;
      const count = Math.min(chunk.length - from, this.#messageLimit - used);
      this.#memory.set(
        count === chunk.length ? chunk : new Uint8Array(chunk.buffer, chunk.byteOffset + from, count),
        (this.#slots + slot) * this.#slotBytes + used,
      );
      this.#lengths[slot] = used + count;
      from += count;
    }
    return from;
  }

  /**
   * Queues an empty message. Returns false if no send slot is free, or if it needs a credit and there is
   * none.
   */
  queueMessage(flags: number): boolean {
    if (this.#freeSendSlots === 0 || (flags & DATA && this.#sendCredits === 0)) return false;
    if (flags & DATA) this.#sendCredits--;
    this.#freeSendSlots--;
    this.#queuedSends++;
    const slot = this.#lastQueuedSlot();
    this.#flags[slot] = flags;
    this.#lengths[slot] = HEADER_BYTES;
    return true;
  }

  /** Marks the end of the stream, on the last queued message if there is one. */
  end(): void {
    if (this.endSent || (this.#queuedSends === 0 && !this.queueMessage(DATA))) return;
    const slot = this.#lastQueuedSlot();
    assert(this.#flags[slot] === DATA, "END must go on a message that has spent a credit.");
    this.#flags[slot] = DATA | END;
    this.endSent = true;
  }

  /**
   * Queues one last, signalled message, so that `idle` becomes true when everything before it has been sent.
   */
  fence(): void {
    if (this.#fenceQueued || this.#unsignalled + this.#queuedSends === 0) return;
    this.#fenceQueued = this.#queuedSends > 0 || this.queueMessage(0);
  }

  /** Posts receives and sends in one call. The first send carries the credits that are owed. */
  flush(): void {
    if (this.endpoint.closed) return;
    // A peer cannot trip these. If it breaks the credit rules, `#readHeaders` finds out and the endpoint is closed.
    assert(
      this.#sendCredits >= 0 && this.#sendCredits <= this.#peerWindow,
      "Send credits stay within the peer's window.",
    );
    assert(
      this.#creditsOwed >= 0 && this.#creditsOwed <= this.#window,
      "Owed credits stay within our window.",
    );
    assert(
      this.#queuedSends + this.#unsignalled <= this.#slots,
      "A send slot is not reused before it completes.",
    );
    let credits = this.creditsPaused ? 0 : this.#creditsOwed;
    const mustReply = this.#owesEndSeen || (2 * credits >= this.#window && !this.endReceived);
    if (this.#queuedSends === 0 && mustReply) this.queueMessage(0);
    // Receives are reposted first, because the credits that arrived in those slots are about to be spent.
    this.#stageReposts();
    while (this.#queuedSends > 0) {
      const slot = this.#nextSend;
      const at = (this.#slots + slot) * this.#slotBytes;
      writeHeader(
        this.#memory,
        at,
        (this.#flags[slot] as number) | (this.#owesEndSeen ? END_SEEN : 0),
        credits,
      );
      this.#creditsOwed -= credits;
      credits = 0;
      this.#owesEndSeen = false;
      this.#nextSend = (slot + 1) % this.#slots;
      this.#queuedSends--;
      const covered = ++this.#unsignalled;
      const signalled = 2 * covered >= this.#slots || (this.#fenceQueued && this.#queuedSends === 0);
      if (signalled) this.#unsignalled = 0;
      this.endpoint.stage(
        SEND,
        signalled,
        SEND_TAG | covered,
        this.#regionKey,
        at,
        this.#lengths[slot] as number,
      );
    }
    try {
      this.endpoint.post();
    } catch (error) {
      if (!isDisconnectError(error)) this.#close(error as RdmaError);
    }
  }

  recordCompletion(tag: number, status: number, length: number): void {
    if (status !== 0) {
      if (this.#failedStatus === 0 || this.#failedStatus === FLUSHED) this.#failedStatus = status;
    } else if (tag & SEND_TAG) {
      this.#freeSendSlots += tag & ~SEND_TAG;
    } else {
      this.#received[this.#receivedLength++] = tag;
      this.#received[this.#receivedLength++] = length;
    }
  }

  processCompletions(): void {
    const owner = this.#owner;
    if (!owner || this.endpoint.closed) return;
    const receivedAny = this.#receivedLength > 0;
    const total = this.#readHeaders();
    if (total < 0) {
      this.#close(
        new RdmaError("EPROTO", `${this.endpoint.peer} broke the rules of the RDMA stream protocol.`),
      );
      return;
    }
    const data = this.#copyOut(total);
    if (this.#failedStatus === 0) {
      owner.onProgress(data);
      return;
    }
    // Nothing may be posted after a failed completion, but what came before it is still delivered.
    const error = completionError(this.#failedStatus, this.endpoint.iwarp);
    this.endpoint.close();
    try {
      if (receivedAny) owner.onProgress(data);
    } finally {
      owner.onClose(error);
    }
  }

  /**
   * Applies the headers of the received messages. Returns their payload size, or -1 if one breaks the
   * protocol.
   */
  #readHeaders(): number {
    let total = 0;
    for (let index = 0; index < this.#receivedLength; index += 2) {
      const length = this.#received[index + 1] as number;
      const header = parseHeader(this.#memory, (this.#received[index] as number) * this.#slotBytes, length);
      if (header < 0) return -1;
      const flags = flagsOf(header);
      this.#sendCredits += creditsOf(header);
      if (this.#sendCredits > this.#peerWindow) return -1;
      // Slots are reposted even while the reader is stopped, so only this check bounds its memory.
      if (flags & DATA && (this.endReceived || ++this.#creditsOwed > this.#window)) return -1;
      if (flags & END) this.endReceived = this.#owesEndSeen = true;
      if (flags & END_SEEN) this.endConfirmed = this.endSent;
      total += length - HEADER_BYTES;
    }
    return total;
  }

  #copyOut(total: number): Buffer | undefined {
    const data = total > 0 ? Buffer.allocUnsafe(total) : undefined;
    let offset = 0;
    for (let index = 0; data && index < this.#receivedLength; index += 2) {
      const at = (this.#received[index] as number) * this.#slotBytes + HEADER_BYTES;
      const count = (this.#received[index + 1] as number) - HEADER_BYTES;
      data.set(new Uint8Array(this.#arrayBuffer, at, count), offset);
      offset += count;
    }
    this.#slotsToRepost += this.#receivedLength / 2;
    this.#receivedLength = 0;
    return data;
  }

  /** Receives complete in the order in which they were posted, so the slots are reused in rotation. */
  #stageReposts(): void {
    for (; this.#slotsToRepost > 0; this.#slotsToRepost--) {
      const slot = this.#nextRepost;
      this.#nextRepost = (slot + 1) % this.#slots;
      this.endpoint.stage(RECEIVE, true, slot, this.#regionKey, slot * this.#slotBytes, this.#slotBytes);
    }
  }

  #lastQueuedSlot(): number {
    return (this.#nextSend + this.#queuedSends + this.#slots - 1) % this.#slots;
  }

  #onEvent(event: NativeEvent): void {
    if (event.type === "ESTABLISHED") return;
    this.#close(event.type === "DISCONNECTED" ? undefined : eventError(event, this.endpoint.peer));
  }

  #close(error: RdmaError | undefined): void {
    this.endpoint.close();
    this.#owner?.onClose(error);
  }
}

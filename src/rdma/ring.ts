import type { NativeEvent } from "./addon.js";
import { explainCompletion, explainEvent, FLUSHED, meansPeerLeft } from "./causes.js";
import { type CompletionSink, type Endpoint, RECEIVE, SEND } from "./endpoint.js";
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

/** In a tag, marks a send; the rest is how many slots its completion frees. A receive's tag is its slot. */
const SENT = 0x10000;

export interface RingOwner {
  /** Called once per batch with the bytes that came, if any. Flushes the ring before it returns. */
  onProgress(data: Buffer | undefined): void;
  /** The connection is over and freed. Without an error, the other side closed it. */
  onHangUp(error: RdmaError | undefined): void;
}

/**
 * The two rings of a stream, and its credits. A slot is copied out and reposted as soon as it arrives;
 * back-pressure holds back only the credit for it.
 */
export class Ring implements CompletionSink {
  /** While set, the other side gets no credits. */
  holding = false;
  endSent = false;
  endReceived = false;
  /** The other side has everything that was written. */
  endConfirmed = false;

  #owner: RingOwner | undefined;
  readonly #memory: Buffer;
  /** `memory.buffer`, which V8 does not inline. */
  readonly #pages: ArrayBufferLike;
  readonly #region: number;
  readonly #slots: number;
  readonly #slotBytes: number;
  readonly #window: number;

  /** Pairs of slot and length. */
  readonly #arrived: number[] = [];
  #arrivedCount = 0;
  #nextRepost = 0;
  #reposts: number;
  #owed = 0;
  #owesEndSeen = false;
  #failedStatus = 0;

  #peerWindow = 0;
  #credits = 0;
  #messageLimit = 0;
  #freeSlots: number;
  /** Filled slots wait from `nextSend` on. Their flags and lengths, by slot. */
  #nextSend = 0;
  #filled = 0;
  readonly #flags: Uint8Array;
  readonly #lengths: Uint32Array;
  #unsignalled = 0;
  #fenced = false;

  /** Makes the queue pair and posts every receive, which must come before connect or accept. */
  constructor(
    readonly endpoint: Endpoint,
    { slots, slotBytes }: Geometry,
  ) {
    endpoint.call((native, id) => native.createQueuePair(id, "stream", slots, slots));
    const { key, buffer } = endpoint.register(2 * slots * slotBytes);
    endpoint.call((native, id) => native.discardOnClose(id, key));
    this.#memory = buffer;
    this.#pages = buffer.buffer;
    this.#region = key;
    this.#slots = this.#freeSlots = this.#reposts = slots;
    this.#slotBytes = slotBytes;
    this.#window = slots - SPARE_SLOTS;
    this.#flags = new Uint8Array(slots);
    this.#lengths = new Uint32Array(slots);
    this.#stageReposts();
    endpoint.post();
    endpoint.sink = this;
  }

  start(peer: Geometry, owner: RingOwner): void {
    this.#owner = owner;
    this.#credits = this.#peerWindow = peer.slots - SPARE_SLOTS;
    this.#messageLimit = Math.min(this.#slotBytes, peer.slotBytes);
    this.endpoint.onEvent = (event) => this.#onEvent(event);
  }

  /** True when every send has completed. */
  get idle(): boolean {
    return this.#freeSlots === this.#slots;
  }

  /** Copies as much of `chunk`, from `offset` on, as credits allow. Returns the new offset. */
  append(chunk: Uint8Array, offset: number): number {
    let from = offset;
    while (from < chunk.length) {
      let slot = this.#lastFilled();
      if (this.#filled === 0 || this.#lengths[slot] === this.#messageLimit) {
        if (!this.open(DATA)) break;
        slot = this.#lastFilled();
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

  /** Starts a message, if there is a slot for it here and at the other side. */
  open(flags: number): boolean {
    if (this.#freeSlots === 0 || (flags & DATA && this.#credits === 0)) return false;
    if (flags & DATA) this.#credits--;
    this.#freeSlots--;
    this.#filled++;
    const slot = this.#lastFilled();
    this.#flags[slot] = flags;
    this.#lengths[slot] = HEADER_BYTES;
    return true;
  }

  /** Marks the end of what is written, on the last message if that has not left yet. */
  end(): void {
    if (this.endSent || (this.#filled === 0 && !this.open(DATA))) return;
    this.#flags[this.#lastFilled()] = DATA | END;
    this.endSent = true;
  }

  /** Sends one last, signalled message, so that `idle` will tell when all before it has left. */
  fence(): void {
    if (this.#fenced || this.#unsignalled + this.#filled === 0) return;
    this.#fenced = this.#filled > 0 || this.open(0);
  }

  /** Posts receives and sends in one call. Credits ride on the first send. */
  flush(): void {
    if (this.endpoint.closed) return;
    let credits = this.holding ? 0 : this.#owed;
    const due = this.#owesEndSeen || (2 * credits >= this.#window && !this.endReceived);
    if (this.#filled === 0 && due) this.open(0);
    // Reposting comes first: the credits that arrived in those slots are about to be spent.
    this.#stageReposts();
    while (this.#filled > 0) {
      const slot = this.#nextSend;
      const at = (this.#slots + slot) * this.#slotBytes;
      writeHeader(
        this.#memory,
        at,
        (this.#flags[slot] as number) | (this.#owesEndSeen ? END_SEEN : 0),
        credits,
      );
      this.#owed -= credits;
      credits = 0;
      this.#owesEndSeen = false;
      this.#nextSend = (slot + 1) % this.#slots;
      this.#filled--;
      const covered = ++this.#unsignalled;
      const signalled = 2 * covered >= this.#slots || (this.#fenced && this.#filled === 0);
      if (signalled) this.#unsignalled = 0;
      this.endpoint.stage(SEND, signalled, SENT | covered, this.#region, at, this.#lengths[slot] as number);
    }
    try {
      this.endpoint.post();
    } catch (error) {
      if (!meansPeerLeft(error)) this.#hangUp(error as RdmaError);
    }
  }

  note(tag: number, status: number, length: number): void {
    if (status !== 0) {
      if (this.#failedStatus === 0 || this.#failedStatus === FLUSHED) this.#failedStatus = status;
    } else if (tag & SENT) {
      this.#freeSlots += tag & ~SENT;
    } else {
      this.#arrived[this.#arrivedCount++] = tag;
      this.#arrived[this.#arrivedCount++] = length;
    }
  }

  settle(): void {
    const owner = this.#owner;
    if (!owner || this.endpoint.closed) return;
    const spoke = this.#arrivedCount > 0;
    const total = this.#readHeaders();
    if (total < 0) {
      this.#hangUp(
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
    const error = explainCompletion(this.#failedStatus, this.endpoint.iwarp);
    this.endpoint.close();
    try {
      if (spoke) owner.onProgress(data);
    } finally {
      owner.onHangUp(error);
    }
  }

  /** How many bytes the arrived messages carry; -1 if one breaks the protocol. */
  #readHeaders(): number {
    let total = 0;
    for (let index = 0; index < this.#arrivedCount; index += 2) {
      const length = this.#arrived[index + 1] as number;
      const header = parseHeader(this.#memory, (this.#arrived[index] as number) * this.#slotBytes, length);
      if (header < 0) return -1;
      const flags = flagsOf(header);
      this.#credits += creditsOf(header);
      if (this.#credits > this.#peerWindow) return -1;
      // Slots are reposted even while the reader is stopped, so only this check bounds its memory.
      if (flags & DATA && (this.endReceived || ++this.#owed > this.#window)) return -1;
      if (flags & END) this.endReceived = this.#owesEndSeen = true;
      if (flags & END_SEEN) this.endConfirmed = this.endSent;
      total += length - HEADER_BYTES;
    }
    return total;
  }

  #copyOut(total: number): Buffer | undefined {
    const data = total > 0 ? Buffer.allocUnsafe(total) : undefined;
    let offset = 0;
    for (let index = 0; data && index < this.#arrivedCount; index += 2) {
      const at = (this.#arrived[index] as number) * this.#slotBytes + HEADER_BYTES;
      const count = (this.#arrived[index + 1] as number) - HEADER_BYTES;
      data.set(new Uint8Array(this.#pages, at, count), offset);
      offset += count;
    }
    this.#reposts += this.#arrivedCount / 2;
    this.#arrivedCount = 0;
    return data;
  }

  /** Receives complete in the order in which they were posted, so the slots go round. */
  #stageReposts(): void {
    for (; this.#reposts > 0; this.#reposts--) {
      const slot = this.#nextRepost;
      this.#nextRepost = (slot + 1) % this.#slots;
      this.endpoint.stage(RECEIVE, true, slot, this.#region, slot * this.#slotBytes, this.#slotBytes);
    }
  }

  #lastFilled(): number {
    return (this.#nextSend + this.#filled + this.#slots - 1) % this.#slots;
  }

  #onEvent(event: NativeEvent): void {
    if (event.type === "ESTABLISHED") return;
    this.#hangUp(event.type === "DISCONNECTED" ? undefined : explainEvent(event, this.endpoint.peer));
  }

  #hangUp(error: RdmaError | undefined): void {
    this.endpoint.close();
    this.#owner?.onHangUp(error);
  }
}

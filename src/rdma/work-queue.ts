import type { NativeEvent, NativeRegion, QueuePairKind } from "./addon.js";
import { integer } from "./arguments.js";
import { closedError, explainCompletion, explainEvent, FLUSHED, meansPeerLeft } from "./causes.js";
import { type Destination, type Endpoint, RECEIVE, SEND } from "./endpoint.js";
import { RdmaError } from "./errors.js";

const SEND_TAG = 0x10000;
const MAX_DEPTH = 1024;
const MAX_WAITING = 65_536;
/** How long close() waits for sends that the other side does not take. */
const CLOSE_TIMEOUT_MS = 10_000;
const UNFINISHED =
  "One side closed the queue pair before the operation finished. On iWARP, a refused READ or WRITE closes it too.";

export interface DepthOptions {
  /** Operations on the wire at once; more wait their turn. Default: 16. */
  sendDepth?: number;
  /** Messages that can arrive before `receive` takes any. Default: 16. */
  receiveDepth?: number;
}

export function depthsOf({ sendDepth = 16, receiveDepth = 16 }: DepthOptions): Required<DepthOptions> {
  return {
    sendDepth: integer("sendDepth", sendDepth, 1, MAX_DEPTH),
    receiveDepth: integer("receiveDepth", receiveDepth, 1, MAX_DEPTH),
  };
}

export interface Work {
  operation: number;
  /** What a SEND copies into its slot. */
  data?: Buffer;
  /** What a READ or WRITE uses. `key` throws if the memory has been deregistered. */
  memory?: { key(): number; offset: number; length: number };
  destination?: Destination;
}

interface Operation extends Work {
  resolve(): void;
  reject(error: unknown): void;
}

export interface Arrival {
  slot: number;
  length: number;
  qpn: number;
  lid: number;
  hasGrh: boolean;
}

/** What all plain queue pairs share: operations as promises, and received messages taken one at a time. */
export abstract class WorkQueue<Message> implements AsyncIterable<Message> {
  /** The local queue pair number. */
  readonly qpn: number;
  /** Resolves when everything is freed: with the error that ended it, or with null if either side closed. */
  readonly closed: Promise<RdmaError | null>;

  readonly #slots: NativeRegion;
  readonly #depths: Required<DepthOptions>;
  readonly #waiting: Operation[] = [];
  readonly #posted: Operation[] = [];
  readonly #arrivals: Arrival[] = [];
  readonly #receivers: { resolve(message: Message | null): void; reject(error: RdmaError): void }[] = [];
  #nextSlot = 0;
  #failedStatus = 0;
  #started = false;
  #closeTimer: NodeJS.Timeout | undefined;
  #outcome: RdmaError | null | undefined;
  #announceClosed!: (outcome: RdmaError | null) => void;

  /** `prepare` runs between making the queue pair and posting its receives. */
  protected constructor(
    protected readonly endpoint: Endpoint,
    kind: QueuePairKind,
    private readonly slotBytes: number,
    options: DepthOptions,
    prepare?: () => void,
  ) {
    this.#depths = depthsOf(options);
    const { sendDepth, receiveDepth } = this.#depths;
    this.qpn = endpoint.call((native, id) => native.createQueuePair(id, kind, sendDepth, receiveDepth));
    prepare?.();
    this.#slots = endpoint.register((sendDepth + receiveDepth) * slotBytes);
    for (let slot = 0; slot < receiveDepth; slot++) this.#stageReceive(slot);
    endpoint.post();
    this.closed = new Promise((resolve) => {
      this.#announceClosed = resolve;
    });
    endpoint.sink = {
      note: (tag, status, length, qpn, lid, hasGrh) => {
        if (status !== 0) {
          if (this.#failedStatus === 0 || this.#failedStatus === FLUSHED) this.#failedStatus = status;
        } else if (tag === SEND_TAG) this.#posted.shift()?.resolve();
        else this.#arrivals.push({ slot: tag, length, qpn, lid, hasGrh });
      },
      settle: () => this.#settle(),
    };
    endpoint.onEvent = (event) => this.#onEvent(event);
  }

  /** Copies a message out of its slot. */
  protected abstract decode(slot: Buffer, arrival: Arrival): Message;

  /** The next message. After the last one: null if either side closed, else it rejects with the reason. */
  receive(): Promise<Message | null> {
    return new Promise((resolve, reject) => {
      this.#receivers.push({ resolve, reject });
      this.#deliver();
    });
  }

  async *[Symbol.asyncIterator](): AsyncIterator<Message> {
    for (let message = await this.receive(); message !== null; message = await this.receive()) yield message;
  }

  /** Lets the operations already asked for finish, for up to 10 s, and then frees everything. */
  async close(): Promise<void> {
    if (this.#outcome === undefined)
      this.#closeTimer ??= setTimeout(() => this.destroy(), CLOSE_TIMEOUT_MS).unref();
    if (!this.#started || this.idle) this.destroy();
    await this.closed;
  }

  /** Frees everything now. Unfinished operations reject. */
  destroy(): void {
    this.#finish(null);
  }

  ref(): this {
    this.endpoint.setRef(true);
    return this;
  }

  unref(): this {
    this.endpoint.setRef(false);
    return this;
  }

  protected get idle(): boolean {
    return this.#waiting.length + this.#posted.length === 0;
  }

  /** Until this is called operations wait, and a flush is left for the CM event to explain. */
  protected start(): void {
    this.#started = true;
    this.#settle();
  }

  protected submit(work: Work): Promise<void> {
    return new Promise((resolve, reject) => {
      if (this.#outcome !== undefined || this.#closeTimer) throw this.#outcome ?? closedError();
      if (this.#waiting.length >= MAX_WAITING) {
        throw new RdmaError("ENOBUFS", `${MAX_WAITING} operations are waiting already. Await some of them.`);
      }
      const waits = !this.#started || this.#posted.length === this.#depths.sendDepth;
      // The caller may reuse its buffer as soon as the call returns.
      const data = waits && work.data ? Buffer.from(work.data) : work.data;
      this.#waiting.push({ ...work, data, resolve, reject });
      this.#pump();
    });
  }

  #pump(): void {
    while (this.#started && this.#posted.length < this.#depths.sendDepth) {
      const operation = this.#waiting.shift();
      if (!operation) break;
      try {
        this.#stage(operation);
        this.#posted.push(operation);
      } catch (error) {
        operation.reject(error);
      }
    }
    this.#post();
  }

  #stage({ operation, data, memory, destination }: Operation): void {
    if (memory) {
      this.endpoint.stage(operation, true, SEND_TAG, memory.key(), memory.offset, memory.length, destination);
      return;
    }
    const at = (this.#depths.receiveDepth + this.#nextSlot) * this.slotBytes;
    this.#nextSlot = (this.#nextSlot + 1) % this.#depths.sendDepth;
    const length = data?.copy(this.#slots.buffer, at) ?? 0;
    this.endpoint.stage(SEND, true, SEND_TAG, this.#slots.key, at, length, destination);
  }

  #stageReceive(slot: number): void {
    this.endpoint.stage(RECEIVE, true, slot, this.#slots.key, slot * this.slotBytes, this.slotBytes);
  }

  #post(): void {
    try {
      this.endpoint.post();
    } catch (error) {
      if (!meansPeerLeft(error)) this.#finish(error as RdmaError);
    }
  }

  /** A slot is reposted only when its message is taken, so a slow reader holds the sender back. */
  #deliver(): void {
    while (this.#receivers.length > 0) {
      const arrival = this.#arrivals.shift();
      if (!arrival && this.#outcome === undefined) break;
      const receiver = this.#receivers.shift();
      if (arrival) {
        const at = arrival.slot * this.slotBytes;
        receiver?.resolve(this.decode(this.#slots.buffer.subarray(at, at + arrival.length), arrival));
        if (this.#outcome === undefined && this.#failedStatus === 0) this.#stageReceive(arrival.slot);
      } else if (this.#outcome) receiver?.reject(this.#outcome);
      else receiver?.resolve(null);
    }
    this.#post();
  }

  #settle(): void {
    if (!this.#started || this.#outcome !== undefined) return;
    if (this.#failedStatus !== 0) {
      this.#finish(explainCompletion(this.#failedStatus, this.endpoint.iwarp) ?? null);
      return;
    }
    this.#deliver();
    this.#pump();
    if (this.#closeTimer && this.idle) this.destroy();
  }

  #onEvent(event: NativeEvent): void {
    if (event.type === "ESTABLISHED") return;
    this.#finish(event.type === "DISCONNECTED" ? null : explainEvent(event, this.endpoint.peer));
  }

  #finish(outcome: RdmaError | null): void {
    if (this.#outcome !== undefined) return;
    this.#outcome = outcome;
    clearTimeout(this.#closeTimer);
    this.endpoint.close(outcome ?? undefined);
    const reason = outcome ?? new RdmaError("ECLOSED", UNFINISHED);
    for (const operation of [...this.#posted.splice(0), ...this.#waiting.splice(0)]) operation.reject(reason);
    this.#deliver();
    this.#announceClosed(outcome);
  }
}

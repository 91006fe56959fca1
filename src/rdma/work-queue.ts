import assert from "node:assert";
import type { NativeEvent, NativeRegion, QueuePairKind } from "./addon.js";
import { checkInteger } from "./arguments.js";
import { type Destination, type Endpoint, RECEIVE, SEND } from "./endpoint.js";
import { closedError, completionError, eventError, FLUSHED, isDisconnectError } from "./error-messages.js";
import { RdmaError } from "./errors.js";

const SEND_TAG = 0x10000;
const MAX_DEPTH = 1024;
const MAX_WAITING = 65_536;
/** How long close() waits for sends that the other side does not take. */
const CLOSE_TIMEOUT_MS = 10_000;
const UNFINISHED =
  "One side closed the queue pair before the operation finished. On iWARP, a refused READ or WRITE closes it too.";

export interface DepthOptions {
  /** How many operations may be in flight at once. Further ones wait. Default: 16. */
  sendDepth?: number;
  /** How many messages can arrive before `receive` takes any. Default: 16. */
  receiveDepth?: number;
}

export function checkDepths({ sendDepth = 16, receiveDepth = 16 }: DepthOptions): Required<DepthOptions> {
  return {
    sendDepth: checkInteger("sendDepth", sendDepth, 1, MAX_DEPTH),
    receiveDepth: checkInteger("receiveDepth", receiveDepth, 1, MAX_DEPTH),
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

export interface ReceiveCompletion {
  slot: number;
  length: number;
  qpn: number;
  lid: number;
  hasGrh: boolean;
}

/**
 * The base of all plain queue pairs. It runs operations as promises, and hands out messages one at a time.
 */
export abstract class WorkQueue<Message> implements AsyncIterable<Message> {
  /** The local queue pair number. */
  readonly qpn: number;
  /**
   * Resolves when everything is freed, with the error that ended the queue pair or null if either side closed
   * it.
   */
  readonly closed: Promise<RdmaError | null>;

  readonly #slots: NativeRegion;
  readonly #depths: Required<DepthOptions>;
  readonly #waiting: Operation[] = [];
  readonly #posted: Operation[] = [];
  readonly #received: ReceiveCompletion[] = [];
  readonly #receivers: { resolve(message: Message | null): void; reject(error: RdmaError): void }[] = [];
  #nextSlot = 0;
  #failedStatus = 0;
  #started = false;
  #closeTimer: NodeJS.Timeout | undefined;
  /** This is undefined while the queue pair is open, and null after either side closed it without an error. */
  #closeReason: RdmaError | null | undefined;
  #resolveClosed!: (closeReason: RdmaError | null) => void;

  /** `prepare` runs between making the queue pair and posting its receives. */
  protected constructor(
    protected readonly endpoint: Endpoint,
    kind: QueuePairKind,
    private readonly slotBytes: number,
    options: DepthOptions,
    prepare?: () => void,
  ) {
    this.#depths = checkDepths(options);
    const { sendDepth, receiveDepth } = this.#depths;
    this.qpn = endpoint.call((native, id) => native.createQueuePair(id, kind, sendDepth, receiveDepth));
    prepare?.();
    this.#slots = endpoint.register((sendDepth + receiveDepth) * slotBytes);
    for (let slot = 0; slot < receiveDepth; slot++) this.#stageReceive(slot);
    endpoint.post();
    this.closed = new Promise((resolve) => {
      this.#resolveClosed = resolve;
    });
    endpoint.sink = {
      recordCompletion: (tag, status, length, qpn, lid, hasGrh) => {
        if (status !== 0) {
          if (this.#failedStatus === 0 || this.#failedStatus === FLUSHED) this.#failedStatus = status;
        } else if (tag === SEND_TAG) this.#posted.shift()?.resolve();
        else this.#received.push({ slot: tag, length, qpn, lid, hasGrh });
      },
      processCompletions: () => this.#processCompletions(),
    };
    endpoint.onEvent = (event) => this.#onEvent(event);
  }

  /** Copies a message out of its slot. */
  protected abstract decode(slot: Buffer, completion: ReceiveCompletion): Message;

  /**
   * Resolves with the next message. After the last one, it resolves with null if either side closed the queue
   * pair, and otherwise rejects with the reason.
   */
  receive(): Promise<Message | null> {
    return new Promise((resolve, reject) => {
      this.#receivers.push({ resolve, reject });
      this.#deliver();
    });
  }

  async *[Symbol.asyncIterator](): AsyncIterator<Message> {
    for (let message = await this.receive(); message !== null; message = await this.receive()) yield message;
  }

  /** Lets pending operations finish, for up to 10 s, and then frees everything. */
  async close(): Promise<void> {
    if (this.#closeReason === undefined)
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

  /**
   * Until this is called, operations wait, and flushed work is ignored because the CM event explains it
   * better.
   */
  protected start(): void {
    assert(!this.#started, "A work queue is started only once.");
    this.#started = true;
    this.#processCompletions();
  }

  protected submit(work: Work): Promise<void> {
    return new Promise((resolve, reject) => {
      if (this.#closeReason !== undefined || this.#closeTimer) throw this.#closeReason ?? closedError();
      if (this.#waiting.length >= MAX_WAITING) {
        throw new RdmaError(
          "ENOBUFS",
          `${MAX_WAITING} operations are already waiting. Await some of them before you start more.`,
        );
      }
      const mustWait = !this.#started || this.#posted.length === this.#depths.sendDepth;
      // The caller may reuse its buffer as soon as the call returns.
      const data = mustWait && work.data ? Buffer.from(work.data) : work.data;
      this.#waiting.push({ ...work, data, resolve, reject });
      this.#postWaiting();
    });
  }

  #postWaiting(): void {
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
    assert(this.#posted.length < this.#depths.sendDepth, "A send slot is not reused before it completes.");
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
      if (!isDisconnectError(error)) this.#finish(error as RdmaError);
    }
  }

  /** A slot is reposted only when its message is taken, so a slow reader holds the sender back. */
  #deliver(): void {
    while (this.#receivers.length > 0) {
      const completion = this.#received.shift();
      if (!completion && this.#closeReason === undefined) break;
      const receiver = this.#receivers.shift();
      if (completion) {
        const at = completion.slot * this.slotBytes;
        receiver?.resolve(this.decode(this.#slots.buffer.subarray(at, at + completion.length), completion));
        if (this.#closeReason === undefined && this.#failedStatus === 0) this.#stageReceive(completion.slot);
      } else if (this.#closeReason) receiver?.reject(this.#closeReason);
      else receiver?.resolve(null);
    }
    this.#post();
  }

  #processCompletions(): void {
    if (!this.#started || this.#closeReason !== undefined) return;
    if (this.#failedStatus !== 0) {
      this.#finish(completionError(this.#failedStatus, this.endpoint.iwarp) ?? null);
      return;
    }
    this.#deliver();
    this.#postWaiting();
    if (this.#closeTimer && this.idle) this.destroy();
  }

  #onEvent(event: NativeEvent): void {
    if (event.type === "ESTABLISHED") return;
    this.#finish(event.type === "DISCONNECTED" ? null : eventError(event, this.endpoint.peer));
  }

  #finish(closeReason: RdmaError | null): void {
    if (this.#closeReason !== undefined) return;
    this.#closeReason = closeReason;
    clearTimeout(this.#closeTimer);
    this.endpoint.close(closeReason ?? undefined);
    const reason = closeReason ?? new RdmaError("ECLOSED", UNFINISHED);
    for (const operation of [...this.#posted.splice(0), ...this.#waiting.splice(0)]) operation.reject(reason);
    this.#deliver();
    this.#resolveClosed(closeReason);
  }
}

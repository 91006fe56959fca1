import type { AddressInfo } from "node:net";
import { Duplex } from "node:stream";
import { addressInfo } from "./acceptor.js";
import type { Route } from "./addon.js";
import { checkInteger, checkPort } from "./arguments.js";
import { ConnectAttempt, type RouteOptions } from "./dial.js";
import { closedError } from "./error-messages.js";
import { RdmaError } from "./errors.js";
import type { Ring, RingOwner } from "./ring.js";
import { checkStreamOptions, connectStream, type StreamOptions } from "./stream-handshake.js";
import { DATA, type Geometry } from "./wire.js";

const HIGH_WATER_BYTES = 64 * 1024;
/** How long destroy() lets sends that have been posted finish, as a kernel would for TCP. */
const LINGER_MS = 1000;

type Callback = (error?: Error | null) => void;

export interface ConnectOptions extends RouteOptions, StreamOptions {
  port: number;
}

/** These methods start a socket. They are keyed by symbols to keep them out of the public API. */
export const startConnect = Symbol("startConnect");
export const attach = Symbol("attach");

/** A byte stream over one RC queue pair, used like net.Socket. Made by `connect` or by a server. */
export class Socket extends Duplex {
  connecting = false;
  bytesRead = 0;
  bytesWritten = 0;
  localAddress: string | undefined;
  localPort: number | undefined;
  remoteAddress: string | undefined;
  remotePort: number | undefined;
  /** The local RDMA device, such as `mlx5_0`. */
  device: string | undefined;

  #attempt: ConnectAttempt | undefined;
  #ring: Ring | undefined;
  #referenced = true;
  #idleTimer: NodeJS.Timeout | undefined;
  #readCalls = 0;
  #endPushed = false;

  /** The write that is waiting for credits. */
  #chunks: readonly { chunk: Buffer }[] = [];
  #index = 0;
  #offset = 0;
  #onWritten: Callback | undefined;
  #onEnded: Callback | undefined;
  #finishDestroy: (() => void) | undefined;
  /** True if the ring is certain to be flushed before the event loop continues. */
  #flushScheduled = false;
  #sentThisTurn = false;

  constructor({ allowHalfOpen = false }: StreamOptions = {}) {
    super({ allowHalfOpen, highWaterMark: HIGH_WATER_BYTES });
  }

  address(): AddressInfo | Record<string, never> {
    return this.localAddress ? addressInfo(this.localAddress, this.localPort ?? 0) : {};
  }

  ref(): this {
    return this.#setRef(true);
  }

  unref(): this {
    return this.#setRef(false);
  }

  /** Emits 'timeout' after this long without traffic, and leaves the socket open. 0 turns it off. */
  setTimeout(timeoutMs: number, onTimeout?: () => void): this {
    checkInteger("timeoutMs", timeoutMs, 0, 2 ** 31 - 1);
    clearTimeout(this.#idleTimer);
    this.#idleTimer = undefined;
    if (timeoutMs === 0 || this.destroyed) return this;
    this.#idleTimer = setTimeout(() => this.emit("timeout"), timeoutMs).unref();
    return onTimeout ? this.once("timeout", onTimeout) : this;
  }

  /**
   * Does nothing, and exists for code written for node:net. No write waits beyond the current turn of the
   * event loop.
   */
  setNoDelay(_noDelay?: boolean): this {
    return this;
  }

  [startConnect](options: ConnectOptions): void {
    const attempt = new ConnectAttempt(options, checkPort(options.port, 1));
    this.#attempt = attempt;
    this.connecting = true;
    connectStream(attempt, options).then(
      ([ring, peer]) => {
        if (this.destroyed) return;
        this[attach](ring, peer, ring.endpoint.route());
        // On iWARP the connecting side must send first, so the server waits for this message.
        ring.queueMessage(DATA);
        ring.flush();
        process.nextTick(() => this.#emitConnect());
      },
      (error: Error) => this.destroy(error),
    );
  }

  /** `onFirstMessage` runs before any data is pushed. */
  [attach](ring: Ring, peer: Geometry, route: Route, onFirstMessage?: () => void): void {
    const { localAddress, localPort, remoteAddress, remotePort, device } = route;
    Object.assign(this, { localAddress, localPort, remoteAddress, remotePort, device });
    this.#attempt = undefined;
    this.#ring = ring;
    ring.endpoint.setRef(this.#referenced);
    const owner: RingOwner = {
      onProgress: (data) => this.#onProgress(ring, data),
      onClose: (error) => this.#onClose(error),
    };
    if (onFirstMessage) {
      const { onProgress } = owner;
      owner.onProgress = (data) => {
        owner.onProgress = onProgress;
        try {
          onFirstMessage();
        } finally {
          onProgress(data);
        }
      };
    }
    ring.start(peer, owner);
  }

  override _read(): void {
    this.#readCalls++;
    if (!this.#ring?.creditsPaused) return;
    this.#ring.creditsPaused = false;
    if (!this.#flushScheduled) this.#ring.flush();
  }

  override _write(chunk: Buffer, _encoding: BufferEncoding, callback: Callback): void {
    const ring = this.#ring;
    const offset = ring && !ring.endpoint.closed ? ring.append(chunk, 0) : 0;
    this.bytesWritten += offset;
    if (offset < chunk.length) this.#queueWrite([{ chunk }], offset, callback);
    else {
      this.#send();
      callback();
    }
  }

  override _writev(chunks: { chunk: Buffer }[], callback: Callback): void {
    this.#queueWrite(chunks, 0, callback);
  }

  override _final(callback: Callback): void {
    this.#onEnded = callback;
    this.#continueWrite();
  }

  override _destroy(error: Error | null, callback: Callback): void {
    this.connecting = false;
    clearTimeout(this.#idleTimer);
    this.#attempt?.cancel(closedError());
    const waiting = this.#onWritten ?? this.#onEnded;
    this.#onWritten = this.#onEnded = undefined;
    this.#chunks = [];
    if (waiting) process.nextTick(waiting, error ?? closedError());
    const ring = this.#ring;
    const finish = () => {
      this.#finishDestroy = undefined;
      ring?.endpoint.close();
      callback(error);
    };
    if (!ring || ring.endpoint.closed || ring.idle || ring.endConfirmed) {
      ring?.flush();
      finish();
      return;
    }
    const timer = setTimeout(finish, LINGER_MS).unref();
    this.#finishDestroy = () => {
      clearTimeout(timer);
      finish();
    };
    ring.creditsPaused = true;
    ring.fence();
    ring.flush();
  }

  #emitConnect(): void {
    if (this.destroyed) return;
    this.connecting = false;
    this.#continueWrite();
    this.emit("connect");
    this.emit("ready");
    this.#ring?.processCompletions();
  }

  #setRef(referenced: boolean): this {
    this.#referenced = referenced;
    this.#attempt?.setRef(referenced);
    this.#ring?.endpoint.setRef(referenced);
    return this;
  }

  #queueWrite(chunks: readonly { chunk: Buffer }[], offset: number, callback: Callback): void {
    this.#chunks = chunks;
    this.#index = 0;
    this.#offset = offset;
    this.#onWritten = callback;
    this.#continueWrite();
  }

  /** Continues the waiting write, or the end of the stream, as far as the credits allow. */
  #continueWrite(): void {
    const ring = this.#ring;
    const callback = this.#onWritten ?? this.#onEnded;
    if (!ring || !callback) return;
    let error: RdmaError | undefined;
    if (!this.#onWritten) {
      if (!ring.endpoint.closed) ring.end();
      this.#send();
      if (!ring.endConfirmed && !ring.endpoint.closed) return;
    } else if (ring.endpoint.closed) {
      error = new RdmaError(
        "EPIPE",
        `${ring.endpoint.peer} closed the connection before all the data was written.`,
      );
    } else {
      const complete = this.#copyChunks(ring);
      this.#send();
      if (!complete) return;
    }
    // A failed post destroys the socket, and `_destroy` has then called the callback.
    if (this.destroyed) return;
    this.#onWritten = this.#onEnded = undefined;
    this.#chunks = [];
    callback(error);
  }

  #copyChunks(ring: Ring): boolean {
    for (; this.#index < this.#chunks.length; this.#index++) {
      const { chunk } = this.#chunks[this.#index] as { chunk: Buffer };
      const offset = ring.append(chunk, this.#offset);
      this.bytesWritten += offset - this.#offset;
      this.#offset = offset < chunk.length ? offset : 0;
      if (offset < chunk.length) return false;
    }
    return true;
  }

  /**
   * The first write in a turn of the event loop is sent at once, for low latency. Later writes share SENDs,
   * and are sent when the turn ends.
   */
  #send(): void {
    if (this.#sentThisTurn) return;
    this.#sentThisTurn = true;
    this.#ring?.flush();
    if (this.#flushScheduled) return;
    this.#flushScheduled = true;
    process.nextTick(this.#endTurn);
  }

  readonly #endTurn = (): void => {
    this.#flushScheduled = this.#sentThisTurn = false;
    this.#idleTimer?.refresh();
    this.#ring?.flush();
  };

  #onProgress(ring: Ring, data: Buffer | undefined): void {
    if (this.destroyed) {
      ring.fence();
      ring.flush();
      if (ring.idle) this.#finishDestroy?.();
      return;
    }
    this.#flushScheduled = true;
    try {
      if (data) {
        this.bytesRead += data.length;
        const readCalls = this.#readCalls;
        if (!this.push(data) && readCalls === this.#readCalls) ring.creditsPaused = true;
      }
      if (ring.endReceived) this.#pushEnd();
      // A backlog is better served by full messages, so the early send is skipped.
      this.#sentThisTurn = true;
      this.#continueWrite();
    } finally {
      this.#endTurn();
    }
  }

  #pushEnd(): void {
    if (this.#endPushed) return;
    this.#endPushed = true;
    this.push(null);
    // This lets 'end' fire on a socket that nobody reads, if its buffer is empty.
    this.read(0);
  }

  /** As in TCP, a peer that exits or is killed looks like the end of the stream. */
  #onClose(error: RdmaError | undefined): void {
    if (this.destroyed) this.#finishDestroy?.();
    else if (error) this.destroy(error);
    else {
      this.#pushEnd();
      this.#continueWrite();
    }
  }
}

/** Opens a stream. Writes made before 'connect' are sent after it. A failure is emitted as an 'error'. */
export function connect(options: ConnectOptions, onConnect?: () => void): Socket;
export function connect(port: number, host: string, onConnect?: () => void): Socket;
export function connect(
  first: ConnectOptions | number,
  second?: string | (() => void),
  third?: () => void,
): Socket {
  const options = typeof first === "object" ? { ...first } : { port: first, host: second as string };
  const onConnect = typeof second === "function" ? second : third;
  checkStreamOptions(options);
  const socket = new Socket(options);
  if (onConnect) socket.once("connect", onConnect);
  socket[startConnect](options);
  return socket;
}

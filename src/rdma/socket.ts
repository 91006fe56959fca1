import type { AddressInfo } from "node:net";
import { Duplex } from "node:stream";
import { addressInfo } from "./acceptor.js";
import type { Route } from "./addon.js";
import { integer, portNumber } from "./arguments.js";
import { closedError } from "./causes.js";
import { Attempt, type RouteOptions } from "./dial.js";
import { RdmaError } from "./errors.js";
import { checkStreamOptions, dialStream, type StreamOptions } from "./greeting.js";
import type { Ring, RingOwner } from "./ring.js";
import { DATA, type Geometry } from "./wire.js";

const HIGH_WATER_BYTES = 64 * 1024;
/** How long destroy() lets sends that have been posted finish, as a kernel would for TCP. */
const LINGER_MS = 1000;

type Callback = (error?: Error | null) => void;

export interface ConnectOptions extends RouteOptions, StreamOptions {
  port: number;
}

/** The ways in which a socket is started, which are not for users. */
export const dialOut = Symbol("dialOut");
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

  #attempt: Attempt | undefined;
  #ring: Ring | undefined;
  #referenced = true;
  #idleTimer: NodeJS.Timeout | undefined;
  #reads = 0;
  #endPushed = false;

  /** The write that is waiting for credits. */
  #chunks: readonly { chunk: Buffer }[] = [];
  #index = 0;
  #offset = 0;
  #onWritten: Callback | undefined;
  #onEnded: Callback | undefined;
  #onLingered: (() => void) | undefined;
  /** Something will flush the ring before the event loop goes on. */
  #flushIsDue = false;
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
    integer("timeoutMs", timeoutMs, 0, 2 ** 31 - 1);
    clearTimeout(this.#idleTimer);
    this.#idleTimer = undefined;
    if (timeoutMs === 0 || this.destroyed) return this;
    this.#idleTimer = setTimeout(() => this.emit("timeout"), timeoutMs).unref();
    return onTimeout ? this.once("timeout", onTimeout) : this;
  }

  /** For code written against node:net. No write is ever delayed past the current turn of the event loop. */
  setNoDelay(_noDelay?: boolean): this {
    return this;
  }

  [dialOut](options: ConnectOptions): void {
    const attempt = new Attempt(options, portNumber(options.port, 1));
    this.#attempt = attempt;
    this.connecting = true;
    dialStream(attempt, options).then(
      ([ring, peer]) => {
        if (this.destroyed) return;
        this[attach](ring, peer, ring.endpoint.route());
        // On iWARP the connecting side must send first, so the server waits for this message.
        ring.open(DATA);
        ring.flush();
        process.nextTick(() => this.#announce());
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
      onHangUp: (error) => this.#onHangUp(error),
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
    this.#reads++;
    if (!this.#ring?.holding) return;
    this.#ring.holding = false;
    if (!this.#flushIsDue) this.#ring.flush();
  }

  override _write(chunk: Buffer, _encoding: BufferEncoding, callback: Callback): void {
    const ring = this.#ring;
    const offset = ring && !ring.endpoint.closed ? ring.append(chunk, 0) : 0;
    this.bytesWritten += offset;
    if (offset < chunk.length) this.#queue([{ chunk }], offset, callback);
    else {
      this.#send();
      callback();
    }
  }

  override _writev(chunks: { chunk: Buffer }[], callback: Callback): void {
    this.#queue(chunks, 0, callback);
  }

  override _final(callback: Callback): void {
    this.#onEnded = callback;
    this.#pump();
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
      this.#onLingered = undefined;
      ring?.endpoint.close();
      callback(error);
    };
    if (!ring || ring.endpoint.closed || ring.idle || ring.endConfirmed) {
      ring?.flush();
      finish();
      return;
    }
    const timer = setTimeout(finish, LINGER_MS).unref();
    this.#onLingered = () => {
      clearTimeout(timer);
      finish();
    };
    ring.holding = true;
    ring.fence();
    ring.flush();
  }

  #announce(): void {
    if (this.destroyed) return;
    this.connecting = false;
    this.#pump();
    this.emit("connect");
    this.emit("ready");
    this.#ring?.settle();
  }

  #setRef(wanted: boolean): this {
    this.#referenced = wanted;
    this.#attempt?.setRef(wanted);
    this.#ring?.endpoint.setRef(wanted);
    return this;
  }

  #queue(chunks: readonly { chunk: Buffer }[], offset: number, callback: Callback): void {
    this.#chunks = chunks;
    this.#index = 0;
    this.#offset = offset;
    this.#onWritten = callback;
    this.#pump();
  }

  /** Moves the waiting write, or the end, as far as credits allow. */
  #pump(): void {
    const ring = this.#ring;
    const callback = this.#onWritten ?? this.#onEnded;
    if (!ring || !callback) return;
    let error: RdmaError | undefined;
    if (!this.#onWritten) {
      if (!ring.endpoint.closed) ring.end();
      this.#send();
      if (!ring.endConfirmed && !ring.endpoint.closed) return;
    } else if (ring.endpoint.closed) {
      error = new RdmaError("EPIPE", `${ring.endpoint.peer} closed the connection before all was written.`);
    } else {
      const complete = this.#copyChunks(ring);
      this.#send();
      if (!complete) return;
    }
    // A failed post destroys the socket, which has then answered the callback.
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

  /** The first write of a turn leaves at once, for latency. The rest share SENDs, and leave when it ends. */
  #send(): void {
    if (this.#sentThisTurn) return;
    this.#sentThisTurn = true;
    this.#ring?.flush();
    if (this.#flushIsDue) return;
    this.#flushIsDue = true;
    process.nextTick(this.#endTurn);
  }

  readonly #endTurn = (): void => {
    this.#flushIsDue = this.#sentThisTurn = false;
    this.#idleTimer?.refresh();
    this.#ring?.flush();
  };

  #onProgress(ring: Ring, data: Buffer | undefined): void {
    if (this.destroyed) {
      ring.fence();
      ring.flush();
      if (ring.idle) this.#onLingered?.();
      return;
    }
    this.#flushIsDue = true;
    try {
      if (data) {
        this.bytesRead += data.length;
        const reads = this.#reads;
        if (!this.push(data) && reads === this.#reads) ring.holding = true;
      }
      if (ring.endReceived) this.#pushEnd();
      // A backlog has no use for the early send: full messages serve it better.
      this.#sentThisTurn = true;
      this.#pump();
    } finally {
      this.#endTurn();
    }
  }

  #pushEnd(): void {
    if (this.#endPushed) return;
    this.#endPushed = true;
    this.push(null);
    // Lets 'end' fire on a socket that nobody reads, if nothing is left in it.
    this.read(0);
  }

  /** Like TCP, a peer that exits or is killed reads as the end of the stream. */
  #onHangUp(error: RdmaError | undefined): void {
    if (this.destroyed) this.#onLingered?.();
    else if (error) this.destroy(error);
    else {
      this.#pushEnd();
      this.#pump();
    }
  }
}

/** Opens a stream. Writes made before 'connect' are sent after it; failure is an 'error' with an RdmaError. */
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
  socket[dialOut](options);
  return socket;
}

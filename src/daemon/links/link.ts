import assert from "node:assert";
import type { Duplex } from "node:stream";
import { returnBuffer } from "../../buffer-pool.js";
import { ChatError, messageOf } from "../../errors.js";
import { explainFailure } from "../../fabric/doctor/diagnosis.js";
import { limits } from "../../limits.js";
import { encodeParts, FrameReader, ProtocolError } from "../../protocol/wire/codec.js";
import type { Frame, FrameOf } from "../../protocol/wire/frames.js";
import { escapeControls } from "../../text/display.js";
import { formatHostPort } from "../../text/host-port.js";
import type { FrameSink } from "../replication/environment.js";
import type { PeerConnection } from "./connection.js";
import { Heartbeat } from "./heartbeat.js";
import type { SecureStream } from "./tls.js";

export type Hello = FrameOf<"hello">;

/** Why a link was closed. */
export interface CloseInfo {
  reason: string;
  /** Nothing is wrong: for example, another link takes over. */
  quiet: boolean;
  /** The peer closed the link on purpose, with a `bye`. */
  byPeer?: true;
}

/** How long a closing link stays open so that its `bye` can get out. */
const lingerMs = 1000;
/** Parts of this size, on average, cost more to join than to write one by one. */
const largePartBytes = 48 * 1024;

/** Carries frames over a secured connection. Frames that follow the peer's hello are held until `open` is called. */
export class Link implements FrameSink {
  readonly key: Buffer | null;
  readonly heartbeat: Heartbeat;
  /** Rejects if the link closes before the hello arrives. */
  readonly peerHello: Promise<Hello>;
  /** Resolves once the underlying connection has closed too. */
  readonly released: Promise<unknown>;

  #closeInfo: CloseInfo | null = null;
  #opened = false;
  #peerUnpacks = false;
  #sentBytes = 0;
  #receivedBytes = 0;
  readonly #stream: Duplex;
  readonly #reader = new FrameReader(limits.helloBytes);
  #onFrame: (frame: Frame) => void;
  #onClose: (closeInfo: CloseInfo) => void;
  readonly #heldFrames: Frame[] = [];
  #outgoing: Buffer[] = [];
  #outgoingBytes = 0;
  readonly #pings = new Map<number, (answered: boolean) => void>();
  #lastPingId = 0;

  constructor(
    readonly connection: PeerConnection,
    { stream, key }: SecureStream,
    readonly dialled: boolean,
    readonly ownHello: Hello,
  ) {
    this.key = key;
    this.#stream = stream;
    this.heartbeat = new Heartbeat(dialled, (frame) => this.send(frame));
    this.#onFrame = this.#onClose = () => {};
    this.released = new Promise((resolve) =>
      connection.stream.destroyed ? resolve(null) : connection.stream.once("close", resolve),
    );
    this.peerHello = new Promise((resolve, reject) => {
      this.#onClose = ({ reason }) => reject(new Error(reason));
      this.#onFrame = (hello) => {
        if (hello.t !== "hello") throw new ProtocolError("the first frame is not a hello");
        this.#peerUnpacks = hello.unpacks === true;
        this.#reader.maxBytes = limits.frameBytes;
        this.#onFrame = (frame) => this.#heldFrames.push(frame);
        stream.pause();
        resolve(hello);
      };
    });
    const onStreamClosed = () =>
      this.#finish({ reason: `${this.remoteName} closed the connection.`, quiet: false });
    for (const layer of new Set([connection.stream, stream])) {
      layer.prependListener("error", (error) =>
        this.#finish({ reason: this.#explainError(error), quiet: false }),
      );
      layer.on("close", onStreamClosed);
    }
    stream.on("end", onStreamClosed).on("data", (chunk: Buffer) => this.#read(chunk));
    stream.resume();
    this.send(ownHello);
  }

  /** Null until the link closes. */
  get closeInfo(): CloseInfo | null {
    return this.#closeInfo;
  }

  get sentBytes(): number {
    return this.#sentBytes;
  }

  get receivedBytes(): number {
    return this.#receivedBytes;
  }

  get remoteName(): string {
    return formatHostPort(this.connection.remote);
  }

  get backlogBytes(): number {
    return this.#outgoingBytes + this.#stream.writableLength;
  }

  open(onFrame: (frame: Frame) => void, onClose: (closeInfo: CloseInfo) => void): void {
    assert(!this.#opened, "A link must be opened only once.");
    this.#opened = true;
    this.#onFrame = onFrame;
    this.#onClose = onClose;
    this.heartbeat.beat();
    this.#closeOnError(() => {
      for (const frame of this.#heldFrames.splice(0)) if (!this.#closeInfo) onFrame(frame);
    });
    this.#stream.resume();
  }

  /** The frames of one turn of the event loop leave together, as one TLS record and one RDMA SEND. */
  send(frame: Frame): void {
    if (this.#closeInfo) return;
    for (const bytes of encodeParts(frame, this.#peerUnpacks)) {
      if (this.#outgoing.push(bytes) === 1) process.nextTick(this.#flush);
      this.#outgoingBytes += bytes.length;
    }
  }

  /** Resolves with the round-trip time in microseconds, or with null if no answer comes in time. */
  ping(timeoutMs: number): Promise<number | null> {
    if (this.#closeInfo) return Promise.resolve(null);
    return new Promise((resolve) => {
      const id = ++this.#lastPingId;
      const finish = (answered: boolean) => {
        resolve(answered ? Math.max(1, Math.round((performance.now() - sentAt) * 1000)) : null);
        clearTimeout(timer);
        this.#pings.delete(id);
      };
      const timer = setTimeout(finish, timeoutMs, false);
      this.#pings.set(id, finish);
      const sentAt = performance.now();
      this.send({ t: "ping", id });
    });
  }

  /** Closes the link, and sends the peer the reason. */
  close(reason: string, quiet = false): void {
    if (this.#closeInfo) return;
    this.send({ t: "bye", reason: reason.slice(0, 1024), quiet });
    this.#flush();
    this.#finish({ reason, quiet }, true);
  }

  /** Closes the link without a `bye`, for a peer that is dead or is not reading. */
  drop(reason: string): void {
    this.#finish({ reason, quiet: false });
  }

  readonly #flush = (): void => {
    const [outgoing, bytes] = [this.#outgoing, this.#outgoingBytes];
    this.#outgoing = [];
    this.#outgoingBytes = 0;
    if (this.#closeInfo || !outgoing[0]) return;
    this.#sentBytes += bytes;
    if (outgoing.length === 1) this.#stream.write(outgoing[0]);
    else if (bytes < outgoing.length * largePartBytes) {
      this.#stream.write(Buffer.concat(outgoing, bytes));
      for (const part of outgoing) returnBuffer(part);
    } else for (const part of outgoing) this.#stream.write(part, (error) => error ?? returnBuffer(part));
    if (this.#stream.writableLength > limits.linkBacklogBytes)
      this.drop(`${this.remoteName} has stopped reading.`);
  };

  #read(chunk: Buffer): void {
    if (this.#closeInfo) return;
    this.#receivedBytes += chunk.length;
    this.heartbeat.onBytes();
    this.#closeOnError(() => this.#reader.push(chunk, this.#dispatch));
  }

  readonly #dispatch = (frame: Frame): void => {
    if (this.#closeInfo) return;
    if (frame.t === "beat") this.heartbeat.onBeat(frame);
    else if (frame.t === "ping") this.send({ t: "pong", id: frame.id });
    else if (frame.t === "pong") this.#pings.get(frame.id)?.(true);
    else if (frame.t === "bye")
      this.#finish({ reason: escapeControls(frame.reason), quiet: frame.quiet ?? false, byPeer: true });
    else this.#onFrame(frame);
  };

  /** Closes the link if handling a frame fails in an expected way. Any other error is a bug, and is thrown on. */
  #closeOnError(run: () => void): void {
    try {
      run();
    } catch (error) {
      if (error instanceof ProtocolError)
        this.close(`The link was closed because of a protocol error: ${error.message}.`);
      else if (error instanceof ChatError) this.close(error.message);
      else throw error;
    }
  }

  #explainError(error: unknown): string {
    const { transport, remote } = this.connection;
    return transport === "rdma"
      ? explainFailure(error, remote.host)
      : `The link to ${this.remoteName} broke: ${messageOf(error)}.`;
  }

  #finish(closeInfo: CloseInfo, linger = false): void {
    if (this.#closeInfo) return;
    this.#closeInfo = closeInfo;
    const destroy = () => {
      this.#stream.destroy();
      this.connection.stream.destroy();
    };
    if (linger) {
      // Keep reading until the peer closes. Closing with unread bytes would reset the connection and lose the `bye`.
      this.#stream.resume().end();
      const timer = setTimeout(destroy, lingerMs).unref();
      void this.released.then(() => clearTimeout(timer));
    } else destroy();
    for (const finish of this.#pings.values()) finish(false);
    this.#onClose(closeInfo);
  }
}

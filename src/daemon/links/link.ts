import type { Duplex } from "node:stream";
import { ChatError, messageOf } from "../../errors.js";
import { explainFailure } from "../../fabric/doctor/diagnosis.js";
import { limits } from "../../limits.js";
import { encodeFrame, FrameReader, ProtocolError } from "../../protocol/wire/codec.js";
import type { Frame, FrameOf } from "../../protocol/wire/frames.js";
import { escapeControls } from "../../text/display.js";
import { formatHostPort } from "../../text/host-port.js";
import type { FrameSink } from "../replication/environment.js";
import { Heartbeat } from "./heartbeat.js";
import type { Secured } from "./tls.js";
import type { Wire } from "./wire.js";

export type Hello = FrameOf<"hello">;

export interface Ending {
  reason: string;
  /** Another link takes over, so nothing is wrong. */
  quiet: boolean;
  /** The peer ended it on purpose. */
  goodbye?: true;
}

/** How long a goodbye gets to leave. */
const lingerMs = 1000;

/** Frames over a secured wire. It holds what follows the hello until `open` is called. */
export class Link implements FrameSink {
  readonly key: Buffer | null;
  readonly heartbeat: Heartbeat;
  /** Rejects if the link ends first. */
  readonly greeted: Promise<Hello>;
  /** Resolves once the wire is gone too. */
  readonly released: Promise<unknown>;
  ending: Ending | null = null;
  sentBytes = 0;
  receivedBytes = 0;

  readonly #stream: Duplex;
  readonly #reader = new FrameReader(limits.helloBytes);
  #onFrame: (frame: Frame) => void;
  #onEnd: (ending: Ending) => void;
  readonly #held: Frame[] = [];
  #outgoing: Buffer[] = [];
  #outgoingBytes = 0;
  readonly #pings = new Map<number, (answered: boolean) => void>();
  #lastPing = 0;

  constructor(
    readonly wire: Wire,
    { stream, key }: Secured,
    readonly dialled: boolean,
    readonly ownHello: Hello,
  ) {
    this.key = key;
    this.#stream = stream;
    this.heartbeat = new Heartbeat(dialled, (frame) => this.send(frame));
    this.#onFrame = this.#onEnd = () => {};
    this.released = new Promise((resolve) =>
      wire.stream.destroyed ? resolve(null) : wire.stream.once("close", resolve),
    );
    this.greeted = new Promise((resolve, reject) => {
      this.#onEnd = ({ reason }) => reject(new Error(reason));
      this.#onFrame = (hello) => {
        if (hello.t !== "hello") throw new ProtocolError("it did not begin with a hello");
        this.#reader.maxBytes = limits.frameBytes;
        this.#onFrame = (frame) => this.#held.push(frame);
        stream.pause();
        resolve(hello);
      };
    });
    const lost = () => this.#end({ reason: `${this.where} closed the connection.`, quiet: false });
    for (const layer of new Set([wire.stream, stream])) {
      layer.prependListener("error", (error) => this.#end({ reason: this.#explain(error), quiet: false }));
      layer.on("close", lost);
    }
    stream.on("end", lost).on("data", (chunk: Buffer) => this.#read(chunk));
    stream.resume();
    this.send(ownHello);
  }

  get where(): string {
    return formatHostPort(this.wire.remote);
  }

  get backlogBytes(): number {
    return this.#outgoingBytes + this.#stream.writableLength;
  }

  open(onFrame: (frame: Frame) => void, onEnd: (ending: Ending) => void): void {
    this.#onFrame = onFrame;
    this.#onEnd = onEnd;
    this.heartbeat.beat();
    this.#guard(() => {
      for (const frame of this.#held.splice(0)) if (!this.ending) onFrame(frame);
    });
    this.#stream.resume();
  }

  /** A turn's frames leave together, as one TLS record and one SEND. */
  send(frame: Frame): void {
    if (this.ending) return;
    const bytes = encodeFrame(frame);
    if (this.#outgoing.push(bytes) === 1) process.nextTick(this.#flush);
    this.#outgoingBytes += bytes.length;
  }

  /** The round trip in microseconds; null if no answer comes in time. */
  ping(timeoutMs: number): Promise<number | null> {
    if (this.ending) return Promise.resolve(null);
    return new Promise((resolve) => {
      const id = ++this.#lastPing;
      const finish = (answered: boolean) => {
        resolve(answered ? Math.max(1, Math.round((performance.now() - began) * 1000)) : null);
        clearTimeout(timer);
        this.#pings.delete(id);
      };
      const timer = setTimeout(finish, timeoutMs, false);
      this.#pings.set(id, finish);
      const began = performance.now();
      this.send({ t: "ping", id });
    });
  }

  /** Tells the peer why. */
  close(reason: string, quiet = false): void {
    if (this.ending) return;
    this.send({ t: "bye", reason: reason.slice(0, 1024), quiet });
    this.#flush();
    this.#end({ reason, quiet }, true);
  }

  /** For a peer that would not hear a goodbye. */
  drop(reason: string): void {
    this.#end({ reason, quiet: false });
  }

  readonly #flush = (): void => {
    const [outgoing, bytes] = [this.#outgoing, this.#outgoingBytes];
    this.#outgoing = [];
    this.#outgoingBytes = 0;
    if (this.ending || !outgoing[0]) return;
    this.sentBytes += bytes;
    this.#stream.write(outgoing.length === 1 ? outgoing[0] : Buffer.concat(outgoing, bytes));
    if (this.#stream.writableLength > limits.linkBacklogBytes)
      this.drop(`${this.where} has stopped reading.`);
  };

  #read(chunk: Buffer): void {
    if (this.ending) return;
    this.receivedBytes += chunk.length;
    this.heartbeat.onBytes();
    this.#guard(() => this.#reader.push(chunk, this.#dispatch));
  }

  readonly #dispatch = (frame: Frame): void => {
    if (this.ending) return;
    if (frame.t === "beat") this.heartbeat.onBeat(frame);
    else if (frame.t === "ping") this.send({ t: "pong", id: frame.id });
    else if (frame.t === "pong") this.#pings.get(frame.id)?.(true);
    else if (frame.t === "bye")
      this.#end({ reason: escapeControls(frame.reason), quiet: frame.quiet ?? false, goodbye: true });
    else this.#onFrame(frame);
  };

  #guard(run: () => void): void {
    try {
      run();
    } catch (error) {
      if (error instanceof ProtocolError) this.close(`The link's protocol was broken: ${error.message}.`);
      else if (error instanceof ChatError) this.close(error.message);
      else throw error;
    }
  }

  #explain(error: unknown): string {
    const { transport, remote } = this.wire;
    return transport === "rdma"
      ? explainFailure(error, remote.host)
      : `The link to ${this.where} broke: ${messageOf(error)}.`;
  }

  #end(ending: Ending, linger = false): void {
    if (this.ending) return;
    this.ending = ending;
    const destroy = () => {
      this.#stream.destroy();
      this.wire.stream.destroy();
    };
    if (linger) {
      // Reading on lets the peer's close be seen; closing with bytes unread would reset it and lose the goodbye.
      this.#stream.resume().end();
      const timer = setTimeout(destroy, lingerMs).unref();
      void this.released.then(() => clearTimeout(timer));
    } else destroy();
    for (const finish of this.#pings.values()) finish(false);
    this.#onEnd(ending);
  }
}

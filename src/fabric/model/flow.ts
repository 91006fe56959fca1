import type { HostPort } from "./host-port.js";
import { ACK, DATA, NACK, type Packet } from "./packet.js";
import type { Port } from "./port.js";
import type { RateControl } from "./rate-control.js";
import { Timer } from "./timeline.js";
import { sendingNs } from "./wire.js";
import type { Tracer, World } from "./world.js";

/** A receiver asks for the same missing packet again only after this long. */
const nackIntervalNs = 500_000;
/** These are a queue pair's `timeout` of 10 and `retry_cnt` of 7. */
export const timeoutNs = 4096 * 2 ** 10;
export const maxRetries = 7;

export interface Route {
  /** The ports that data leaves by, and those that answers leave by. Each starts with a host's. */
  there: readonly Port[];
  back: readonly Port[];
  roundTripNs: number;
  windowBytes: number;
}

export interface FlowEvents {
  /** The receiver has all the bytes up to here. */
  received?(bytes: number): void;
  /** The sender has had the last ACK, or has given up. */
  ended?(flow: Flow): void;
}

/** Both ends of a reliable connection, with go-back-N. */
export class Flow {
  // These belong to the sender's adapter.
  waitsFor = 0;
  heapIndex = 0;
  turn = 0;
  nextReady: Flow | null = null;

  /** When pacing allows the next packet. */
  dueNs = 0;
  bytes = 0;
  ackedBytes = 0;
  receivedBytes = 0;
  gaveUp = false;
  tracer: Tracer | null = null;
  readonly control: RateControl;
  readonly #host: HostPort;
  #nextOffset = 0;
  /** The end of the furthest packet that was ever sent. */
  #sentBytes = 0;
  #lastWireBytes = 0;
  #nack = { offset: -1, againNs: 0 };
  #isWatched = false;
  /** When the timeout last started afresh, and how often it has run out since the last progress. */
  #waitingSinceNs = 0;
  #retries = 0;

  constructor(
    private readonly world: World,
    readonly route: Route,
    readonly priority: number,
    private readonly events: FlowEvents,
  ) {
    this.#host = route.there[0] as HostPort;
    const { roundTripNs, windowBytes, there } = route;
    const path = { roundTripNs, windowBytes, lineRate: this.#host.link.rate, switches: there.length - 1 };
    this.control = world.mode.newControl(world.settings, path);
  }

  get hasUnsent(): boolean {
    return this.#nextOffset < this.bytes && !this.gaveUp;
  }

  get windowIsFull(): boolean {
    const { hasWindow, windowFollowsRate } = this.world.settings;
    if (!hasWindow) return false;
    const share = windowFollowsRate ? this.control.rateAt(this.world.timeline.now) / this.#host.link.rate : 1;
    return this.#nextOffset - this.ackedBytes >= Math.max(1, Math.floor(this.route.windowBytes * share));
  }

  /** Gives the sender more to send. */
  write(bytes: number): void {
    if (this.ackedBytes === this.bytes) this.#waitingSinceNs = this.world.timeline.now;
    this.bytes += bytes;
    this.#host.review(this);
  }

  nextPacket(): Packet {
    const { world } = this;
    const { timeline, settings, mode } = world;
    const packet = world.newPacket();
    packet.kind = DATA;
    packet.flow = this;
    packet.path = this.route.there;
    packet.priority = this.priority;
    packet.hops = 0;
    packet.marked = false;
    packet.offset = this.#nextOffset;
    packet.payloadBytes = Math.min(settings.payloadBytes, this.bytes - this.#nextOffset);
    packet.wireBytes = this.#lastWireBytes = packet.payloadBytes + mode.headerBytes;
    if (mode.stampedSwitches > 0) packet.stamps ??= [];
    this.#nextOffset += packet.payloadBytes;
    const isRepeat = packet.offset < this.#sentBytes;
    if (isRepeat) world.counters.retransmits++;
    if (this.#nextOffset > this.#sentBytes) this.#sentBytes = this.#nextOffset;
    const rate = settings.isPaced ? this.control.rateAt(timeline.now) : this.#host.link.rate;
    this.dueNs = timeline.now + sendingNs(packet.wireBytes, rate);
    this.tracer?.onPacket(isRepeat ? "sent again" : "sent", packet, this.#host);
    return packet;
  }

  /** Receives a data packet, and turns it into its answer. Returns false if it gets none. */
  answer(packet: Packet): boolean {
    const { timeline, counters, mode } = this.world;
    const { offset, payloadBytes } = packet;
    const isAhead = offset > this.receivedBytes;
    const fresh = isAhead ? 0 : offset + payloadBytes - this.receivedBytes;
    const what = isAhead ? "out of order" : fresh > 0 ? "received" : "repeated";
    if (isAhead && this.#nack.offset === this.receivedBytes && timeline.now < this.#nack.againNs) {
      this.tracer?.onPacket("dropped", packet, packet.ingress as Port);
      return false;
    }
    if (isAhead) this.#nack = { offset: this.receivedBytes, againNs: timeline.now + nackIntervalNs };
    else if (fresh > 0) {
      this.receivedBytes += fresh;
      counters.deliveredBytes += fresh;
      this.events.received?.(this.receivedBytes);
    }
    this.tracer?.onPacket(what, packet, packet.ingress as Port);
    packet.kind = isAhead ? NACK : ACK;
    packet.offset = this.receivedBytes;
    packet.wireBytes = mode.ackBytes;
    packet.path = this.route.back;
    packet.hops = 0;
    return true;
  }

  onAnswer(packet: Packet): void {
    if (this.gaveUp || this.ackedBytes === this.bytes) return;
    const { timeline, counters, mode } = this.world;
    const { now } = timeline;
    if (packet.offset > this.ackedBytes) {
      this.ackedBytes = packet.offset;
      this.#waitingSinceNs = now;
      this.#retries = 0;
    }
    if (packet.kind === NACK) counters.naksReceived++;
    if (packet.kind === NACK || this.#nextOffset < this.ackedBytes) this.#nextOffset = this.ackedBytes;
    const before = mode.retimes ? this.control.rateAt(now) : 0;
    this.control.onAnswer(packet, this.#nextOffset, now);
    if (mode.retimes) {
      this.dueNs +=
        sendingNs(this.#lastWireBytes, this.control.rateAt(now)) - sendingNs(this.#lastWireBytes, before);
      this.#host.retime(this);
    }
    this.tracer?.onPacket("answered", packet, this.#host);
    if (this.ackedBytes === this.bytes) this.#end("finished");
    this.#host.review(this);
  }

  /** A flow that has lost nothing needs no timer, and so a long pause alone never makes it send again. */
  watchForTimeouts(): void {
    if (this.#isWatched || this.gaveUp) return;
    this.#isWatched = true;
    this.#setTimeout();
  }

  #setTimeout(): void {
    const { timeline } = this.world;
    timeline.schedule(
      Math.max(timeline.now, this.#waitingSinceNs + timeoutNs),
      new Timer(() => this.#onTimeout()),
    );
  }

  #onTimeout(): void {
    const { timeline, counters } = this.world;
    this.#isWatched = this.ackedBytes < this.bytes;
    if (!this.#isWatched) return;
    if (timeline.now >= this.#waitingSinceNs + timeoutNs) {
      this.#waitingSinceNs = timeline.now;
      this.#nextOffset = this.ackedBytes;
      this.gaveUp = this.#retries++ === maxRetries;
      if (this.gaveUp) {
        counters.retriesExceeded++;
        this.#end("gave up");
      } else this.tracer?.onFlow("timed out", this);
      this.#host.review(this);
    }
    if (!this.gaveUp) this.#setTimeout();
  }

  #end(how: "finished" | "gave up"): void {
    this.tracer?.onFlow(how, this);
    this.events.ended?.(this);
  }
}

import { headroomOf, IngressAccount, type SharedBuffer } from "./buffer.js";
import type { Flow } from "./flow.js";
import { DATA, PAUSE, type Packet, RESUME, stampLength } from "./packet.js";
import { Port } from "./port.js";
import { type LinkSpec, type Marking, priorities } from "./scenario.js";
import { pauseFrameBytes } from "./wire.js";
import type { World } from "./world.js";

/** A port as fast as a host's may fill an eighth of the free pool. The share doubles with each doubling of its rate. */
function shareOfPool(rate: number, hostRate: number): number {
  return Math.min(1, 2 ** Math.max(0, Math.ceil(Math.log2(rate / hostRate))) / 8);
}

const roundDown = (value: number, unit: number) => unit * Math.floor(value / unit);

/** A port of a store-and-forward switch, with PFC on the way in, and ECN and telemetry on the way out. */
export class SwitchPort extends Port {
  readonly #accounts: IngressAccount[];
  readonly #pauseFrames: Packet[] = [];
  readonly #marking: Marking | null;

  constructor(world: World, node: number, link: LinkSpec, buffer: SharedBuffer, hostRate: number) {
    super(world, node, link);
    const share = shareOfPool(link.rate, hostRate);
    this.#accounts = Array.from(
      { length: priorities },
      () => new IngressAccount(buffer, headroomOf(link), share),
    );
    this.#marking = world.settings.marksPackets ? world.settings.markingAt(link.rate) : null;
  }

  get isSwitch(): boolean {
    return true;
  }

  protected get hasMore(): boolean {
    return this.queues.waiting !== 0 || this.#pauseFrames.length > 0;
  }

  protected receive(packet: Packet): void {
    const { priority, wireBytes } = packet;
    const account = this.#accounts[priority] as IngressAccount;
    const egress = (packet.path as SwitchPort[])[packet.hops] as SwitchPort;
    if (egress.isIdleFor(priority) && account.fitsReserve(wireBytes)) egress.#passThrough(packet);
    else if (account.admit(wireBytes)) {
      if (account.mustPause) this.#tellSender(PAUSE, priority);
      egress.#noteArrival(packet);
      egress.queues.add(packet);
      egress.wake();
    } else this.world.lose(packet, "dropped", this);
  }

  /** A packet that leaves as it arrives can cause no pause and get no mark, so it needs no place in a queue or an account. */
  #passThrough(packet: Packet): void {
    this.#noteArrival(packet);
    this.#stamp(packet);
    this.transmit(packet);
  }

  #noteArrival(packet: Packet): void {
    const { world } = this;
    (packet.flow as Flow).tracer?.onPacket("queued", packet, this);
    const depth = this.queues.bytes + packet.wireBytes;
    if (depth <= world.counters.peakQueueBytes) return;
    world.counters.peakQueueBytes = depth;
    world.deepestPort = this;
  }

  protected dequeue(): Packet | null {
    if (this.#pauseFrames.length > 0) return this.#pauseFrames.shift() as Packet;
    const packet = this.queues.take(this.paused);
    if (packet === null) return null;
    const ingress = packet.ingress as SwitchPort;
    const account = ingress.#accounts[packet.priority] as IngressAccount;
    account.release(packet.wireBytes);
    if (account.mayResume) ingress.#tellSender(RESUME, packet.priority);
    if (this.#marking !== null && packet.kind === DATA && !packet.marked)
      this.#markIfCongested(packet, this.#marking);
    this.#stamp(packet);
    return packet;
  }

  #markIfCongested(packet: Packet, { minBytes, maxBytes, maxShare }: Marking): void {
    const queued = this.queues.bytesAt[packet.priority] as number;
    if (queued <= minBytes) return;
    const { random, counters } = this.world;
    if (queued <= maxBytes && !random.chance((maxShare * (queued - minBytes)) / (maxBytes - minBytes)))
      return;
    packet.marked = true;
    counters.ecnMarks++;
    (packet.flow as Flow).tracer?.onPacket("marked", packet, this);
  }

  /** The header has few bits, so the two counts are coarse. */
  #stamp({ stamps, kind, hops }: Packet): void {
    if (stamps === null || kind !== DATA) return;
    const at = stampLength * (hops - 1);
    const { timeline, settings } = this.world;
    stamps[at] = timeline.now;
    stamps[at + 1] = this.link.rate;
    stamps[at + 2] = roundDown(this.sentBytes, 128 * settings.telemetryUnit);
    stamps[at + 3] = roundDown(this.queues.bytes, 80 * settings.telemetryUnit);
  }

  #tellSender(kind: typeof PAUSE | typeof RESUME, priority: number): void {
    const frame = this.world.newPacket();
    frame.kind = kind;
    frame.priority = priority;
    frame.wireBytes = pauseFrameBytes;
    (this.#accounts[priority] as IngressAccount).pausing = kind === PAUSE;
    if (kind === PAUSE) this.world.counters.pausesSent++;
    this.#pauseFrames.push(frame);
    this.wake();
  }
}

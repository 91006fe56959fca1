import { PAUSE, type Packet, PacketQueues } from "./packet.js";
import type { LinkSpec } from "./scenario.js";
import type { Event } from "./timeline.js";
import { sendingNs } from "./wire.js";
import type { World } from "./world.js";

/** One end of a link. As an event, it is the moment at which its last packet has left. */
export abstract class Port implements Event {
  next: Event | null = null;
  peer: Port = this;
  readonly queues = new PacketQueues();
  /** It has a bit for each priority that the other end has paused. */
  paused = 0;
  /** It is a double from the start, because V8 would otherwise compile the hot code again when it passes 2 GiB. */
  sentBytes = -0;
  #busyUntil = 0;
  #awaitsLink = false;

  constructor(
    readonly world: World,
    readonly node: number,
    readonly link: LinkSpec,
  ) {}

  abstract get isSwitch(): boolean;
  /** Whether `dequeue` may have more to give. */
  protected abstract get hasMore(): boolean;
  protected abstract dequeue(): Packet | null;
  protected abstract receive(packet: Packet): void;

  /** Sends the next packet, now or as soon as the link is free. */
  wake(): void {
    if (this.#awaitsLink) return;
    const { timeline } = this.world;
    if (timeline.now >= this.#busyUntil) {
      const packet = this.dequeue();
      if (packet === null) return;
      this.transmit(packet);
      if (!this.hasMore) return;
    }
    this.#awaitsLink = true;
    timeline.schedule(this.#busyUntil, this);
  }

  /** Whether nothing waits here, and a packet of this priority would leave at once. */
  protected isIdleFor(priority: number): boolean {
    if (this.#awaitsLink || this.world.timeline.now < this.#busyUntil) return false;
    return (this.queues.waiting | (this.paused & (1 << priority))) === 0;
  }

  /** The link must be free. */
  protected transmit(packet: Packet): void {
    const { timeline, counters } = this.world;
    this.#busyUntil = timeline.now + sendingNs(packet.wireBytes, this.link.rate);
    this.sentBytes += packet.wireBytes;
    counters.linkTransmissions++;
    packet.ingress = this.peer;
    packet.hops++;
    timeline.schedule(this.#busyUntil + this.link.delayNs, packet);
  }

  fire(): void {
    this.#awaitsLink = false;
    this.wake();
  }

  /** A link loses no pause or resume, because a real switch keeps repeating them. */
  arrive(packet: Packet): void {
    const { world } = this;
    if (packet.kind >= PAUSE) this.#onPauseFrame(packet);
    else if (this.link.loss > 0 && world.random.chance(this.link.loss)) world.lose(packet, "lost", this);
    else this.receive(packet);
  }

  #onPauseFrame(packet: Packet): void {
    const { kind, priority } = packet;
    this.world.discard(packet);
    this.world.tracer?.onPause(this, priority, kind === PAUSE);
    if (kind === PAUSE) this.paused |= 1 << priority;
    else {
      this.paused &= ~(1 << priority);
      this.wake();
    }
  }
}

import type { Flow } from "./flow.js";
import type { Port } from "./port.js";
import type { Event } from "./timeline.js";

export const DATA = 0;
export const ACK = 1;
export const NACK = 2;
export const PAUSE = 3;
export const RESUME = 4;

/** Each switch's stamp is this many numbers: the time, the link's rate, the bytes sent before, and the bytes still queued. */
export const stampLength = 4;

/** A frame on a link or in a queue. As an event, it is its own arrival. A data packet is turned into its answer. */
export class Packet implements Event {
  next: Event | null = null;
  kind = DATA;
  priority = 0;
  wireBytes = 0;
  /** For data, where its payload starts in the flow. For an answer, the first byte that the receiver lacks. */
  offset = 0;
  payloadBytes = 0;
  marked = false;
  /** How many links it has been sent on. */
  hops = 0;
  /** These two are null only in a pause or a resume, or before the packet is first used. */
  flow: Flow | null = null;
  path: readonly Port[] | null = null;
  /** The port that it is arriving at, or by which it entered the switch that holds it. */
  ingress: Port | null = null;
  stamps: number[] | null = null;

  fire(): void {
    (this.ingress as Port).arrive(this);
  }
}

/** A first-in, first-out queue for each priority. The priorities take turns. */
export class PacketQueues {
  bytes = 0;
  readonly bytesAt = [0, 0, 0, 0, 0, 0, 0, 0];
  /** It has a bit for each priority that has a packet. */
  waiting = 0;
  readonly #firsts: (Packet | null)[] = [null, null, null, null, null, null, null, null];
  readonly #lasts: (Packet | null)[] = [null, null, null, null, null, null, null, null];
  #lastServed = 0;

  add(packet: Packet): void {
    const { priority, wireBytes } = packet;
    packet.next = null;
    if (this.#firsts[priority] === null) this.#firsts[priority] = packet;
    else (this.#lasts[priority] as Packet).next = packet;
    this.#lasts[priority] = packet;
    this.waiting |= 1 << priority;
    this.bytes += wireBytes;
    (this.bytesAt[priority] as number) += wireBytes;
  }

  /** `paused` has a bit for each priority to pass over. */
  take(paused: number): Packet | null {
    const allowed = this.waiting & ~paused;
    if (allowed === 0) return null;
    const choices = allowed & (-2 << this.#lastServed) || allowed;
    const priority = 31 - Math.clz32(choices & -choices);
    const packet = this.#firsts[priority] as Packet;
    this.#lastServed = priority;
    this.#firsts[priority] = packet.next as Packet | null;
    if (packet.next === null) this.waiting &= ~(1 << priority);
    this.bytes -= packet.wireBytes;
    (this.bytesAt[priority] as number) -= packet.wireBytes;
    return packet;
  }

  *packetsAt(priority: number): Iterable<Packet> {
    for (let packet = this.#firsts[priority]; packet; packet = packet.next as Packet | null) yield packet;
  }
}

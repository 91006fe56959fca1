import { Heap, type Timed } from "./heap.js";

/** An event is its own link in a list, so scheduling it allocates nothing. It can be scheduled only once at a time. */
export interface Event {
  next: Event | null;
  fire(): void;
}

/** An event that calls a function. */
export class Timer implements Event {
  next: Event | null = null;
  constructor(readonly fire: () => void) {}
}

const slots = 8192;
const slotMask = slots - 1;
const wordMask = slots / 32 - 1;

/**
 * Runs events in simulated time, in whole nanoseconds. Nearly all are due within a link's delay, so they go on a wheel
 * with a slot for each nanosecond, where they cost the same however many there are. Later ones wait in a heap.
 */
export class Timeline {
  now = 0;
  readonly #firsts = Array.from({ length: slots }, (): Event | null => null);
  readonly #lasts = Array.from({ length: slots }, (): Event | null => null);
  /** It has a bit for each slot that is in use. */
  readonly #used = new Int32Array(slots / 32);
  #onWheel = 0;
  readonly #later = new Heap<Timed & { event: Event }>();

  /** When the next event is due, or infinity if there is none. */
  get nextNs(): number {
    const later = this.#later.first?.dueNs ?? Number.POSITIVE_INFINITY;
    return this.#onWheel === 0 ? later : Math.min(later, this.now + this.#nearest());
  }

  schedule(ns: number, event: Event): void {
    if (ns - this.now >= slots) {
      this.#later.add({ dueNs: ns, heapIndex: 0, event });
      return;
    }
    const slot = ns & slotMask;
    event.next = null;
    if (this.#firsts[slot] === null) {
      this.#firsts[slot] = event;
      (this.#used[slot >> 5] as number) |= 1 << slot;
    } else (this.#lasts[slot] as Event).next = event;
    this.#lasts[slot] = event;
    this.#onWheel++;
  }

  /** Runs the events up to `endNs`, and returns true. It returns false instead if it stops after about `most` of them. */
  runUntil(endNs: number, most = 2 ** 29): boolean {
    for (let ran = 0; ran < most; ) {
      const later = this.#later.first;
      if (later === undefined && this.#onWheel === 0) return true;
      const near = this.#onWheel > 0 ? this.now + this.#nearest() : -1;
      const isLater = later !== undefined && (near < 0 || later.dueNs <= near);
      const ns = isLater ? later.dueNs : near;
      if (ns > endNs) return true;
      this.now = ns;
      if (isLater) {
        this.#later.removeFirst();
        this.schedule(ns, later.event);
      } else ran += this.#runSlot(ns & slotMask);
    }
    return false;
  }

  #runSlot(slot: number): number {
    const firsts = this.#firsts;
    let ran = 0;
    for (let event = firsts[slot] as Event | null; event !== null; event = firsts[slot] as Event | null) {
      firsts[slot] = event.next;
      this.#onWheel--;
      ran++;
      event.fire();
    }
    (this.#used[slot >> 5] as number) &= ~(1 << slot);
    return ran;
  }

  /** The nanoseconds until the next slot that is in use. There must be one. */
  #nearest(): number {
    const slot = this.now & slotMask;
    let word = slot >> 5;
    let bits = (this.#used[word] as number) & (-1 << slot);
    while (bits === 0) {
      word = (word + 1) & wordMask;
      bits = this.#used[word] as number;
    }
    return (32 * word + 31 - Math.clz32(bits & -bits) - slot) & slotMask;
  }
}

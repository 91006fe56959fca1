import type { Cancel } from "../src/daemon/replication/environment.js";

interface Event {
  at: number;
  order: number;
  /** Null once the event has run or has been cancelled. */
  run: (() => void) | null;
}

const before = (one: Event, other: Event) => (one.at - other.at || one.order - other.order) < 0;

/** Runs events in simulated time, which is in milliseconds. Events that are due together run in the order they were added. */
export class Scheduler {
  now = 0;
  readonly #heap: Event[] = [];
  #events = 0;
  #pending = 0;

  /** Whether no event is scheduled, so that nothing more will happen by itself. */
  get empty(): boolean {
    return this.#pending === 0;
  }

  after(ms: number, run: () => void): Cancel {
    const event: Event = { at: this.now + ms, order: this.#events++, run };
    const heap = this.#heap;
    let at = heap.length;
    for (; at > 0 && before(event, heap[(at - 1) >> 1] as Event); at = (at - 1) >> 1) {
      heap[at] = heap[(at - 1) >> 1] as Event;
    }
    heap[at] = event;
    this.#pending++;
    return () => void this.#take(event);
  }

  /** Runs events for `ms`, or until `done` returns true. Returns whether `done` stopped it. */
  run(ms: number, done: () => boolean = () => false): boolean {
    const end = this.now + ms;
    while (!done()) {
      const event = this.#heap[0];
      if (!event || event.at > end) {
        this.now = end;
        return false;
      }
      this.#dropFirst();
      this.now = event.at;
      this.#take(event)?.();
    }
    return true;
  }

  #take(event: Event): Event["run"] {
    const { run } = event;
    if (run) this.#pending--;
    event.run = null;
    return run;
  }

  #dropFirst(): void {
    const heap = this.#heap;
    const last = heap.pop() as Event;
    if (heap.length === 0) return;
    let at = 0;
    for (let child = 1; child < heap.length; child = 2 * at + 1) {
      if (child + 1 < heap.length && before(heap[child + 1] as Event, heap[child] as Event)) child++;
      if (!before(heap[child] as Event, last)) break;
      heap[at] = heap[child] as Event;
      at = child;
    }
    heap[at] = last;
  }
}

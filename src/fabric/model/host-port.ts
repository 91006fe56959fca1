import type { Flow } from "./flow.js";
import { Heap } from "./heap.js";
import { DATA, type Packet } from "./packet.js";
import { Port } from "./port.js";
import { Timer } from "./timeline.js";

/** Where a flow waits for its next packet to be sent. */
export const IDLE = 0;
export const NOT_DUE = 1;
export const READY = 2;
export const WINDOW_FULL = 3;

/** If no ACK wakes the adapter, it looks at its flows after this long. */
const backstopNs = 100_000;

/** A host's adapter. Answers leave first, and then its flows take turns. */
export class HostPort extends Port {
  readonly #notDue = new Heap<Flow>();
  /** For each priority, a list of the flows whose turn may come. */
  readonly #firstReady: (Flow | null)[] = [null, null, null, null, null, null, null, null];
  readonly #lastReady: (Flow | null)[] = [null, null, null, null, null, null, null, null];
  #readyPriorities = 0;
  #turns = 0;
  #fullWindows = 0;
  /** When the adapter wakes by itself, or -1. An alarm that rings at any other time has been replaced. */
  #alarmNs = -1;
  #alarmIsBackstop = false;

  get isSwitch(): boolean {
    return false;
  }

  /** Call this when a flow may have become able to send: it is new, has had an answer, or has gone back. */
  review(flow: Flow): void {
    if (flow.waitsFor === WINDOW_FULL) {
      this.#fullWindows--;
      flow.waitsFor = IDLE;
    }
    if (flow.waitsFor === IDLE && flow.hasUnsent) this.#awaitTurn(flow);
    this.wake();
  }

  /** Call this after changing when a flow is due. */
  retime(flow: Flow): void {
    if (flow.waitsFor === NOT_DUE) this.#notDue.update(flow);
    if (flow.dueNs < this.#alarmNs && !this.#alarmIsBackstop)
      this.#setAlarm(Math.max(flow.dueNs, this.world.timeline.now), false);
  }

  protected get hasMore(): boolean {
    return (this.queues.waiting | this.#readyPriorities) !== 0 || this.#notDue.first !== undefined;
  }

  protected receive(packet: Packet): void {
    const flow = packet.flow as Flow;
    if (packet.kind !== DATA) flow.onAnswer(packet);
    else if (flow.answer(packet)) {
      this.queues.add(packet);
      this.wake();
      return;
    }
    this.world.discard(packet);
  }

  protected dequeue(): Packet | null {
    const { timeline, settings } = this.world;
    const answer = this.queues.take(settings.acksIgnorePauses ? 0 : this.paused);
    if (answer !== null) return answer;
    const { now } = timeline;
    for (let flow = this.#notDue.first; flow !== undefined && flow.dueNs <= now; flow = this.#notDue.first) {
      this.#notDue.removeFirst();
      this.#awaitTurn(flow);
    }
    for (let flow = this.#takeReady(); flow !== null; flow = this.#takeReady()) {
      if (!flow.hasUnsent) continue;
      if (flow.dueNs > now) this.#awaitTurn(flow);
      else if (flow.windowIsFull) {
        flow.waitsFor = WINDOW_FULL;
        this.#fullWindows++;
      } else {
        const packet = flow.nextPacket();
        if (flow.hasUnsent) this.#awaitTurn(flow);
        return packet;
      }
    }
    this.#sleep();
    return null;
  }

  /**
   * As in the reference, an alarm that is set stays, and a flow that waits for its window keeps one from being set.
   * Both hold back a host's other flows until the next ACK, which shows in their completion times.
   */
  #sleep(): void {
    const dueNs = this.#notDue.first?.dueNs;
    if (dueNs === undefined) return;
    if (this.#fullWindows === 0 && (this.#alarmNs < 0 || this.#alarmIsBackstop)) this.#setAlarm(dueNs, false);
    else if (this.#alarmNs < 0) this.#setAlarm(dueNs + backstopNs, true);
  }

  #setAlarm(ns: number, isBackstop: boolean): void {
    this.#alarmNs = ns;
    this.#alarmIsBackstop = isBackstop;
    this.world.timeline.schedule(ns, new Timer(this.#onAlarm));
  }

  readonly #onAlarm = (): void => {
    if (this.#alarmNs !== this.world.timeline.now) return;
    this.#alarmNs = -1;
    this.wake();
  };

  #awaitTurn(flow: Flow): void {
    if (flow.dueNs > this.world.timeline.now) {
      flow.waitsFor = NOT_DUE;
      this.#notDue.add(flow);
      return;
    }
    const { priority } = flow;
    flow.waitsFor = READY;
    flow.turn = this.#turns++;
    flow.nextReady = null;
    if (this.#firstReady[priority] === null) this.#firstReady[priority] = flow;
    else (this.#lastReady[priority] as Flow).nextReady = flow;
    this.#lastReady[priority] = flow;
    this.#readyPriorities |= 1 << priority;
  }

  /** Returns the flow that has waited longest, of those whose priority is not paused. */
  #takeReady(): Flow | null {
    let flow: Flow | null = null;
    for (let left = this.#readyPriorities & ~this.paused; left !== 0; left &= left - 1) {
      const first = this.#firstReady[31 - Math.clz32(left & -left)] as Flow;
      if (flow === null || first.turn < flow.turn) flow = first;
    }
    if (flow === null) return null;
    this.#firstReady[flow.priority] = flow.nextReady;
    if (flow.nextReady === null) this.#readyPriorities &= ~(1 << flow.priority);
    flow.waitsFor = IDLE;
    return flow;
  }
}

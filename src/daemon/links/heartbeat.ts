import type { FrameOf } from "../../protocol/wire/frames.js";

/** One timer of this period serves every link. */
export const tickMs = 1100;
/** Beats are most of an idle hub's work, so they are sent less often than the ticks that check for silence. */
export const ticksPerBeat = 3;
/** This lets a peer stall for 4.4 s when its beat is due, and finds a dead peer within eight ticks, or 8.8 s. */
const maxSilentTicks = 7;

const slotMs = tickMs / 2;
/** A timer that fires up to this early still counts as having reached its slot. */
const earlyMs = 10;

/**
 * Aligns ticks to two slots of the wall clock, which the nodes of a cluster share. A node with many links then
 * wakes once for several beats, and waking is most of what a beat costs. With only one slot, the beats would
 * queue behind each other and their round-trip times would be wrong.
 */
export function untilNextTickMs(now: number): number {
  return tickMs + earlyMs - ((now + earlyMs) % slotMs);
}

/** One link's heartbeats. The dialler sends them and the listener only echoes them, which halves an idle daemon's work. */
export class Heartbeat {
  rttUs: number | null = null;
  /** How far the peer's clock is ahead of this node's. */
  skewMs: number | null = null;
  #silentTicks = 0;
  #ticksSinceBeat = 0;

  constructor(
    private readonly dialled: boolean,
    private readonly send: (frame: FrameOf<"beat">) => void,
  ) {}

  /** Any bytes count as a sign of life, so that a link which is slow under load is not mistaken for a dead one. */
  onBytes(): void {
    this.#silentTicks = 0;
  }

  beat(echo: number | null = null): void {
    this.#ticksSinceBeat = 0;
    this.send({ t: "beat", at: performance.now(), time: Date.now(), echo, rttUs: this.rttUs });
  }

  onBeat({ at, time, echo, rttUs }: FrameOf<"beat">): void {
    if (echo !== null) this.rttUs = Math.max(1, Math.round((performance.now() - echo) * 1000));
    else {
      if (!this.dialled) this.rttUs = rttUs ?? this.rttUs;
      this.beat(at);
    }
    if (this.rttUs !== null) this.skewMs = Math.round(time + this.rttUs / 2000 - Date.now());
  }

  /** Returns whether the peer is still alive. It counts ticks and not time, so that a pause of this process ends no link. */
  tick(): boolean {
    if (++this.#silentTicks > maxSilentTicks) return false;
    // The listener sends a beat of its own only when the dialler is clearly late.
    if (++this.#ticksSinceBeat >= ticksPerBeat + (this.dialled ? 0 : 2)) this.beat();
    return true;
  }
}

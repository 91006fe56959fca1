import type { FrameOf } from "../../protocol/wire/frames.js";

/** One timer of this period serves every link. */
export const tickMs = 1100;
/** Beats are most of what an idle hub does, so they are rarer than the ticks that look for silence. */
export const ticksPerBeat = 3;
/** A peer may stall for 4.4 s when its beat is due, and a dead one is found within eight ticks: 8.8 s. */
const silentTicksAllowed = 7;

const slotMs = tickMs / 2;
const earlyMs = 10;

/**
 * Ticks fall on two slots of the wall clock, which a cluster shares. A node with many links is then woken
 * for several beats at once, and waking is most of what a beat costs. One slot would queue them, and spoil their timing.
 */
export function untilNextTickMs(now: number): number {
  return tickMs + earlyMs - ((now + earlyMs) % slotMs);
}

/** One link's heartbeats. The dialler asks and the listener echoes, which halves an idle daemon's work. */
export class Heartbeat {
  rttUs: number | null = null;
  /** How far the peer's clock is ahead. */
  skewMs: number | null = null;
  #silentTicks = 0;
  #ticksSinceBeat = 0;

  constructor(
    private readonly leads: boolean,
    private readonly send: (frame: FrameOf<"beat">) => void,
  ) {}

  /** Any bytes count, so a link that is slow under load is not taken for dead. */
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
      if (!this.leads) this.rttUs = rttUs ?? this.rttUs;
      this.beat(at);
    }
    if (this.rttUs !== null) this.skewMs = Math.round(time + this.rttUs / 2000 - Date.now());
  }

  /** Returns whether the peer is still alive. Counting ticks, not time, forgives a pause of this process. */
  tick(): boolean {
    if (++this.#silentTicks > silentTicksAllowed) return false;
    // The listener asks only once the dialler is clearly late.
    if (++this.#ticksSinceBeat >= ticksPerBeat + (this.leads ? 0 : 2)) this.beat();
    return true;
  }
}

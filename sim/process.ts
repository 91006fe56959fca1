import type { Cancel, Clock } from "../src/daemon/replication/environment.js";
import type { Random } from "./random.js";
import type { Timeline } from "./timeline.js";

/** One run of a daemon: an event loop that can be frozen or killed. */
export class Process implements Clock {
  alive = true;
  /** How many rounds of `soon` have begun. */
  turn = 0;
  #frozen: (() => void)[] | null = null;
  #soon: (() => void)[] = [];
  readonly #startedAt: number;

  constructor(
    private readonly timeline: Timeline,
    private readonly random: Random,
    readonly now: () => number,
  ) {
    this.#startedAt = timeline.now;
  }

  get responsive(): boolean {
    return this.alive && !this.#frozen;
  }

  elapsed(): number {
    return this.timeline.now - this.#startedAt;
  }

  after(ms: number, run: () => void): Cancel {
    let wanted = true;
    const cancel = this.timeline.after(ms, () => this.handle(() => wanted && run()));
    return () => {
      wanted = false;
      cancel();
    };
  }

  defer(run: () => void): void {
    if (this.#soon.push(run) > 1) return;
    this.after(this.random.scale(0.01, 2), () => {
      this.turn++;
      for (const due of this.#soon.splice(0)) due();
    });
  }

  handle(input: () => void): void {
    if (this.#frozen) this.#frozen.push(input);
    else if (this.alive) input();
  }

  freeze(): void {
    if (this.alive) this.#frozen ??= [];
  }

  thaw(): void {
    const inputs = this.#frozen ?? [];
    this.#frozen = null;
    for (const input of inputs) this.handle(input);
  }

  kill(): void {
    this.alive = false;
    this.#frozen = null;
  }
}

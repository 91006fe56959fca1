import type { Cancel, Clock } from "../src/daemon/replication/environment.js";
import type { Random } from "../src/random.js";
import type { Scheduler } from "./scheduler.js";

/** The event loop of one run of a daemon. It can be frozen or killed. */
export class SimProcess implements Clock {
  alive = true;
  /** How many rounds of deferred callbacks have begun. */
  turn = 0;
  /** The inputs that have arrived while the process is frozen, or null if it is not frozen. */
  #frozen: (() => void)[] | null = null;
  #deferred: (() => void)[] = [];
  readonly #startedAt: number;

  constructor(
    private readonly scheduler: Scheduler,
    private readonly random: Random,
    readonly now: () => number,
    private readonly maxDeferMs = 2,
  ) {
    this.#startedAt = scheduler.now;
  }

  get responsive(): boolean {
    return this.alive && !this.#frozen;
  }

  elapsed(): number {
    return this.scheduler.now - this.#startedAt;
  }

  after(ms: number, run: () => void): Cancel {
    let wanted = true;
    const cancel = this.scheduler.after(ms, () => this.handle(() => wanted && run()));
    return () => {
      wanted = false;
      cancel();
    };
  }

  defer(run: () => void): void {
    if (this.#deferred.push(run) > 1) return;
    this.after(this.random.logUniform(0.01, this.maxDeferMs), () => {
      this.turn++;
      for (const due of this.#deferred.splice(0)) due();
    });
  }

  /** Runs `input` now. A frozen process runs it when it thaws, and a dead one never does. */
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

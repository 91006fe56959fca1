import type { Cancel, Clock } from "../replication/environment.js";

/** A timer for one job, which can be asked for many times and runs once. */
export class Countdown {
  #dueAt = Number.POSITIVE_INFINITY;
  #cancel: Cancel | null = null;

  constructor(
    private readonly clock: Clock,
    private readonly run: () => void,
  ) {}

  /** Runs the job after `ms`, unless it is due sooner already. */
  within(ms: number): void {
    const dueAt = this.clock.elapsed() + ms;
    if (dueAt >= this.#dueAt) return;
    this.stop();
    this.#dueAt = dueAt;
    this.#cancel = this.clock.after(ms, () => {
      this.stop();
      this.run();
    });
  }

  stop(): void {
    this.#cancel?.();
    this.#cancel = null;
    this.#dueAt = Number.POSITIVE_INFINITY;
  }
}

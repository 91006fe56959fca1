/** Runs a job on request. Runs never overlap, there is a pause between them, and waiting requests share a run. */
export class Refresher {
  readonly #job: () => Promise<void>;
  readonly #pauseMs: number;
  readonly #onError: (error: unknown) => void;
  #busy = false;
  #wanted = false;
  #timer: NodeJS.Timeout | undefined;

  constructor(pauseMs: number, job: () => Promise<void>, onError: (error: unknown) => void) {
    this.#job = job;
    this.#pauseMs = pauseMs;
    this.#onError = onError;
  }

  request(): void {
    this.#wanted = true;
    if (!this.#busy && !this.#timer) void this.#run();
  }

  /** Requests a run with no pause before it, because the user is waiting. */
  hurry(): void {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    this.request();
  }

  async #run(): Promise<void> {
    this.#busy = true;
    this.#wanted = false;
    const startMs = performance.now();
    await this.#job().catch(this.#onError);
    this.#busy = false;
    // A request that takes the daemon a long time is made less often.
    const pauseMs = Math.max(this.#pauseMs, Math.min(500, performance.now() - startMs));
    this.#timer = setTimeout(() => {
      this.#timer = undefined;
      if (this.#wanted) void this.#run();
    }, pauseMs).unref();
  }
}

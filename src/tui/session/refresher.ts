/** Runs a job when asked: never twice at once, with a rest between runs, and once for any number of requests. */
export class Refresher {
  readonly #job: () => Promise<void>;
  readonly #restMs: number;
  readonly #onError: (error: unknown) => void;
  #busy = false;
  #wanted = false;
  #timer: NodeJS.Timeout | undefined;

  constructor(restMs: number, job: () => Promise<void>, onError: (error: unknown) => void) {
    this.#job = job;
    this.#restMs = restMs;
    this.#onError = onError;
  }

  request(): void {
    this.#wanted = true;
    if (!this.#busy && !this.#timer) void this.#run();
  }

  /** Cuts the rest short: the user is waiting. */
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
    // An answer that was dear for the daemon is asked for less often.
    const restMs = Math.max(this.#restMs, Math.min(500, performance.now() - startMs));
    this.#timer = setTimeout(() => {
      this.#timer = undefined;
      if (this.#wanted) void this.#run();
    }, restMs).unref();
  }
}

export type Request = "stop" | "reload";

/**
 * Signals as a queue of requests, so that one which comes during start-up or a reload waits its turn.
 * Make it first of all: until then a SIGHUP is fatal.
 */
export class Signals {
  private readonly waiting = new Set<Request>();
  private wake = () => {};
  /** Settles on the first request to stop, for work that need not be finished then. */
  readonly stopped: Promise<void>;

  constructor() {
    process.on("SIGHUP", () => this.add("reload"));
    this.stopped = new Promise((resolve) => {
      const stop = () => {
        this.add("stop");
        resolve();
      };
      process.on("SIGTERM", stop);
      // A second Ctrl-C ends the process at once.
      process.once("SIGINT", stop);
    });
    // Node would open its debugger to every local user, and Slurm jobs are often sent this signal.
    process.on("SIGUSR1", () => {});
  }

  private add(request: Request): void {
    this.waiting.add(request);
    this.wake();
  }

  async next(): Promise<Request> {
    if (this.waiting.size === 0) {
      await new Promise<void>((resolve) => {
        this.wake = resolve;
      });
    }
    if (this.waiting.has("stop")) return "stop";
    this.waiting.clear();
    return "reload";
  }
}

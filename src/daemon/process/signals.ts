type SignalRequest = "stop" | "reload";

/**
 * Queues signals, so that one that arrives during start-up or a reload is handled afterwards.
 * Create it as early as possible: until it exists, a SIGHUP kills the process.
 */
export class Signals {
  private readonly pending = new Set<SignalRequest>();
  private wake = () => {};
  /** Resolves on the first request to stop. Race it against work that a stop may abandon. */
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
    // On SIGUSR1 Node would open its debugger to every local user, and Slurm jobs often receive that signal.
    process.on("SIGUSR1", () => {});
  }

  private add(request: SignalRequest): void {
    this.pending.add(request);
    this.wake();
  }

  async next(): Promise<SignalRequest> {
    if (this.pending.size === 0) {
      await new Promise<void>((resolve) => {
        this.wake = resolve;
      });
    }
    if (this.pending.has("stop")) return "stop";
    this.pending.clear();
    return "reload";
  }
}

import { randomUUID } from "node:crypto";
import type { Client, Level } from "../../client/index.js";
import { formatDuration } from "../../text/units.js";
import { sleep } from "../shared/timeouts.js";
import type { JobLink } from "./job-link.js";

interface Notice {
  text: string;
  level: Level;
  once: string;
}

const retryMs = 1000;

/** Sends a warning when a command has printed nothing for a while, and a note when it prints again. */
export class SilenceWatch {
  #outputAt = performance.now();
  #timer: NodeJS.Timeout | undefined;
  #isSilent = false;
  /** The notices that the daemon has not taken yet. */
  readonly #unsent: Notice[] = [];
  #sending = false;
  #finished = false;

  constructor(
    private readonly link: JobLink,
    private readonly to: string,
    private readonly job: string,
    private readonly limitMs: number,
  ) {
    this.#check();
  }

  onOutput(): void {
    const silentMs = performance.now() - this.#outputAt;
    this.#outputAt += silentMs;
    if (!this.#isSilent) return;
    this.#isSilent = false;
    this.#notify(`output resumed after ${formatDuration(silentMs)} of silence: ${this.job}`, "info");
    this.#check();
  }

  /** It never rejects. */
  async finish(): Promise<void> {
    this.#finished = true;
    clearTimeout(this.#timer);
    if (this.#unsent.length === 0) return;
    await this.link.lastCall((client) => this.#sendAll(client)).catch((error) => this.#warn(error));
  }

  #check(): void {
    if (this.#finished) return;
    const leftMs = this.#outputAt + this.limitMs - performance.now();
    // If this process was not scheduled for a while, setImmediate lets it read the waiting output first.
    if (leftMs > 0) this.#timer = setTimeout(() => setImmediate(() => this.#check()), leftMs);
    else {
      this.#isSilent = true;
      this.#notify(`silent for ${formatDuration(this.limitMs)}, with no output: ${this.job}`, "warn");
    }
  }

  #notify(text: string, level: Level): void {
    // While the daemon is away, a silence that is over gives way to the next.
    if (this.#unsent.length > 2) this.#unsent.splice(1, 2);
    this.#unsent.push({ text, level, once: randomUUID() });
    if (!this.#sending) void this.#keepSending();
  }

  async #keepSending(): Promise<void> {
    this.#sending = true;
    while (this.#unsent.length > 0 && !this.#finished) {
      try {
        await this.#sendAll(await this.link.client());
      } catch (error) {
        this.#warn(error);
        await sleep(retryMs);
      }
    }
    this.#sending = false;
  }

  async #sendAll(client: Client): Promise<void> {
    for (let notice = this.#unsent[0]; notice; notice = this.#unsent[0]) {
      const { text, ...options } = notice;
      await client.send(this.to, text, options);
      if (this.#unsent[0] === notice) this.#unsent.shift();
    }
  }

  #warn(error: unknown): void {
    this.link.warnOnce("The job's silence could not be reported.", error);
  }
}

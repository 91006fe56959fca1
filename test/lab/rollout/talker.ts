import { setTimeout as sleep } from "node:timers/promises";
import type { Client } from "../../../src/client/index.js";
import { cleanUp } from "../../support/cleanup.js";

/** Sends numbered messages to a room, and repeats each with its once-key while the daemon is down, as a script would. */
export class Talker {
  readonly sent: string[] = [];
  /** Whether the daemon has gone away in the middle of the flow. */
  interrupted = false;
  readonly #flow: Promise<void>;
  #stopping = false;

  constructor(
    private readonly client: Client,
    readonly name: string,
    private readonly room: string,
  ) {
    client.on("disconnect", () => {
      this.interrupted = true;
    });
    this.#flow = this.#talk();
    this.#flow.catch(() => {});
    cleanUp(() => {
      this.#stopping = true;
    });
  }

  /** Call this while the daemon is up. Otherwise the last message may be stored, but missing from `sent`. */
  stop(): Promise<void> {
    this.#stopping = true;
    return this.#flow;
  }

  async #talk(): Promise<void> {
    while (!this.#stopping) {
      const text = `${this.name} ${this.sent.length}`;
      if (await this.#trySend(text)) this.sent.push(text);
    }
  }

  async #trySend(text: string): Promise<boolean> {
    // Paced, because the upgrade needs the guest's one processor too.
    await sleep(400);
    try {
      await this.client.send(this.room, text, { once: text });
      return true;
    } catch (error) {
      if (error.code === "no_daemon") return false;
      throw error;
    }
  }
}

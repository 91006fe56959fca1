import { setTimeout as sleep } from "node:timers/promises";
import { cleanUp } from "./cleanup.js";
import { type LabNode, labPatienceMs } from "./lab-cluster.js";
import { expectSameLines } from "./same-lines.js";

let rooms = 0;

/** Numbered messages from one daemon into a room of their own, for as long as a fault lasts. */
export class Traffic {
  readonly room = `#traffic${++rooms}`;
  readonly #texts: string[] = [];
  readonly #flow: Promise<void>;
  #stopped = false;

  constructor(private readonly sender: LabNode) {
    this.#flow = this.#send();
    this.#flow.catch(() => {});
    cleanUp(() => {
      this.#stopped = true;
    });
  }

  /** Returns once these nodes have a message that was sent after the call. */
  async reach(...receivers: LabNode[]): Promise<void> {
    const wait = receivers.map(({ name }) => name);
    await this.sender.call("send", { to: this.room, text: this.#next(), wait, timeoutMs: labPatienceMs });
  }

  /** Ends the flow, and checks that all of it arrived at these nodes whole, once and in order. */
  async expectAt(...receivers: LabNode[]): Promise<void> {
    this.#stopped = true;
    await this.#flow;
    await this.reach(...receivers);
    for (const receiver of receivers) {
      const texts = await receiver.arrivals(this.room, this.#texts.length);
      expectSameLines(texts, this.#texts, `${receiver.name}, from ${this.sender.name}`);
    }
  }

  /** Every twentieth takes several packets. */
  #next(): string {
    const number = this.#texts.length;
    this.#texts.push(`message ${number} `.repeat(number % 20 === 0 ? 400 : 1));
    return this.#texts[number];
  }

  async #send(): Promise<void> {
    while (!this.#stopped) {
      await Promise.all(Array.from({ length: 10 }, () => this.sender.send(this.room, this.#next())));
      // Paced, or the guests would still be catching up minutes after the fault.
      await sleep(100);
    }
  }
}

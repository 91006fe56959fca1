import { randomUUID } from "node:crypto";
import { codeOf } from "../errors.js";
import type { Params } from "../protocol/api/methods.js";
import type { Message } from "../protocol/model/message.js";
import type { Client } from "./client.js";

type Producer = NonNullable<Params<"send">["producer"]>;

/** It starts empty, and stands for one message or batch through all the tries to send it. */
export interface Ticket {
  key?: { producer: Producer } | { once: string } | undefined;
}

/** A producer is not used again after this long, so that the daemon cannot have forgotten it. */
const maxIdleMs = 30_000;
/** After these errors, the message may have been stored. */
const doubtfulErrors = ["no_daemon", "timeout", "internal"];

/**
 * Makes it safe to send again after a failure. Each send in flight has a producer to itself. A remote client,
 * a token and a daemon of release 0.1.0 cannot have producers, so there each send gets a once-key.
 */
export class Retrier {
  /** It is undefined until the daemon has been asked, and null if there can be no producers. */
  #epoch: string | null | undefined;
  #asking: Promise<string | null> | undefined;
  #idle: { producer: Producer; since: number }[] = [];

  constructor(private readonly client: Client) {
    client.on("disconnect", () => this.#forgetEpoch());
  }

  async hasProducers(): Promise<boolean> {
    return (await this.#askEpoch()) !== null;
  }

  /** Sends keep their order. It fails with `unsure` if an earlier try got no answer, and the daemon has lost track of it. */
  async send(params: Params<"send">, ticket: Ticket = {}): Promise<Message> {
    const isRetry = ticket.key !== undefined;
    const epoch = this.#epoch === undefined ? await this.#askEpoch() : this.#epoch;
    const key = ticket.key ?? (epoch === null ? { once: randomUUID() } : { producer: this.#take(epoch) });
    ticket.key = key;
    try {
      const message = await this.client.call("send", { ...params, ...key });
      if ("producer" in key) this.#idle.push({ producer: key.producer, since: performance.now() });
      return message;
    } catch (error) {
      const code = codeOf(error) ?? "";
      if (code === "unsure" || !(isRetry || doubtfulErrors.includes(code))) ticket.key = undefined;
      if (code !== "unsure") throw error;
      this.#forgetEpoch();
      // A producer can expire early, for example if the clock jumps. No doubt attaches to a first try.
      if (isRetry || !("producer" in key) || key.producer.number === 1) throw error;
      return this.send(params, ticket);
    }
  }

  #take(epoch: string): Producer {
    const last = this.#idle.pop();
    if (last?.producer.epoch === epoch && performance.now() - last.since < maxIdleMs)
      return { ...last.producer, number: last.producer.number + 1 };
    this.#idle = [];
    return { epoch, id: randomUUID(), number: 1 };
  }

  #forgetEpoch(): void {
    this.#epoch = undefined;
    this.#idle = [];
  }

  #askEpoch(): Promise<string | null> {
    const ask = async () => {
      try {
        this.#epoch = this.client.server === null ? (await this.client.call("epoch", {})).epoch : null;
      } catch (error) {
        if (codeOf(error) !== "unknown_method" && codeOf(error) !== "forbidden") throw error;
        this.#epoch = null;
      }
      return this.#epoch;
    };
    this.#asking ??= ask().finally(() => {
      this.#asking = undefined;
    });
    return this.#asking;
  }
}

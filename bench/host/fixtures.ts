import type { Plan } from "../rounds.js";
import type { Machine } from "../setup/machine.js";
import { type NatsServer, startNats } from "../setup/nats.js";
import { openRoute, type Route } from "../traffic/route.js";
import { Pair } from "./pair.js";

/** What the rows on this machine share. Each part starts when a row first needs it. */
export class HostFixtures {
  #nats: Promise<NatsServer[]> | undefined;
  #large: Promise<Pair> | undefined;

  constructor(
    readonly machine: Machine,
    readonly plan: Plan,
  ) {}

  nats(): Promise<NatsServer[]> {
    this.#nats ??= startNats([this.machine, this.machine]);
    return this.#nats;
  }

  async natsRoute(system: "jetstream" | "core-nats"): Promise<Route> {
    const [from = "", ...to] = (await this.nats()).map(({ address }) => address);
    return openRoute(system, from, to);
  }

  /** The pair that holds the large store: it takes too long to fill one for each row. */
  largePair(): Promise<Pair> {
    this.#large ??= Pair.start(this.machine);
    return this.#large;
  }

  async filledPair(): Promise<Pair> {
    return (await this.largePair()).fillTo(this.plan.messages);
  }

  /** The servers end with the machine. */
  async close(): Promise<void> {
    await (await this.#large)?.route.close();
  }
}

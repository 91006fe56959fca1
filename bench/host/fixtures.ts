import type { Plan } from "../rounds.js";
import type { Machine } from "../setup/machine.js";
import { type Server, startNats } from "../setup/nats.js";
import { startValkey } from "../setup/valkey.js";
import type { ChatSystem, System } from "../traffic/messaging-client.js";
import { openRoute, type Route } from "../traffic/route.js";
import { Pair } from "./pair.js";

export type Broker = Exclude<System, ChatSystem>;

/** What the rows on this machine share. Each part starts when a row first needs it. */
export class HostFixtures {
  #nats: Promise<Server[]> | undefined;
  #valkey: Promise<Server[]> | undefined;
  #large: Promise<Pair> | undefined;

  constructor(
    readonly machine: Machine,
    readonly plan: Plan,
  ) {}

  serversOf(broker: Broker): Promise<Server[]> {
    if (broker === "valkey") this.#valkey ??= startValkey(this.machine);
    else this.#nats ??= startNats([this.machine, this.machine]);
    return (broker === "valkey" ? this.#valkey : this.#nats) as Promise<Server[]>;
  }

  async routeThrough(system: Broker): Promise<Route> {
    const [from = "", ...to] = (await this.serversOf(system)).map(({ address }) => address);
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

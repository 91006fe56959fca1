import { setTimeout as sleep } from "node:timers/promises";
import type { Logger } from "pino";
import { messageOf } from "../../errors.js";
import { counterDeltas, type PortSample, sampleCounters } from "../../fabric/inventory/counters.js";
import { type LinkReading, readLinks } from "../../fabric/inventory/port-facts.js";
import { portName } from "../../fabric/inventory/ports.js";
import { type Alert, PortWatch } from "../../fabric/survey/port-watch.js";
import { isFull } from "../../fabric/survey/trouble.js";
import type { Delegate } from "../jobs/delegate.js";
import type { Network } from "../links/network.js";

interface AlerterServices {
  network: Pick<Network, "setDetours">;
  delegate: Pick<Delegate, "send">;
  logger: Logger;
}

const sender = { user: "rdma-chatd" };
/** This is just below the time for which a reader process waits for more work, so that one serves every reading. */
const linksEveryMs = 1500;
const countersEveryMs = 10_000;
const maxUnsent = 100;

/** Posts this node's port faults to a room. It sends nothing while all is well. */
export class Alerter {
  readonly #watches = new Map<string, PortWatch>();
  readonly #stopped = new AbortController();
  /** The alerts that the store has refused so far, for example because the disk is full. */
  #unsent: Alert[] = [];
  #counters: PortSample[] = [];
  #countersReadMs = Number.NEGATIVE_INFINITY;

  constructor(
    private readonly node: string,
    private readonly room: string,
    private readonly services: AlerterServices,
  ) {}

  /** Resolves once the ports have been read for the first time, so that any later change is noticed. */
  async start(): Promise<void> {
    await this.#check();
    void this.#keepChecking();
  }

  stop(): void {
    this.#stopped.abort();
  }

  async #keepChecking(): Promise<void> {
    const { signal } = this.#stopped;
    while (await sleep(linksEveryMs, true, { signal }).catch(() => false)) await this.#check();
  }

  async #check(): Promise<void> {
    const countersDue = performance.now() - this.#countersReadMs >= countersEveryMs;
    // The counters go first, so that an outage which they show has been seen in the state too, if it still lasts.
    const counters = countersDue ? await sampleCounters() : null;
    this.#readLinks(await readLinks());
    if (counters) this.#readCounters(counters);
    this.services.network.setDetours([...this.#watches.values()].some(({ hasFault }) => hasFault));
    void this.#post();
  }

  #readLinks(readings: LinkReading[]): void {
    const links = new Map(readings.map((link) => [portName(link), link]));
    for (const [name, { state }] of links) {
      if (state === "active" && !this.#watches.has(name)) this.#watches.set(name, new PortWatch());
    }
    for (const [name, watch] of this.#watches) {
      const { state = "missing", rate = null } = links.get(name) ?? {};
      this.#raise(name, watch.readLink(state, rate, performance.now()));
    }
  }

  #readCounters(samples: PortSample[]): void {
    for (const sample of samples) {
      const name = portName(sample);
      const before = this.#counters.find((other) => portName(other) === name);
      const rises = before ? counterDeltas(before, sample).counters : [];
      const byName = new Map(rises.map(({ name, value }) => [name, value ?? 0]));
      const full = sample.counters.filter(isFull).map((counter) => counter.name);
      this.#raise(name, this.#watches.get(name)?.readCounters(byName, performance.now(), full) ?? []);
    }
    this.#counters = samples;
    this.#countersReadMs = performance.now();
  }

  #raise(port: string, alerts: Alert[]): void {
    for (const { level, text } of alerts) {
      const alert = { level, text: `${this.node} ${port} ${text}` };
      this.services.logger[level === "info" ? "info" : "warn"]({ event: "fabric-alert" }, alert.text);
      this.#unsent = [...this.#unsent, alert].slice(-maxUnsent);
    }
  }

  async #post(): Promise<void> {
    const { delegate, logger } = this.services;
    const alerts = this.#unsent.splice(0);
    try {
      for (let alert = alerts[0]; alert; alert = alerts[0]) {
        await delegate.send(sender, { to: this.room, ...alert });
        alerts.shift();
      }
    } catch (error) {
      logger.debug({ event: "fabric-alert-unsent" }, messageOf(error));
      this.#unsent.unshift(...alerts);
    }
  }
}

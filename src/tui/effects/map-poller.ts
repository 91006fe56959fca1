import type { Client } from "../../client/index.js";
import { messageOf } from "../../errors.js";
import { buildMap, type FabricMap } from "../state/fabric-map.js";
import type { Model } from "../state/model.js";

/** Each refresh asks every node, so a larger cluster is asked less often. */
const pauseMs = (nodes: number) => Math.max(3000, 30 * nodes);

/** Keeps the fabric map fresh for as long as it is shown. */
export class MapPoller {
  #running = false;
  #timer: NodeJS.Timeout | undefined;

  constructor(
    private readonly client: Client,
    private readonly model: Model,
  ) {}

  /** Call it when the state has changed. */
  check(): void {
    const { view, online, map } = this.model.state;
    if (this.#running) return;
    if (view.name === "map" && online) {
      if (!this.#timer) void this.#poll();
      return;
    }
    this.stop();
    // An old map would look current when the view is next opened.
    if (map) this.model.update((state) => ({ ...state, map: null }));
  }

  stop(): void {
    clearTimeout(this.#timer);
    this.#timer = undefined;
  }

  async #poll(): Promise<void> {
    this.#running = true;
    const map = await Promise.all([
      this.client.call("fabric.ports", {}),
      this.client.call("fabric.counters", {}),
    ]).then(
      ([survey, { counters }]) => buildMap(survey, counters),
      (error): FabricMap => ({ rails: 0, nodes: [], error: messageOf(error) }),
    );
    this.#running = false;
    this.#timer = setTimeout(() => {
      this.#timer = undefined;
      this.check();
    }, pauseMs(map.nodes.length)).unref();
    this.model.update((state) => ({ ...state, map }));
  }
}

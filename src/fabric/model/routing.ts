import type { Port } from "./port.js";
import { addressOf, murmur3 } from "./wire.js";

const unreachable = 0xffff;

export interface Endpoint {
  host: number;
  port: number;
}

/** Finds shortest paths. Where there are several, each switch chooses by a hash of the flow's addresses and ports (ECMP). */
export class Router {
  /** For each switch, its ports that lead to other switches, by descending id of the other switch. */
  readonly #trunks: Port[][];
  /** For each switch that a path has ended at, every node's distance from it. */
  readonly #distances = new Map<number, Uint16Array>();

  constructor(private readonly portsOf: readonly (readonly Port[])[]) {
    this.#trunks = portsOf.map((ports) =>
      ports.filter((port) => port.isSwitch && port.peer.isSwitch).sort((a, b) => b.peer.node - a.peer.node),
    );
  }

  /** Returns the ports that a packet leaves by, or null if the hosts are not connected. */
  path(from: Endpoint, to: Endpoint): Port[] | null {
    const [first, last] = [this.portsOf[from.host]?.[0], this.portsOf[to.host]?.[0]?.peer];
    if (!first || !last) return null;
    if (first === last) return [first];
    if (!first.peer.isSwitch || !last.isSwitch) return null;
    const distances = this.#distancesTo(last.node);
    if (distances[first.peer.node] === unreachable) return null;
    const key = [addressOf(from.host), addressOf(to.host), from.port + 65_536 * to.port];
    const path = [first];
    for (let node = first.peer.node; node !== last.node; ) {
      const nearer = (distances[node] as number) - 1;
      const choices = (this.#trunks[node] as Port[]).filter(({ peer }) => distances[peer.node] === nearer);
      const port = choices[murmur3(key, node) % choices.length] as Port;
      path.push(port);
      node = port.peer.node;
    }
    path.push(last);
    return path;
  }

  #distancesTo(destination: number): Uint16Array {
    let distances = this.#distances.get(destination);
    if (distances) return distances;
    distances = new Uint16Array(this.portsOf.length).fill(unreachable);
    distances[destination] = 0;
    const reached = [destination];
    for (const node of reached) {
      for (const { peer } of this.#trunks[node] as Port[]) {
        if (distances[peer.node] !== unreachable) continue;
        distances[peer.node] = (distances[node] as number) + 1;
        reached.push(peer.node);
      }
    }
    this.#distances.set(destination, distances);
    return distances;
  }
}

/** What a path is like when it is empty. The round trip counts the sending of one payload on each link. */
export function measurePath(path: readonly Port[], payloadBytes: number) {
  let [roundTripNs, rate] = [0, Number.POSITIVE_INFINITY];
  for (const { link } of path) {
    roundTripNs += 2 * link.delayNs + Math.floor((payloadBytes * 8e9) / link.rate);
    rate = Math.min(rate, link.rate);
  }
  return {
    roundTripNs: Math.max(1, roundTripNs),
    rate,
    windowBytes: Math.max(1, Math.floor((roundTripNs * rate) / 8e9)),
  };
}

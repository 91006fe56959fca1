import { ChatError } from "../../errors.js";
import { formatBytes } from "../../text/units.js";
import { SharedBuffer } from "./buffer.js";
import { Flow, type FlowEvents } from "./flow.js";
import { HostPort } from "./host-port.js";
import type { Port } from "./port.js";
import { measurePath, Router } from "./routing.js";
import type { FlowSpec, LinkSpec, Settings, Topology } from "./scenario.js";
import { SwitchPort } from "./switch-port.js";
import { firstSourcePort } from "./wire.js";
import { World } from "./world.js";

type Ends = Pick<FlowSpec, "source" | "destination">;

/** The hosts and switches of a topology, wired together. Flows can be opened on it at any moment. */
export class Network {
  readonly world: World;
  /** Each node's ports. */
  readonly ports: readonly (readonly Port[])[];
  readonly buffers = new Map<number, SharedBuffer>();
  readonly #router: Router;
  readonly #flowCounts = new Map<number, number>();
  #longestPath: { roundTripNs: number; windowBytes: number } | undefined;

  constructor({ nodes, switches, links }: Topology, settings: Settings, seed: number) {
    const world = new World(settings, seed);
    const linksOf = Array.from({ length: nodes }, (): LinkSpec[] => []);
    for (const link of links) for (const node of link.ends) linksOf[node]?.push(link);
    for (const node of switches)
      this.buffers.set(node, newBuffer(node, settings.bufferBytes, linksOf[node] ?? []));
    const hostRate = linksOf.find((own, node) => !switches.has(node) && own.length > 0)?.[0]?.rate ?? 1;
    const ports = linksOf.map((): Port[] => []);
    for (const link of links) {
      const [one, other] = link.ends.map((node): Port => {
        const buffer = this.buffers.get(node);
        const port = buffer
          ? new SwitchPort(world, node, link, buffer, hostRate)
          : new HostPort(world, node, link);
        ports[node]?.push(port);
        return port;
      }) as [Port, Port];
      [one.peer, other.peer] = [other, one];
    }
    this.world = world;
    this.ports = ports;
    this.#router = new Router(ports);
  }

  /** Says why no flow can run between these hosts, or returns null. */
  obstacleFor({ source, destination }: Ends): string | null {
    const path = this.#anyPath(source, destination);
    if (!path) return `there is no path from host ${source} to host ${destination}`;
    const { title, stampedSwitches } = this.world.mode;
    if (stampedSwitches === 0 || path.length - 1 <= stampedSwitches) return null;
    return `its path has ${path.length - 1} switches, and ${title}'s header has room for only ${stampedSwitches}. Choose another --mode`;
  }

  /** The flow sends nothing until it is written to. The hosts must have no obstacle between them. */
  open(spec: Omit<FlowSpec, "bytes" | "startNs">, events: FlowEvents): { flow: Flow; sourcePort: number } {
    const { source, destination, destinationPort, priority } = spec;
    const { usesLongestPath, hasWindow, payloadBytes } = this.world.settings;
    const pair = source * this.ports.length + destination;
    const earlier = this.#flowCounts.get(pair) ?? 0;
    this.#flowCounts.set(pair, earlier + 1);
    const from = { host: source, port: (firstSourcePort + earlier) % 65_536 };
    const to = { host: destination, port: destinationPort };
    const [there, back] = [this.#router.path(from, to) as Port[], this.#router.path(to, from) as Port[]];
    if (hasWindow && usesLongestPath) this.#longestPath ??= this.#findLongestPath();
    const { roundTripNs, windowBytes } = this.#longestPath ?? measurePath(there, payloadBytes);
    const flow = new Flow(this.world, { there, back, roundTripNs, windowBytes }, priority, events);
    return { flow, sourcePort: from.port };
  }

  #anyPath(from: number, to: number): Port[] | null {
    return this.#router.path({ host: from, port: 0 }, { host: to, port: 0 });
  }

  /** Of the hosts on one switch, only the two farthest and the two fastest can give a maximum. */
  #findLongestPath(): { roundTripNs: number; windowBytes: number } {
    const { payloadBytes } = this.world.settings;
    const farness = (port: Port) => measurePath([port], payloadBytes).roundTripNs;
    const groups = this.ports.map((ports) => {
      const hosts = ports.map(({ peer }) => peer).filter((port) => !port.isSwitch);
      const farthest = hosts.toSorted((a, b) => farness(b) - farness(a)).slice(0, 2);
      const fastest = hosts
        .toSorted((a, b) => b.link.rate - a.link.rate || farness(b) - farness(a))
        .slice(0, 2);
      return [...new Set([...farthest, ...fastest])];
    });
    const hosts = groups.flat();
    // Between two switches, a second host with the same kind of link adds nothing.
    const isLike = (a: Port, b: Port) => a.link.rate === b.link.rate && a.link.delayNs === b.link.delayNs;
    const twins = new Set(
      groups.flatMap((group) =>
        group.filter((port, at) => group.slice(0, at).some((earlier) => isLike(port, earlier))),
      ),
    );
    const longest = { roundTripNs: 1, windowBytes: 1 };
    for (const [at, one] of hosts.entries()) {
      for (const other of hosts.slice(at + 1)) {
        if (one.peer.node !== other.peer.node && (twins.has(one) || twins.has(other))) continue;
        const { roundTripNs, windowBytes } = measurePath(
          this.#anyPath(one.node, other.node) ?? [one],
          payloadBytes,
        );
        longest.roundTripNs = Math.max(longest.roundTripNs, roundTripNs);
        longest.windowBytes = Math.max(longest.windowBytes, windowBytes);
      }
    }
    return longest;
  }
}

function newBuffer(node: number, bytes: number, links: readonly LinkSpec[]): SharedBuffer {
  const buffer = new SharedBuffer(bytes, links);
  if (buffer.poolBytes > 0) return buffer;
  throw new ChatError(
    "invalid",
    `Switch ${node} needs ${formatBytes(bytes - buffer.poolBytes)} for the headroom of its ${links.length} ports, which leaves nothing of its ${formatBytes(bytes)} buffer. Raise BUFFER_SIZE, or shorten the links' delays.`,
  );
}

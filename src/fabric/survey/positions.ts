// Works out which ports of different nodes correspond, so that like is compared with like and rails can be tested.
import type { PortFacts } from "../../protocol/model/fabric.js";
import { compareNaturally } from "../../text/natural-order.js";
import { stemOf } from "./neighbours.js";

export interface NodePorts<P extends PortFacts = PortFacts> {
  node: string;
  ports: P[];
}

/** One place for a port on one kind of node. */
export interface Position<P extends PortFacts = PortFacts> {
  /** The port that the commonest nodes have here. */
  usual: P;
  /** Every node of the kind. The port is null if the node lacks it. */
  members: { node: string; port: P | null }[];
  /** Positions that are cabled to each other have the same rail. It is null if the position is unused. */
  rail: number | null;
}

/** Nodes whose adapters are all the same. */
type Layout<P extends PortFacts> = [NodePorts<P>, ...NodePorts<P>[]];

/** Nodes that are meant to have the same adapters. */
interface Kind<P extends PortFacts> {
  nodes: string[];
  slots: { usual: P; ports: Map<string, P> }[];
}

const typeOf = ({ model, linkLayer }: PortFacts) => `${model} ${linkLayer}`;

/** The kernel numbers devices as it finds them, so a missing one renames the rest. PCI addresses stay. */
function comparePlaces(one: PortFacts, other: PortFacts): number {
  const byAddress = one.pci && other.pci ? Number(one.pci > other.pci) - Number(one.pci < other.pci) : 0;
  const virtualLast = Number(!one.pci) - Number(!other.pci);
  return virtualLast || byAddress || compareNaturally(one.device, other.device) || one.port - other.port;
}

/** Returns, for each port, the index of the usual port that it corresponds to. The surest signs go first. */
function align(ports: PortFacts[], usual: PortFacts[]): (number | undefined)[] {
  const places: (number | undefined)[] = ports.map(() => undefined);
  const signs: ((port: PortFacts) => string | null)[] = [
    typeOf,
    ({ pci, port }) => pci && `${pci} ${port}`,
    (facts) => `${facts.device} ${facts.port} ${typeOf(facts)}`,
    ({ device, port }) => `${device} ${port}`,
    () => "any",
  ];
  for (const signOf of signs) {
    for (const sign of new Set(ports.map(signOf))) {
      const own = ports.flatMap((port, at) => (places[at] === undefined && signOf(port) === sign ? at : []));
      const free = usual.flatMap((port, at) => (!places.includes(at) && signOf(port) === sign ? at : []));
      if (sign === null || own.length !== free.length) continue;
      for (const [rank, at] of own.entries()) places[at] = free[rank];
    }
  }
  return places;
}

/** Tells a node that has lost an adapter from a node that was built differently, such as a login node. */
function belongsTo<P extends PortFacts>(layout: Layout<P>, kind: Kind<P>): boolean {
  const { ports } = layout[0];
  const usual = kind.slots.map((slot) => slot.usual);
  const partners = align(ports, usual).map((at) => (at === undefined ? undefined : usual[at]));
  const most = Math.max(ports.length, usual.length);
  const matched = partners.filter(Boolean).length;
  const alike = ports.filter((port, at) => partners[at] && typeOf(partners[at]) === typeOf(port)).length;
  if (alike === most) return true;
  // A difference that many nodes share is a design.
  if (layout.length >= 4 && layout.length * 4 >= kind.nodes.length) return false;
  const stems = new Set(kind.nodes.map(stemOf));
  if (layout.every(({ node }) => stems.has(stemOf(node)))) return matched > 0 || ports.length === 0;
  const namedAlike = stems.size === 1 && kind.nodes.length > 1;
  return namedAlike ? alike >= most * 0.75 : matched >= most / 2;
}

function join<P extends PortFacts>(layout: Layout<P>, kind: Kind<P>): void {
  const { ports } = layout[0];
  const places = align(
    ports,
    kind.slots.map(({ usual }) => usual),
  );
  for (const [at, usual] of ports.entries()) {
    const slot = kind.slots[places[at] ?? -1] ?? { usual, ports: new Map<string, P>() };
    if (places[at] === undefined) kind.slots.push(slot);
    for (const member of layout) slot.ports.set(member.node, member.ports[at] as P);
  }
  kind.nodes.push(...layout.map(({ node }) => node));
  kind.slots.sort((one, other) => comparePlaces(one.usual, other.usual));
}

function findKinds<P extends PortFacts>(nodes: NodePorts<P>[]): Kind<P>[] {
  const layouts = new Map<string, Layout<P>>();
  for (const { node, ports } of nodes.toSorted((one, other) => compareNaturally(one.node, other.node))) {
    const member = { node, ports: ports.toSorted(comparePlaces) };
    const key = member.ports.map((port) => `${port.pci ?? port.device} ${port.port} ${typeOf(port)}`).join();
    if (!layouts.get(key)?.push(member)) layouts.set(key, [member]);
  }
  const weightOf = (layout: Layout<P>) => (layout[0].ports.length > 0 ? layout.length : 0);
  const commonestFirst = [...layouts.values()].sort(
    (one, other) => weightOf(other) - weightOf(one) || other[0].ports.length - one[0].ports.length,
  );
  const kinds: Kind<P>[] = [];
  for (const layout of commonestFirst) {
    const kind = kinds.find((known) => belongsTo(layout, known)) ?? { nodes: [], slots: [] };
    if (kind.nodes.length === 0) kinds.push(kind);
    join(layout, kind);
  }
  return kinds;
}

/** Faults are likelier than stray cables, so what a third of the nodes have is taken to be meant for all. */
export function isExpected(having: number, nodes: number): boolean {
  return having * 3 >= nodes;
}

export function findPositions<P extends PortFacts>(nodes: NodePorts<P>[]): Position<P>[] {
  const rails = new Map<string, number>();
  return findKinds(nodes).flatMap((kind) => {
    const counts = new Map<string, number>();
    const railOf = (usual: P): number => {
      // InfiniBand adapters of all models share one fabric. An Ethernet adapter of another model is often on another network.
      const network = usual.linkLayer === "InfiniBand" ? usual.linkLayer : typeOf(usual);
      counts.set(network, (counts.get(network) ?? 0) + 1);
      const key = `${network} ${counts.get(network)}`;
      if (!rails.has(key)) rails.set(key, rails.size);
      return rails.get(key) as number;
    };
    const names = kind.nodes.sort(compareNaturally);
    return kind.slots.map(({ usual, ports }) => {
      const active = [...ports.values()].filter(({ state }) => state === "active").length;
      return {
        usual,
        members: names.map((node) => ({ node, port: ports.get(node) ?? null })),
        rail: isExpected(active, names.length) ? railOf(usual) : null,
      };
    });
  });
}

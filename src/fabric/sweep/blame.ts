// Finds the fewest ports that explain a rail's bad paths.
import type { Pair } from "./schedule.js";

/** How many of a port's tested paths are good and bad. */
export interface Tally {
  good: number;
  bad: number;
}

/** Each blamed port, and whether it is in every explanation that is as good as the best. */
export type Blame = Map<number, boolean>;

/** Up to this many ports, every possible explanation is tried. */
const maxExactPorts = 14;

/** A broken port spoils nearly all of its paths. One that loses a few packets may get lucky on some. */
export function looksBroken({ good, bad }: Tally): boolean {
  return bad > 0 && bad >= 3 * good;
}

function neighboursIn(paths: Pair[]): Map<number, Set<number>> {
  const neighbours = new Map<number, Set<number>>();
  for (const [from, to] of paths) {
    neighbours.set(from, (neighbours.get(from) ?? new Set<number>()).add(to));
    neighbours.set(to, (neighbours.get(to) ?? new Set<number>()).add(from));
  }
  return neighbours;
}

/** Tries every set of the ports. The smallest that touches every path wins, and then the one with fewest working ports. */
function coverExactly(
  ports: number[],
  neighbours: Map<number, Set<number>>,
  works: (port: number) => boolean,
): Blame {
  const maskOf = (has: (port: number) => boolean) =>
    ports.reduce((mask, port, at) => (has(port) ? mask | (1 << at) : mask), 0);
  const needs = ports.map((port) => maskOf((other) => neighbours.get(port)?.has(other) === true));
  const costs = ports.map((port) => maxExactPorts + 1 + Number(works(port)));
  let [lowest, inAny, inAll] = [Number.POSITIVE_INFINITY, 0, 0];
  for (let set = 0; set < 1 << ports.length; set++) {
    if (needs.some((need, at) => !(set & (1 << at)) && need & ~set)) continue;
    const cost = costs.reduce((sum, each, at) => (set & (1 << at) ? sum + each : sum), 0);
    if (cost < lowest) [lowest, inAny, inAll] = [cost, set, set];
    else if (cost === lowest) [inAny, inAll] = [inAny | set, inAll & set];
  }
  return new Map(
    ports.flatMap((port, at) => (inAny & (1 << at) ? [[port, Boolean(inAll & (1 << at))]] : [])),
  );
}

/** Takes the worst port out of each large cluster of bad paths, until the clusters are small enough to solve exactly. */
function cover(paths: Pair[], tallyOf: (port: number) => Tally): Blame {
  const neighbours = neighboursIn(paths);
  const blame: Blame = new Map();
  const remove = (port: number) => {
    for (const other of neighbours.get(port) ?? []) {
      neighbours.get(other)?.delete(port);
      if (neighbours.get(other)?.size === 0) neighbours.delete(other);
    }
    neighbours.delete(port);
  };
  const degreeOf = (port: number) => neighbours.get(port)?.size ?? 0;
  const shareOf = (port: number) => degreeOf(port) / (degreeOf(port) + tallyOf(port).good);
  while (neighbours.size > 0) {
    const cluster = new Set([neighbours.keys().next().value as number]);
    for (const port of cluster) for (const other of neighbours.get(port) ?? []) cluster.add(other);
    const ports = [...cluster];
    if (ports.length <= maxExactPorts) {
      const works = (port: number) => tallyOf(port).good > 0;
      for (const [port, certain] of coverExactly(ports, neighbours, works)) blame.set(port, certain);
      ports.forEach(remove);
    } else {
      const worst = ports.reduce((a, b) =>
        (shareOf(b) - shareOf(a) || degreeOf(b) - degreeOf(a)) > 0 ? b : a,
      );
      blame.set(worst, true);
      remove(worst);
    }
  }
  return blame;
}

/**
 * A port that mostly works is never blamed for a path whose other end looks broken. Otherwise a node would be blamed
 * for having met two dead ones. If nothing on the rail works and no one port explains that, every port is named.
 */
export function blame(badPaths: Pair[], tallyOf: (port: number) => Tally): Blame {
  const broken = (port: number) => looksBroken(tallyOf(port));
  const blamed: Blame = new Map();
  for (const [from, to] of badPaths)
    if (broken(from) !== broken(to)) blamed.set(broken(from) ? from : to, true);
  const rest = badPaths.filter(([from, to]) => !blamed.has(from) && !blamed.has(to));
  const ports = [...new Set(badPaths.flat())];
  const hasHub = ports.some((port) => tallyOf(port).bad === badPaths.length);
  if (ports.length > maxExactPorts && !hasHub && ports.every((port) => tallyOf(port).good === 0))
    return new Map(ports.map((port) => [port, false]));
  return new Map([...blamed, ...cover(rest, tallyOf)]);
}

// The scenarios that need no files. Hosts have 100 Gb/s links, switches are joined at 400 Gb/s, and a link takes 1 µs.
import { Random } from "../../random.js";
import { defaultSettings, type FlowSpec, type LinkSpec, type Scenario } from "./scenario.js";

export interface Size {
  hosts?: number | undefined;
  flows?: number | undefined;
  bytes?: number | undefined;
}

const MiB = 2 ** 20;
const hostRate = 100e9;
const trunkRate = 400e9;
const leafSpineLoad = 0.5;

const count = <T>(length: number, make: (index: number) => T) =>
  Array.from({ length }, (_, index) => make(index));
const link = (one: number, other: number, rate = hostRate): LinkSpec => ({
  ends: [one, other],
  rate,
  delayNs: 1000,
  loss: 0,
});

export function flowOf(source: number, destination: number, bytes: number, startNs = 0): FlowSpec {
  return { source, destination, priority: 3, destinationPort: 100, bytes, startNs };
}

function scenarioOf(
  hosts: number,
  switches: number,
  links: LinkSpec[],
  flows: FlowSpec[],
  bufferBytes: number,
): Scenario {
  const topology = { nodes: hosts + switches, switches: new Set(count(switches, (at) => hosts + at)), links };
  return { topology, flows, settings: { ...defaultSettings("dcqcn"), bufferBytes } };
}

/** Every other host sends to the last one at once, through one switch that has 128 KiB of buffer for each port. */
function incast({ hosts = 17, bytes = 2_000_000 }: Size): Scenario {
  const flows = count(hosts - 1, (host) => flowOf(host, hosts - 1, bytes));
  return scenarioOf(
    hosts,
    1,
    count(hosts, (host) => link(host, hosts)),
    flows,
    (hosts * MiB) / 8,
  );
}

/** An incast crosses the link between two switches. The last flow shares only that link, and starts 100 µs later. */
function victim({ hosts = 19, bytes = 3_000_000 }: Size): Scenario {
  const [bystander, target, other, near, far] = [hosts - 3, hosts - 2, hosts - 1, hosts, hosts + 1];
  const links = [
    ...count(hosts, (host) => link(host, host < target ? near : far)),
    link(near, far, trunkRate),
  ];
  const flows = [
    ...count(bystander, (host) => flowOf(host, target, bytes)),
    flowOf(bystander, other, Math.ceil(bytes / 3), 100_000),
  ];
  return scenarioOf(hosts, 2, links, flows, (Math.max(16, hosts) * MiB) / 8);
}

/** Flows of 1 kB to `bytes` start at random between random hosts, and would fill half of the hosts' links. */
function leafSpine({ hosts = 64, flows = 8 * hosts, bytes = 2_000_000 }: Size, seed: number): Scenario {
  const perLeaf = Math.min(32, 2 ** Math.ceil(Math.log2(hosts) / 2));
  const [leaves, spines] = [
    Math.ceil(hosts / perLeaf),
    Math.max(2, Math.ceil((perLeaf * hostRate) / trunkRate)),
  ];
  const links = [
    ...count(hosts, (host) => link(host, hosts + Math.floor(host / perLeaf))),
    ...count(leaves * spines, (at) =>
      link(hosts + Math.floor(at / spines), hosts + leaves + (at % spines), trunkRate),
    ),
  ];
  const random = new Random(seed);
  const sizes = count(flows, () => Math.round(random.logUniform(Math.min(1000, bytes), bytes)));
  const meanBytes = sizes.reduce((sum, size) => sum + size, 0) / flows;
  const meanGapNs = (meanBytes * 8e9) / (leafSpineLoad * hostRate * hosts);
  let startNs = 0;
  const specs = sizes.map((size) => {
    const source = random.int(0, hosts - 1);
    startNs -= meanGapNs * Math.log(1 - random.fraction());
    return flowOf(source, (source + random.int(1, hosts - 1)) % hosts, size, Math.round(startNs));
  });
  return scenarioOf(hosts, leaves + spines, links, specs, Math.max(32, leaves) * MiB);
}

export const builtIn = {
  incast: { make: incast, fewestHosts: 2 },
  victim: { make: victim, fewestHosts: 4 },
  "leaf-spine": { make: leafSpine, fewestHosts: 2 },
} satisfies Record<string, { make(size: Size, seed: number): Scenario; fewestHosts: number }>;

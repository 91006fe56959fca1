import { readFile } from "node:fs/promises";
import { type CounterKind, counterKinds, wordCounters } from "./counter-names.js";
import { ethtoolCounters } from "./ethtool.js";
import { type Port, readPorts } from "./ports.js";
import { entries, localMachine, type Machine } from "./sysfs.js";

export interface Counter extends Omit<CounterKind, "sources"> {
  /** Null where the adapter has no such counter. */
  value: number | null;
}

export interface PortSample {
  device: string;
  port: number;
  netdev: string | null;
  state: string;
  counters: Counter[];
  /** The driver's own names and values, which rates need because each wraps by itself. */
  raw: Map<string, bigint>;
}

export interface SampleOptions {
  machine?: Machine;
  /** Which ports. Default: all. */
  filter?: (port: Port) => boolean;
  /** Also read the counters that have no plain name. */
  allDriverCounters?: boolean;
}

const knownSources = counterKinds.flatMap(({ sources }) => sources.flat());
const matches = (source: string | RegExp, name: string) =>
  typeof source === "string" ? source === name : source.test(name);

/** One at a time and off the main thread: on real adapters each read is a command to the firmware. */
async function readRaw(port: Port, allDriverCounters: boolean): Promise<Map<string, bigint>> {
  const [netdev] = port.netdevs;
  const ethernet = netdev && port.kind !== "InfiniBand" ? await ethtoolCounters(netdev) : [];
  const raw = new Map(
    ethernet.filter(([name]) => knownSources.some((source) => source instanceof RegExp && source.test(name))),
  );
  for (const folder of [`${port.folder}/counters`, `${port.folder}/hw_counters`]) {
    for (const name of entries(folder)) {
      // `lifespan` is a setting: how long the kernel caches the rest.
      if (name === "lifespan" || !(allDriverCounters || knownSources.includes(name))) continue;
      const text = await readFile(`${folder}/${name}`, "utf8").catch(() => "");
      if (/^\d+\s*$/.test(text)) raw.set(name, BigInt(text));
    }
  }
  return raw;
}

function named(raw: Map<string, bigint>): Counter[] {
  return counterKinds.map(({ sources, ...kind }) => {
    const parts = sources
      .map((list) => [...raw].filter(([name]) => list.some((source) => matches(source, name))))
      .find((found) => found.length > 0);
    const sum = parts?.reduce(
      (sum, [name, value]) => sum + value * (wordCounters.includes(name) ? 4n : 1n),
      0n,
    );
    return { ...kind, value: sum === undefined ? null : Number(sum) };
  });
}

export function sampleCounters({
  machine = localMachine,
  filter,
  allDriverCounters,
}: SampleOptions = {}): Promise<PortSample[]> {
  const ports = readPorts(machine).filter(filter ?? (() => true));
  return Promise.all(
    ports.map(async (source) => {
      const { device, port, state, netdevs } = source;
      const raw = await readRaw(source, allDriverCounters === true);
      return { device, port, netdev: netdevs[0] ?? null, state, counters: named(raw), raw };
    }),
  );
}

/** A fall from the top half of 32 bits is a wrap. After any other, the counter was reset. */
function rise(before: bigint, after: bigint): bigint {
  if (after >= before) return after - before;
  return before >> 31n === 1n ? after + 2n ** 32n - before : after;
}

/** How far each counter of a port rose between two samples. */
export function counterDeltas(before: PortSample, after: PortSample): PortSample {
  const raw = new Map<string, bigint>();
  for (const [name, value] of after.raw) {
    const earlier = before.raw.get(name);
    if (earlier !== undefined) raw.set(name, rise(earlier, value));
  }
  return { ...after, raw, counters: named(raw) };
}

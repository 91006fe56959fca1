import { execFile } from "node:child_process";
import { readFile } from "node:fs/promises";
import { type CounterKind, counterKinds, wordCounters } from "./counter-names.js";
import { type Port, readPorts } from "./ports.js";
import { listFolder, localMachine, type Machine } from "./sysfs.js";

export interface Counter extends Omit<CounterKind, "sources"> {
  /** The value is null if the adapter has no such counter. */
  value: number | null;
}

export interface PortSample {
  device: string;
  port: number;
  netdev: string | null;
  state: string;
  counters: Counter[];
  /** The driver's own counters. Deltas are computed from these, because each one wraps separately. */
  raw: Map<string, bigint>;
}

export interface SampleOptions {
  machine?: Machine;
  /** Chooses the ports to read. By default all are read. */
  filter?: (port: Port) => boolean;
  /** Also reads the driver's counters that have no common name. */
  allDriverCounters?: boolean;
}

const knownSources = counterKinds.flatMap(({ sources }) => sources.flat());
const matches = (source: string | RegExp, name: string) =>
  typeof source === "string" ? source === name : source.test(name);

const ETHTOOL_TIMEOUT_MS = 2000;

/**
 * Reads the Ethernet port's counters, such as PFC pauses, which only ethtool has. Empty if ethtool is
 * missing.
 */
export function ethtoolCounters(netdev: string): Promise<[string, bigint][]> {
  const env = { PATH: `${process.env.PATH ?? "/usr/bin"}:/usr/sbin:/sbin` };
  return new Promise<[string, bigint][]>((resolve) => {
    execFile("ethtool", ["-S", netdev], { env, timeout: ETHTOOL_TIMEOUT_MS, maxBuffer: 2 ** 23 }, (_, text) =>
      resolve(
        [...text.matchAll(/^\s*(\S+): (\d+)$/gm)].map(([, name = "", value = ""]) => [name, BigInt(value)]),
      ),
    );
  }).catch(() => []);
}

/**
 * Reads the counters one at a time and off the main thread, because on a real adapter each read is a firmware
 * command.
 */
async function readDriverCounters(port: Port, allDriverCounters: boolean): Promise<Map<string, bigint>> {
  const [netdev] = port.netdevs;
  const ethernet = netdev && port.kind !== "InfiniBand" ? await ethtoolCounters(netdev) : [];
  const raw = new Map(
    ethernet.filter(([name]) => knownSources.some((source) => source instanceof RegExp && source.test(name))),
  );
  for (const folder of [`${port.folder}/counters`, `${port.folder}/hw_counters`]) {
    for (const name of listFolder(folder)) {
      // `lifespan` is not a counter. It sets how long the kernel caches the others.
      if (name === "lifespan" || !(allDriverCounters || knownSources.includes(name))) continue;
      const text = await readFile(`${folder}/${name}`, "utf8").catch(() => "");
      if (/^\d+\s*$/.test(text)) raw.set(name, BigInt(text));
    }
  }
  return raw;
}

function toNamedCounters(raw: Map<string, bigint>): Counter[] {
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
      const raw = await readDriverCounters(source, allDriverCounters === true);
      return { device, port, netdev: netdevs[0] ?? null, state, counters: toNamedCounters(raw), raw };
    }),
  );
}

/** A decrease from the top half of the 32-bit range is taken as a wrap, and any other as a reset. */
function delta(before: bigint, after: bigint): bigint {
  if (after >= before) return after - before;
  return before >> 31n === 1n ? after + 2n ** 32n - before : after;
}

/** Returns how much each of a port's counters increased between two samples. */
export function counterDeltas(before: PortSample, after: PortSample): PortSample {
  const raw = new Map<string, bigint>();
  for (const [name, value] of after.raw) {
    const earlier = before.raw.get(name);
    if (earlier !== undefined) raw.set(name, delta(earlier, value));
  }
  return { ...after, raw, counters: toNamedCounters(raw) };
}

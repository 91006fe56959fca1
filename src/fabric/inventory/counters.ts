import { type CounterKind, counterKinds, wordCounters } from "./counter-names.js";
import { ethtoolCounters } from "./ethtool.js";
import { type Port, readPorts } from "./ports.js";
import { listFolder, localMachine, type Machine, readAttribute } from "./sysfs.js";

export interface Counter extends Omit<CounterKind, "sources"> {
  /** The value is null if the adapter has no such counter, or fails to give it. */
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

/** Returns each counter that the port lists. Its value is null if the driver fails to give it. */
async function readDriverCounters(
  port: Port,
  allDriverCounters: boolean,
): Promise<Map<string, bigint | null>> {
  const readFolder = async (folder: string) => {
    const names = (await listFolder(`${port.folder}/${folder}`)).filter(
      // `lifespan` is not a counter. It sets how long the kernel caches the others.
      (name) => name !== "lifespan" && (allDriverCounters || knownSources.includes(name)),
    );
    return Promise.all(
      names.map(async (name) => {
        const text = await readAttribute(`${port.folder}/${folder}/${name}`, /^\d+$/);
        return [name, text === null ? null : BigInt(text)] as const;
      }),
    );
  };
  const [netdev] = port.netdevs;
  const [ethernet, ...folders] = await Promise.all([
    netdev && port.kind !== "InfiniBand" ? ethtoolCounters(netdev) : [],
    ...["counters", "counters_ext", "hw_counters"].map(readFolder),
  ]);
  return new Map([
    ...ethernet.filter(([name]) =>
      knownSources.some((source) => source instanceof RegExp && source.test(name)),
    ),
    ...folders.flat(),
  ]);
}

/** A sum with a part missing is unknown. Giving the rest would look like a reset, and later like a burst. */
function sumOf(parts: [name: string, value: bigint | null][]): number | null {
  let sum = 0n;
  for (const [name, value] of parts) {
    if (value === null) return null;
    sum += value * (wordCounters.includes(name) ? 4n : 1n);
  }
  return Number(sum);
}

function toNamedCounters(listed: ReadonlyMap<string, bigint | null>): Counter[] {
  return counterKinds.map(({ sources, ...kind }) => {
    const parts = sources
      .map((list) => [...listed].filter(([name]) => list.some((source) => matches(source, name))))
      .find((found) => found.some(([, value]) => value !== null));
    return { ...kind, value: parts ? sumOf(parts) : null };
  });
}

export async function sampleCounters({
  machine = localMachine,
  filter,
  allDriverCounters,
}: SampleOptions = {}): Promise<PortSample[]> {
  const ports = (await readPorts(machine)).filter(filter ?? (() => true));
  return Promise.all(
    ports.map(async (source) => {
      const { device, port, state, netdevs } = source;
      const listed = await readDriverCounters(source, allDriverCounters === true);
      const raw = new Map([...listed].filter((entry): entry is [string, bigint] => entry[1] !== null));
      return { device, port, netdev: netdevs[0] ?? null, state, counters: toNamedCounters(listed), raw };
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

// Whether traffic between two local ports went over the cable. The kernel or the adapter may short-cut it.
import { existsSync } from "node:fs";
import { sampleCounters } from "./counters.js";
import { ethtoolCounters } from "./ethtool.js";
import { type Port, portName } from "./ports.js";
import { entries, localMachine, type Machine, netAttribute } from "./sysfs.js";

export interface WireBytes {
  sent: number;
  received: number;
}

export interface LeftHostResult {
  /** Null if the counters cannot tell. */
  leftHost: boolean | null;
  text: string;
}

/** The physical port's own counts, as mlx5 and ice name them. */
const physicalNames = [
  ["tx_bytes_phy", "rx_bytes_phy"],
  ["tx_bytes.nic", "rx_bytes.nic"],
] as const;

/** Bytes that passed the connector. An Ethernet adapter's RDMA counters will not do: they may include loopback. */
export async function readWireBytes(port: Port, machine: Machine = localMachine): Promise<WireBytes | null> {
  const pair = (sent: unknown, received: unknown) =>
    sent == null || received == null ? null : { sent: Number(sent), received: Number(received) };
  if (port.kind === "InfiniBand") {
    const [sample] = await sampleCounters({ machine, filter: ({ folder }) => folder === port.folder });
    const value = (wanted: string) => sample?.counters.find(({ name }) => name === wanted)?.value;
    return pair(value("sentBytes"), value("receivedBytes"));
  }
  const [netdev = ""] = port.netdevs;
  // A software device sends through the kernel's own network stack.
  const folder = `${machine.sysfs}/class/infiniband/${port.device}`;
  if (existsSync(`${folder}/parent`) || /^(rxe|siw)/.test(port.device))
    return pair(
      netAttribute(machine, netdev, "statistics/tx_bytes"),
      netAttribute(machine, netdev, "statistics/rx_bytes"),
    );
  const counters = new Map(await ethtoolCounters(netdev));
  return (
    physicalNames.map(([sent, received]) => pair(counters.get(sent), counters.get(received))).find(Boolean) ??
    null
  );
}

/** Such as a veth: neither hardware, nor a bond or VLAN on top of any. */
function isVirtual({ netdevs: [netdev] }: Port, machine: Machine): boolean {
  return !entries(`${machine.sysfs}/class/net/${netdev}`).some(
    (name) => name === "device" || name.startsWith("lower_"),
  );
}

export interface WireReadings {
  port: Port;
  before: WireBytes | null;
  after: WireBytes | null;
}

/** `bytes` went each way between the two readings. */
export function checkLeftHost(
  ends: [WireReadings, WireReadings],
  bytes: number,
  machine: Machine = localMachine,
): LeftHostResult {
  const [first, second] = ends.map(({ port }) => portName(port));
  const stayed = (why: string) => ({ leftHost: false, text: `The traffic never left this host: ${why}.` });
  if (first === second) return stayed(`both addresses are on ${first}`);
  const virtual = ends.find(({ port }) => isVirtual(port, machine));
  if (virtual) return stayed(`${virtual.port.netdevs[0]} is a virtual interface`);
  const carried = ends.map(({ before, after }) =>
    before && after ? Math.min(after.sent - before.sent, after.received - before.received) >= bytes : null,
  );
  if (carried.includes(false))
    return stayed(
      "the ports did not carry it, so it was looped back inside. docs/fabric.md has the routing rules that prevent that",
    );
  if (carried.includes(null))
    return {
      leftHost: null,
      text: "These adapters' counters do not tell whether the traffic left this host. Is ethtool installed?",
    };
  return {
    leftHost: true,
    text: `The traffic left this host: ${first} and ${second} each sent and received all of it.`,
  };
}

// Finds out whether traffic between two local ports used the cable. The kernel or the adapter may loop it
// back.
import { sampleCounters } from "./counters.js";
import { ethtoolCounters } from "./ethtool.js";
import { type Port, portName } from "./ports.js";
import { listFolder, localMachine, type Machine, readNetAttribute } from "./sysfs.js";

export interface WireBytes {
  sent: number;
  received: number;
}

export interface LeftHostResult {
  /** This is null if the counters cannot tell. */
  leftHost: boolean | null;
  text: string;
}

/** The physical port's byte counters, as mlx5, ice and i40e name them. */
const physicalNames = [
  ["tx_bytes_phy", "rx_bytes_phy"],
  ["tx_bytes.nic", "rx_bytes.nic"],
  ["port.tx_bytes", "port.rx_bytes"],
] as const;

/**
 * Reads how many bytes have passed the port's connector. It avoids an Ethernet adapter's RDMA counters,
 * because they may include loopback traffic.
 */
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
  if ((await listFolder(folder)).includes("parent") || /^(rxe|siw)/.test(port.device))
    return pair(
      await readNetAttribute(machine, netdev, "statistics/tx_bytes"),
      await readNetAttribute(machine, netdev, "statistics/rx_bytes"),
    );
  const counters = new Map(await ethtoolCounters(netdev));
  return (
    physicalNames.map(([sent, received]) => pair(counters.get(sent), counters.get(received))).find(Boolean) ??
    null
  );
}

/**
 * True for an interface such as a veth, which is neither hardware nor a bond or VLAN on another interface.
 */
async function isVirtual({ netdevs: [netdev] }: Port, machine: Machine): Promise<boolean> {
  return !(await listFolder(`${machine.sysfs}/class/net/${netdev}`)).some(
    (name) => name === "device" || name.startsWith("lower_"),
  );
}

export interface WireReadings {
  port: Port;
  before: WireBytes | null;
  after: WireBytes | null;
}

/** Decides whether the `bytes` that were sent each way between the two readings left this host. */
export async function checkLeftHost(
  ends: [WireReadings, WireReadings],
  bytes: number,
  machine: Machine = localMachine,
): Promise<LeftHostResult> {
  const [first, second] = ends.map(({ port }) => portName(port));
  const stayedLocal = (reason: string) => ({
    leftHost: false,
    text: `The traffic never left this host: ${reason}.`,
  });
  if (first === second) return stayedLocal(`both addresses are on ${first}`);
  for (const { port } of ends)
    if (await isVirtual(port, machine)) return stayedLocal(`${port.netdevs[0]} is a virtual interface`);
  const carried = ends.map(({ before, after }) =>
    before && after ? Math.min(after.sent - before.sent, after.received - before.received) >= bytes : null,
  );
  if (carried.includes(false))
    return stayedLocal(
      "the ports did not count it, so it was looped back internally. docs/fabric.md has the routing rules that prevent that",
    );
  if (carried.includes(null))
    return {
      leftHost: null,
      text: "These adapters' counters do not show whether the traffic left this host. Check that ethtool is installed.",
    };
  return {
    leftHost: true,
    text: `The traffic left this host: ${first} and ${second} each sent and received all of it.`,
  };
}

import { isIPv4 } from "node:net";
import { withUppers } from "./netdevs.js";
import type { Port } from "./ports.js";
import { recentPorts } from "./recent-ports.js";
import { type InterfaceAddress, listFolder, localMachine, type Machine } from "./sysfs.js";

export interface RdmaInterface {
  device: string;
  port: number;
  netdev: string;
  iwarp: boolean;
  active: boolean;
  /** IPv4 addresses come first, and link-local ones are left out. */
  addresses: string[];
}

export interface PortAddress extends InterfaceAddress {
  netdev: string;
}

type InterfaceTable = ReturnType<Machine["interfaces"]>;

/** Leaves out fe80:: addresses, which mean nothing without a zone. `eth0:1` is a label on eth0. */
function addressesOn(table: InterfaceTable, netdevs: string[]): PortAddress[] {
  return netdevs
    .flatMap((netdev) =>
      Object.entries(table)
        .filter(([label]) => label.split(":")[0] === netdev)
        .flatMap(([, addresses = []]) => addresses.map(({ address, cidr }) => ({ netdev, address, cidr }))),
    )
    .filter(({ address }) => !/^fe[89ab]/i.test(address))
    .sort((a, b) => Number(isIPv4(b.address)) - Number(isIPv4(a.address)));
}

const isSelfAssigned = (address: string) => address.startsWith("169.254.");

/**
 * Lists every address that rdma_cm can use on the port. That includes 169.254 addresses, because two machines
 * on one cable often have no others.
 */
export function addressesOfPort(port: Port, machine: Machine = localMachine): PortAddress[] {
  return addressesOn(machine.interfaces(), port.netdevs);
}

/** The folders of the ports that were not active when they last gave their state. */
const inactive = new Set<string>();

/** A port that stops giving its state is taken to be as it was, so that nothing is closed or opened on a guess. */
function isActive({ folder, state }: Port): boolean {
  if (state === "active") inactive.delete(folder);
  else if (state !== "unknown") inactive.add(folder);
  return !inactive.has(folder);
}

/**
 * Lists the interfaces of the RDMA ports. A bond that several ports carry is listed once, under an active one if
 * there is one. It is cheap enough to call every few seconds.
 */
export async function rdmaInterfaces(machine: Machine = localMachine): Promise<RdmaInterface[]> {
  const ports = await recentPorts(machine);
  const table = ports.length > 0 ? machine.interfaces() : {};
  const all = ports.flatMap((source) =>
    source.netdevs.map((netdev) => ({
      device: source.device,
      port: source.port,
      netdev,
      iwarp: source.kind === "iWARP",
      active: isActive(source),
      addresses: addressesOn(table, [netdev])
        .map(({ address }) => address)
        .filter((address) => !isSelfAssigned(address)),
    })),
  );
  return all.filter((one) => {
    const carriers = all.filter(({ netdev, iwarp }) => netdev === one.netdev && iwarp === one.iwarp);
    return one === (carriers.find(({ active }) => active) ?? carriers[0]);
  });
}

/** The addresses of an interface (`ib0`) or an RDMA device (`mlx5_0`), or null if the name is neither. */
export async function localAddressesOf(
  name: string,
  machine: Machine = localMachine,
): Promise<string[] | null> {
  const table = machine.interfaces();
  let netdevs = [name];
  if (!Object.hasOwn(table, name) && !(await listFolder(`${machine.sysfs}/class/net`)).includes(name)) {
    const ports = (await recentPorts(machine)).filter(({ device }) => device === name);
    if (ports.length === 0) return null;
    // A standby port keeps its bond's addresses, so that a listener on the device survives a failover.
    const bonds = await withUppers(
      machine,
      ports.flatMap(({ standbyFor }) => standbyFor ?? []),
    );
    netdevs = [...new Set([...ports.flatMap((port) => port.netdevs), ...bonds])];
  }
  const all = addressesOn(table, netdevs).map(({ address }) => address);
  return all.every(isSelfAssigned) ? all : all.filter((address) => !isSelfAssigned(address));
}

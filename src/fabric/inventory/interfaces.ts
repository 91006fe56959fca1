import { isIPv4 } from "node:net";
import { type Port, readPorts } from "./ports.js";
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

/** Lists each interface of each RDMA port. It is cheap enough to call every few seconds. */
export function rdmaInterfaces(machine: Machine = localMachine): RdmaInterface[] {
  const ports = readPorts(machine);
  const table = ports.length > 0 ? machine.interfaces() : {};
  return ports.flatMap(({ device, port, kind, state, netdevs }) =>
    netdevs.map((netdev) => ({
      device,
      port,
      netdev,
      iwarp: kind === "iWARP",
      active: state === "active",
      addresses: addressesOn(table, [netdev])
        .map(({ address }) => address)
        .filter((address) => !isSelfAssigned(address)),
    })),
  );
}

/** The addresses of an interface (`ib0`) or an RDMA device (`mlx5_0`), or null if the name is neither. */
export function localAddressesOf(name: string, machine: Machine = localMachine): string[] | null {
  const table = machine.interfaces();
  let netdevs = [name];
  if (!Object.hasOwn(table, name) && !listFolder(`${machine.sysfs}/class/net`).includes(name)) {
    const ports = readPorts(machine).filter(({ device }) => device === name);
    if (ports.length === 0) return null;
    netdevs = [...new Set(ports.flatMap((port) => port.netdevs))];
  }
  const all = addressesOn(table, netdevs).map(({ address }) => address);
  return all.every(isSelfAssigned) ? all : all.filter((address) => !isSelfAssigned(address));
}

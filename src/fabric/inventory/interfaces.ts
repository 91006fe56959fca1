import { isIPv4 } from "node:net";
import { type Port, readPorts } from "./ports.js";
import { entries, type InterfaceAddress, localMachine, type Machine } from "./sysfs.js";

export interface RdmaInterface {
  device: string;
  port: number;
  netdev: string;
  iwarp: boolean;
  active: boolean;
  /** IPv4 first, and none that is link-local. */
  addresses: string[];
}

export interface PortAddress extends InterfaceAddress {
  netdev: string;
}

type Table = ReturnType<Machine["interfaces"]>;

/** Leaves out fe80:: addresses, which mean nothing without a zone. `eth0:1` is a label on eth0. */
function addressesOn(table: Table, netdevs: string[]): PortAddress[] {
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

/** Every address that rdma_cm can use on the port. Two machines on one cable often have only 169.254 ones. */
export function addressesOfPort(port: Port, machine: Machine = localMachine): PortAddress[] {
  return addressesOn(machine.interfaces(), port.netdevs);
}

/** One entry for each interface of each RDMA port. Cheap enough to call every few seconds. */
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

/** The addresses of an interface (`ib0`) or an RDMA device (`mlx5_0`); null if the name is neither. */
export function localAddressesOf(name: string, machine: Machine = localMachine): string[] | null {
  const table = machine.interfaces();
  let netdevs = [name];
  if (!Object.hasOwn(table, name) && !entries(`${machine.sysfs}/class/net`).includes(name)) {
    const ports = readPorts(machine).filter(({ device }) => device === name);
    if (ports.length === 0) return null;
    netdevs = [...new Set(ports.flatMap((port) => port.netdevs))];
  }
  const all = addressesOn(table, netdevs).map(({ address }) => address);
  return all.every(isSelfAssigned) ? all : all.filter((address) => !isSelfAssigned(address));
}

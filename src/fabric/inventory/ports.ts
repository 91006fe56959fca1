// The RDMA ports of a machine, from sysfs alone: this works where the libraries or /dev/infiniband do not.
import { gidFromHex } from "./gid.js";
import { attribute, entries, localMachine, type Machine, netAttribute } from "./sysfs.js";

export interface Gid {
  index: number;
  gid: string;
  /** As the kernel spells it: `RoCE v2` or `IB/RoCE v1`. */
  type: string | null;
  netdev: string | null;
}

export interface Port {
  device: string;
  port: number;
  folder: string;
  kind: "InfiniBand" | "RoCE" | "iWARP" | "other";
  /** `active`, `down`, `init` or `armed`. */
  state: string;
  /** `LinkUp`, `Polling`, `Disabled` and so on. */
  physicalState: string | null;
  gids: Gid[];
  /** The port's own interface first, then the VLANs, bonds and partitions on it. */
  netdevs: string[];
}

/** The kernel fills a table of up to 1,024 GIDs from the front, so a run of empty slots is its likely end. */
const QUICK_EMPTY_RUN = 16;

/** Drops the number from `4: ACTIVE`. */
const named = (path: string) => attribute(path)?.replace(/^\d+: */, "") ?? null;
const hexOf = (text: string | null) => text?.replaceAll(":", "") ?? "";

function readGids(folder: string, emptyRun: number): Gid[] {
  const gids: Gid[] = [];
  for (let index = 0; index - (gids.at(-1)?.index ?? -1) <= emptyRun; index++) {
    const hex = hexOf(attribute(`${folder}/gids/${index}`));
    // An unused InfiniBand slot may still show the subnet prefix.
    if (!/^[0-9a-f]{32}$/.test(hex) || /^(0000|fe80)0{28}$/.test(hex)) continue;
    gids.push({
      index,
      gid: gidFromHex(hex),
      type: attribute(`${folder}/gid_attrs/types/${index}`),
      netdev: attribute(`${folder}/gid_attrs/ndevs/${index}`) || null,
    });
  }
  return gids;
}

function kindOf(deviceFolder: string, folder: string): Port["kind"] {
  if (named(`${deviceFolder}/node_type`) === "RNIC") return "iWARP";
  const layer = attribute(`${folder}/link_layer`);
  return layer === "InfiniBand" ? layer : layer === "Ethernet" ? "RoCE" : "other";
}

function netdevsOf(machine: Machine, { device, port, folder, kind, gids }: Omit<Port, "netdevs">): string[] {
  const net = `${machine.sysfs}/class/net`;
  const firstGid = hexOf(attribute(`${folder}/gids/0`));
  const withHardwareAddress = (matches: (hex: string) => boolean) =>
    entries(net).filter((name) => matches(hexOf(netAttribute(machine, name, "address"))));
  // An IPoIB hardware address has 20 bytes, and ends with the port's GUID.
  if (kind === "InfiniBand")
    return withHardwareAddress((hex) => hex.length === 40 && hex.slice(24) === firstGid.slice(16));
  if (kind === "other") return [];

  const own = entries(`${machine.sysfs}/class/infiniband/${device}/device/net`).filter(
    (name) => Number(netAttribute(machine, name, "dev_port")) === port - 1,
  );
  // A switch-mode adapter lists its representors too, so only a single entry is the port's own.
  const found = new Set([...(own.length === 1 ? own : []), ...gids.flatMap(({ netdev }) => netdev ?? [])]);
  // Older kernels name no interface for an iWARP GID, which starts with the MAC address.
  if (found.size === 0 && kind === "iWARP")
    for (const name of withHardwareAddress((hex) => hex.length === 12 && firstGid.startsWith(hex)))
      found.add(name);
  for (const name of found)
    for (const link of entries(`${net}/${name}`)) if (link.startsWith("upper_")) found.add(link.slice(6));
  return [...found];
}

/** `whole` reads every slot of each GID table, which is too slow to repeat. */
export function readPorts(machine: Machine = localMachine, gidTable: "quick" | "whole" = "quick"): Port[] {
  const devices = `${machine.sysfs}/class/infiniband`;
  return entries(devices).flatMap((device) =>
    entries(`${devices}/${device}/ports`).map((number) => {
      const folder = `${devices}/${device}/ports/${number}`;
      const port = {
        device,
        port: Number(number),
        folder,
        kind: kindOf(`${devices}/${device}`, folder),
        state: named(`${folder}/state`)?.toLowerCase().replace("active_defer", "active") ?? "down",
        physicalState: named(`${folder}/phys_state`),
        gids: readGids(folder, gidTable === "quick" ? QUICK_EMPTY_RUN : entries(`${folder}/gids`).length),
      };
      return { ...port, netdevs: netdevsOf(machine, port) };
    }),
  );
}

export function portName({ device, port }: Pick<Port, "device" | "port">): string {
  return `${device} port ${port}`;
}

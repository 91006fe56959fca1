// Reads a machine's RDMA ports from sysfs alone, so it works even without the libraries or /dev/infiniband.
import { type Gid, hexDigits, readGids } from "./gid.js";
import { listFolder, localMachine, type Machine, readAttribute, readNetAttribute } from "./sysfs.js";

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

/**
 * The kernel fills a table of up to 1,024 GIDs from the front, so this many empty slots probably mark its
 * end.
 */
const QUICK_EMPTY_RUN = 16;

/** Reads an attribute such as `4: ACTIVE`, and drops the number. */
const readEnumAttribute = (path: string) => readAttribute(path)?.replace(/^\d+: */, "") ?? null;

function kindOf(deviceFolder: string, folder: string): Port["kind"] {
  if (readEnumAttribute(`${deviceFolder}/node_type`) === "RNIC") return "iWARP";
  const layer = readAttribute(`${folder}/link_layer`);
  return layer === "InfiniBand" ? layer : layer === "Ethernet" ? "RoCE" : "other";
}

function netdevsOf(machine: Machine, { device, port, folder, kind, gids }: Omit<Port, "netdevs">): string[] {
  const net = `${machine.sysfs}/class/net`;
  const firstGid = hexDigits(readAttribute(`${folder}/gids/0`));
  const withHardwareAddress = (matches: (hex: string) => boolean) =>
    listFolder(net).filter((name) => matches(hexDigits(readNetAttribute(machine, name, "address"))));
  // An IPoIB hardware address has 20 bytes, and ends with the port's GUID.
  if (kind === "InfiniBand")
    return withHardwareAddress((hex) => hex.length === 40 && hex.slice(24) === firstGid.slice(16));
  if (kind === "other") return [];

  const own = listFolder(`${machine.sysfs}/class/infiniband/${device}/device/net`).filter(
    (name) => Number(readNetAttribute(machine, name, "dev_port")) === port - 1,
  );
  // A switch-mode adapter lists its representors too, so only a single entry is the port's own.
  const found = new Set([...(own.length === 1 ? own : []), ...gids.flatMap(({ netdev }) => netdev ?? [])]);
  // Older kernels name no interface for an iWARP GID, which starts with the MAC address.
  if (found.size === 0 && kind === "iWARP")
    for (const name of withHardwareAddress((hex) => hex.length === 12 && firstGid.startsWith(hex)))
      found.add(name);
  for (const name of found)
    for (const link of listFolder(`${net}/${name}`)) if (link.startsWith("upper_")) found.add(link.slice(6));
  return [...found];
}

/** `whole` reads every slot of each GID table, which is too slow to repeat. */
export function readPorts(machine: Machine = localMachine, gidTable: "quick" | "whole" = "quick"): Port[] {
  const devices = `${machine.sysfs}/class/infiniband`;
  return listFolder(devices).flatMap((device) =>
    listFolder(`${devices}/${device}/ports`).map((number) => {
      const folder = `${devices}/${device}/ports/${number}`;
      const port = {
        device,
        port: Number(number),
        folder,
        kind: kindOf(`${devices}/${device}`, folder),
        state:
          readEnumAttribute(`${folder}/state`)?.toLowerCase().replace("active_defer", "active") ?? "down",
        physicalState: readEnumAttribute(`${folder}/phys_state`),
        gids: readGids(folder, gidTable === "quick" ? QUICK_EMPTY_RUN : listFolder(`${folder}/gids`).length),
      };
      return { ...port, netdevs: netdevsOf(machine, port) };
    }),
  );
}

export function portName({ device, port }: Pick<Port, "device" | "port">): string {
  return `${device} port ${port}`;
}

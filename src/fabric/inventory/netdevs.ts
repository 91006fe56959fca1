// Finds the network interfaces of an RDMA port, and follows them up to their VLANs and bonds.
import { hexDigits } from "./gid.js";
import type { PortHardware } from "./ports.js";
import { listFolder, type Machine, readAttribute, readNetAttribute } from "./sysfs.js";

const IFF_UP = 1;

export interface PortNetdevs {
  /** The port's own interface first, then the VLANs, bonds and partitions on it. */
  netdevs: string[];
  /** Those of `netdevs` that are set down. */
  disabled: string[];
  /** Those of `netdevs` that belong to a bond or a bridge, and so take no address of their own. */
  members: string[];
  /** The bond that holds this port in reserve. Its addresses are on another port, so it is not in `netdevs`. */
  standbyFor: string | null;
}

/** Lists every interface with the hex digits of its hardware address. */
export async function readHardwareAddresses(machine: Machine): Promise<[name: string, hex: string][]> {
  const names = await listFolder(`${machine.sysfs}/class/net`);
  return Promise.all(
    names.map(async (name) => [name, hexDigits(await readNetAttribute(machine, name, "address"))]),
  );
}

type HardwareAddresses = () => ReturnType<typeof readHardwareAddresses>;

async function filterAsync(names: string[], keep: (name: string) => Promise<boolean>): Promise<string[]> {
  const kept = await Promise.all(names.map(keep));
  return names.filter((_, index) => kept[index]);
}

const entriesOf = (machine: Machine, netdev: string) => listFolder(`${machine.sysfs}/class/net/${netdev}`);
const isBond = async (machine: Machine, netdev: string) =>
  (await entriesOf(machine, netdev)).includes("bonding");

const uppersIn = (entries: string[]) =>
  entries.flatMap((entry) => (entry.startsWith("upper_") ? entry.slice(6) : []));

/** Adds the VLANs and other interfaces that are built on `netdevs`. */
export async function withUppers(machine: Machine, netdevs: string[]): Promise<string[]> {
  const found = new Set(netdevs);
  for (const name of found) for (const upper of uppersIn(await entriesOf(machine, name))) found.add(upper);
  return [...found];
}

async function isStandby(machine: Machine, member: string, bond: string): Promise<boolean> {
  if ((await readNetAttribute(machine, member, "bonding_slave/state")) === "backup") return true;
  // These modes call every member active, but the kernel gives the bond's GIDs to only one of them.
  if (!/^balance-[at]lb/.test((await readNetAttribute(machine, bond, "bonding/mode")) ?? "")) return false;
  return ((await readNetAttribute(machine, bond, "bonding/active_slave")) ?? member) !== member;
}

/** The interfaces that the kernel ties to the port itself. */
async function directNetdevs(
  machine: Machine,
  { device, port, folder, kind, gids }: PortHardware,
  hardwareAddresses: HardwareAddresses,
): Promise<string[]> {
  const withAddress = async (matches: (hex: string, firstGid: string) => boolean) => {
    const firstGid = hexDigits(await readAttribute(`${folder}/gids/0`));
    const names = (await hardwareAddresses()).flatMap(([name, hex]) => (matches(hex, firstGid) ? name : []));
    // A bond borrows a member's address. It is found through its active member instead.
    return filterAsync(names, async (name) => !(await isBond(machine, name)));
  };
  // An IPoIB hardware address has 20 bytes, and ends with the port's GUID.
  if (kind === "InfiniBand")
    return withAddress((hex, gid) => hex.length === 40 && hex.slice(24) === gid.slice(16));
  if (kind === "other") return [];

  const own = await filterAsync(
    await listFolder(`${machine.sysfs}/class/infiniband/${device}/device/net`),
    async (name) => Number(await readNetAttribute(machine, name, "dev_port")) === port - 1,
  );
  // A switch-mode adapter lists its representors too, so only a single entry is the port's own.
  const found = [...(own.length === 1 ? own : []), ...gids.flatMap(({ netdev }) => netdev ?? [])];
  // Older kernels name no interface for an iWARP GID, which starts with the MAC address.
  if (found.length === 0 && kind === "iWARP")
    return withAddress((hex, gid) => hex.length === 12 && gid.startsWith(hex));
  return found;
}

export async function readNetdevs(
  machine: Machine,
  port: PortHardware,
  hardwareAddresses: HardwareAddresses,
): Promise<PortNetdevs> {
  const found = new Set(await directNetdevs(machine, port, hardwareAddresses));
  const members: string[] = [];
  const reservedBy: string[] = [];
  for (const name of found) {
    const entries = await entriesOf(machine, name);
    const uppers = uppersIn(entries);
    const bonded = entries.includes("bonding_slave");
    if (bonded || entries.includes("master")) members.push(name);
    const [bond] = bonded ? await filterAsync(uppers, (upper) => isBond(machine, upper)) : [];
    const standby = bond !== undefined && (await isStandby(machine, name, bond));
    if (standby) reservedBy.push(bond);
    for (const upper of uppers) if (!standby || upper !== bond) found.add(upper);
  }
  const netdevs = [...found];
  const isDisabled = async (name: string) =>
    (Number((await readNetAttribute(machine, name, "flags")) ?? IFF_UP) & IFF_UP) === 0;
  return {
    netdevs,
    disabled: await filterAsync(netdevs, isDisabled),
    members,
    // An adapter that bonds its ports itself, such as mlx5_bond_0, has the bond's GIDs whichever member is active.
    standbyFor: reservedBy.find((bond) => !found.has(bond)) ?? null,
  };
}

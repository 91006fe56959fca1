// Describes this machine's ports in the terms that other nodes compare.
import { realpath } from "node:fs/promises";
import { basename } from "node:path";
import { limits } from "../../limits.js";
import type { PortFacts } from "../../protocol/model/fabric.js";
import type { Gid } from "./gid.js";
import { addressesOfPort } from "./interfaces.js";
import { type Port, readPorts, readState } from "./ports.js";
import { listFolder, localMachine, type Machine, readAttribute, readNetAttribute } from "./sysfs.js";

const linkLayers = { InfiniBand: "InfiniBand", RoCE: "Ethernet", iWARP: "Ethernet", other: "other" };
const maxListedGids = 64;

const readFact = async (path: string) => (await readAttribute(path))?.slice(0, 255) || null;

/** Jobs choose a GID by its index, so what matters is the kind of GID in each slot, and not the address. */
function gidLayout(gids: Gid[]): string | null {
  const describe = ({ index, gid, type }: Gid) => {
    const family = gid.startsWith("::ffff:") ? "IPv4" : gid.startsWith("fe80:") ? "link-local" : "IPv6";
    return `${index}:${type === "RoCE v2" ? "v2" : "v1"}/${family}`;
  };
  return gids.slice(0, maxListedGids).map(describe).join(" ") || null;
}

async function describePort(source: Port, machine: Machine): Promise<PortFacts> {
  const { device, port, folder, kind, state, physicalState } = source;
  const adapter = `${machine.sysfs}/class/infiniband/${device}`;
  const [netdev = null] = source.netdevs;
  const [rate, firmware, board, chip, pcieSpeed, pcieWidth, mtu, parent] = await Promise.all([
    readFact(`${folder}/rate`),
    readFact(`${adapter}/fw_ver`),
    readFact(`${adapter}/board_id`),
    readFact(`${adapter}/hca_type`),
    readFact(`${adapter}/device/current_link_speed`),
    readFact(`${adapter}/device/current_link_width`),
    netdev && readNetAttribute(machine, netdev, "mtu"),
    realpath(`${adapter}/device`).then(basename, () => ""),
  ]);
  return {
    device,
    port,
    state,
    physicalState,
    linkLayer: linkLayers[kind],
    model: board ?? chip ?? (await readFact(`${adapter}/device/device`)) ?? kind,
    firmware,
    rate,
    width: /\((\d+X)/.exec(rate ?? "")?.[1] ?? null,
    mtu: mtu && /^\d{1,9}$/.test(mtu) ? Number(mtu) : null,
    gids: gidLayout(source.gids),
    pci: /^[0-9a-f]{4,}:[0-9a-f]{2}:[0-9a-f]{2}\.\d$/.test(parent) ? parent : null,
    pcieSpeed,
    pcieWidth,
    netdev,
    address: addressesOfPort(source, machine)[0]?.address ?? null,
    standby: source.standbyFor !== null,
  };
}

export async function readPortFacts(machine: Machine = localMachine): Promise<PortFacts[]> {
  const ports = (await readPorts(machine)).slice(0, limits.fabricPorts);
  return Promise.all(ports.map((port) => describePort(port, machine)));
}

export type LinkReading = Pick<PortFacts, "device" | "port" | "state" | "rate">;

/** Reads only each port's state and rate, which is cheap enough to repeat every few seconds. */
export async function readLinks(machine: Machine = localMachine): Promise<LinkReading[]> {
  const devices = `${machine.sysfs}/class/infiniband`;
  const readDevice = async (device: string) =>
    Promise.all(
      (await listFolder(`${devices}/${device}/ports`)).map(async (port) => {
        const folder = `${devices}/${device}/ports/${port}`;
        // In this order, a rate that belongs to a link that has just gone down never comes with an active state.
        const rate = await readFact(`${folder}/rate`);
        return { device, port: Number(port), state: await readState(folder), rate };
      }),
    );
  return (await Promise.all((await listFolder(devices)).map(readDevice))).flat();
}

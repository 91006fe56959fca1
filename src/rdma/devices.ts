import { addon } from "./addon.js";
import { checkInteger } from "./arguments.js";
import { requireRdma } from "./availability.js";
import { withRdmaErrors } from "./error-messages.js";
import { RdmaError } from "./errors.js";

export interface GidInfo {
  index: number;
  /** Written as an IPv6 address: `::ffff:192.0.2.1` for IPv4 on RoCE. */
  gid: string;
  type: "IB" | "RoCE v1" | "RoCE v2";
  interface: string | null;
}

export interface PortInfo {
  port: number;
  state: "down" | "init" | "armed" | "active";
  linkLayer: "InfiniBand" | "Ethernet";
  /** In bytes. */
  activeMtu: number;
  maxMtu: number;
  lid: number;
  gids: GidInfo[];
  /** Whether packets need a global route header even on InfiniBand, as on a virtual function. */
  grhRequired: boolean;
  /** The size of the partition key table. */
  pkeyCount: number;
}

export interface DeviceInfo {
  name: string;
  guid: string;
  iwarp: boolean;
  firmware: string;
  maxQueueDepth: number;
  maxReadDepth: number;
  ports: PortInfo[];
}

/** The devices that this process can open. Throws, with the reason, if RDMA is not available. */
export function listDevices(): DeviceInfo[] {
  return devicesNamed("");
}

/** Opening a device sends commands to its firmware, so a caller that knows the name leaves the others alone. */
function devicesNamed(name: string): DeviceInfo[] {
  requireRdma();
  return withRdmaErrors(() => addon().listDevices(name));
}

export interface PortChoice {
  /** Default: the first device with an active port. */
  device?: string;
  /** Default: the device's first active port. */
  devicePort?: number;
  /** Default: on RoCE a v2 GID, IPv4 if there is one. On InfiniBand none, unless the port requires one. */
  gidIndex?: number;
  /** Which entry of the port's partition key table to use. Default: 0. */
  pkeyIndex?: number;
}

export interface ChosenPort {
  device: DeviceInfo;
  port: PortInfo;
  gid: GidInfo | undefined;
  pkeyIndex: number;
}

function defaultGid({ linkLayer, gids, grhRequired }: PortInfo): GidInfo | undefined {
  if (linkLayer === "InfiniBand") return grhRequired ? gids[0] : undefined;
  const routable = gids.filter(({ type, gid }) => type === "RoCE v2" && !gid.startsWith("fe80:"));
  return routable.find(({ gid }) => gid.startsWith("::ffff:")) ?? routable[0] ?? gids[0];
}

export function choosePort(choice: PortChoice): ChosenPort {
  const named = typeof choice.device === "string" ? devicesNamed(choice.device) : [];
  return choosePortOf(named.length > 0 ? named : listDevices(), choice);
}

export function choosePortOf(devices: DeviceInfo[], choice: PortChoice): ChosenPort {
  const all = devices.flatMap((device) => device.ports.map((port) => ({ device, port })));
  const matching = all.filter(
    ({ device, port }) =>
      device.name === (choice.device ?? device.name) && port.port === (choice.devicePort ?? port.port),
  );
  const chosen = matching.find(({ port }) => port.state === "active") ?? matching[0];
  if (!chosen) {
    const known = all.map(({ device, port }) => `${device.name} port ${port.port}`).join(", ");
    throw new RdmaError("ENODEV", `There is no such RDMA device or port. This machine has: ${known}.`);
  }
  const pkeyIndex = checkInteger(
    "pkeyIndex",
    choice.pkeyIndex ?? 0,
    0,
    Math.max(0, chosen.port.pkeyCount - 1),
  );
  if (choice.gidIndex === undefined) return { ...chosen, gid: defaultGid(chosen.port), pkeyIndex };
  const gid = chosen.port.gids.find(({ index }) => index === choice.gidIndex);
  if (gid) return { ...chosen, gid, pkeyIndex };
  const known = chosen.port.gids.map(({ index, gid }) => `${index} (${gid})`).join(", ") || "none";
  throw new RdmaError("EINVAL", `${chosen.device.name} has no GID ${choice.gidIndex}. It has: ${known}.`);
}

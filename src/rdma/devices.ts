import { addon } from "./addon.js";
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
  requireRdma();
  return withRdmaErrors(() => addon().listDevices());
}

export interface PortChoice {
  /** Default: the first device with an active port. */
  device?: string;
  /** Default: the device's first active port. */
  devicePort?: number;
  /** Default: none on InfiniBand, where the LID is enough; on RoCE a v2 GID, IPv4 if there is one. */
  gidIndex?: number;
}

export interface ChosenPort {
  device: DeviceInfo;
  port: PortInfo;
  gid: GidInfo | undefined;
}

function defaultGid({ linkLayer, gids }: PortInfo): GidInfo | undefined {
  if (linkLayer === "InfiniBand") return undefined;
  const routable = gids.filter(({ type, gid }) => type === "RoCE v2" && !gid.startsWith("fe80:"));
  return routable.find(({ gid }) => gid.startsWith("::ffff:")) ?? routable[0] ?? gids[0];
}

export function choosePort(choice: PortChoice): ChosenPort {
  const devices = listDevices();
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
  if (choice.gidIndex === undefined) return { ...chosen, gid: defaultGid(chosen.port) };
  const gid = chosen.port.gids.find(({ index }) => index === choice.gidIndex);
  if (gid) return { ...chosen, gid };
  const known = chosen.port.gids.map(({ index, gid }) => `${index} (${gid})`).join(", ") || "none";
  throw new RdmaError("EINVAL", `${chosen.device.name} has no GID ${choice.gidIndex}. It has: ${known}.`);
}

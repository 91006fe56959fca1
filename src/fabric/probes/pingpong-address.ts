// How `ibv_rc_pingpong` writes a queue pair's address: LID:QPN:PSN:GID in hex, and a NUL.
import type { DeviceInfo, GidInfo, PortChoice, QueuePairAddress } from "../../rdma/index.js";
import { addressOfGid, gidFromHex, gidToHex } from "../inventory/gid.js";

export const ADDRESS_BYTES = 52;

export function encodeAddress({ lid, qpn, psn, gid }: QueuePairAddress): Buffer {
  const hex = (value: number, digits: number) => value.toString(16).padStart(digits, "0");
  return Buffer.from(`${hex(lid, 4)}:${hex(qpn, 6)}:${hex(psn, 6)}:${gidToHex(gid ?? "::")}\0`);
}

export function decodeAddress(message: Buffer): QueuePairAddress | null {
  const fields = /^([\da-f]{4}):([\da-f]{6}):([\da-f]{6}):([\da-f]{32})\0$/i.exec(message.toString("latin1"));
  if (!fields) return null;
  const [lid = 0, qpn = 0, psn = 0] = fields.slice(1, 4).map((field) => Number.parseInt(field, 16));
  const gid = gidFromHex(fields[4] ?? "");
  return { lid, qpn, psn, gid: gid === "::" ? null : gid };
}

const gidFamily = (gid: string) =>
  gid.startsWith("::ffff:") ? "ipv4" : gid.startsWith("fe80:") ? "link" : "ipv6";

/**
 * Chooses the active port that has the TCP connection's local address, or else the first, as the rdma-core
 * tools do.
 */
function likelyPort(devices: DeviceInfo[], choice: PortChoice, address: string) {
  const ports = devices
    .filter(({ name, iwarp }) => !iwarp && name === (choice.device ?? name))
    .flatMap(({ name, ports }) => ports.map((port) => ({ device: name, ...port })))
    .filter(({ port, state }) => state === "active" && port === (choice.devicePort ?? port));
  return ports.find(({ gids }) => gids.some(({ gid }) => addressOfGid(gid) === address)) ?? ports[0];
}

/**
 * Fills in whatever the user did not choose. Both ends need GIDs of the same kind, usually IPv4 on RoCE v2.
 */
export function chooseGid(
  devices: DeviceInfo[],
  choice: PortChoice,
  localAddress: string,
  remoteGid?: string | null,
): PortChoice {
  const address = addressOfGid(localAddress);
  const port = likelyPort(devices, choice, address);
  if (!port) return choice;
  const rank = ({ gid, type }: GidInfo) =>
    [
      gidFamily(gid) === (remoteGid ? gidFamily(remoteGid) : "ipv4"),
      type === "RoCE v2",
      addressOfGid(gid) === address,
      gidFamily(gid) !== "link",
    ].reduce((sum, preferred) => 2 * sum + Number(preferred), 0);
  // On InfiniBand the LID is enough, unless the other side uses a GID or this port requires one.
  const best =
    port.linkLayer === "InfiniBand" && !remoteGid && !port.grhRequired
      ? undefined
      : port.gids.toSorted((a, b) => rank(b) - rank(a))[0];
  const { gidIndex = best?.index, pkeyIndex } = choice;
  return { device: port.device, devicePort: port.port, gidIndex, pkeyIndex };
}

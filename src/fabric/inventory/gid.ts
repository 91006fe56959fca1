// GIDs, the 128-bit addresses of RDMA ports: their notations, and a port's table of them.
import { SocketAddress } from "node:net";
import { listFolder, readAttribute } from "./sysfs.js";

export interface Gid {
  index: number;
  gid: string;
  /** As the kernel spells it: `RoCE v2` or `IB/RoCE v1`. */
  type: string | null;
  netdev: string | null;
}

/**
 * Writes 32 hex digits as an IPv6 address. A GID that holds an IPv4 address looks like `::ffff:192.0.2.1`.
 */
export function gidFromHex(hex: string): string {
  return new SocketAddress({ address: hex.replace(/(.{4})(?!$)/g, "$1:"), family: "ipv6" }).address;
}

export function gidToHex(gid: string): string {
  const groups = (part = "") =>
    part
      .split(":")
      .filter(Boolean)
      .map((group) =>
        group.includes(".")
          ? Buffer.from(group.split(".").map(Number)).toString("hex")
          : group.padStart(4, "0"),
      )
      .join("");
  const [head, tail] = gid.split("::");
  return groups(head) + groups(tail).padStart(32 - groups(head).length, "0");
}

/** The IP address that a RoCE GID stands for. */
export function addressOfGid(gid: string): string {
  return gid.replace(/^::ffff:(?=\d+\.)/, "");
}

/** The hex digits of a GID or a hardware address from sysfs. */
export const hexDigits = (text: string | null) => text?.replaceAll(":", "") ?? "";

async function readGid(folder: string, index: number): Promise<Gid[]> {
  const hex = hexDigits(await readAttribute(`${folder}/gids/${index}`));
  // An unused InfiniBand slot may still show the subnet prefix.
  if (!/^[0-9a-f]{32}$/.test(hex) || /^(0000|fe80)0{28}$/.test(hex)) return [];
  const [type, netdev] = await Promise.all([
    readAttribute(`${folder}/gid_attrs/types/${index}`),
    readAttribute(`${folder}/gid_attrs/ndevs/${index}`),
  ]);
  return [{ index, gid: gidFromHex(hex), type, netdev }];
}

/** Reads a port's GID table, and stops after `maxEmptyRun` unused slots in a row, which may be Infinity. */
export async function readGids(folder: string, maxEmptyRun: number): Promise<Gid[]> {
  const run = Number.isFinite(maxEmptyRun) ? maxEmptyRun : (await listFolder(`${folder}/gids`)).length;
  const gids: Gid[] = [];
  for (let next = 0, end = run; next < end; ) {
    const slots = Array.from({ length: end - next }, (_, offset) => readGid(folder, next + offset));
    gids.push(...(await Promise.all(slots)).flat());
    next = end;
    if (Number.isFinite(maxEmptyRun)) end = (gids.at(-1)?.index ?? -1) + 1 + run;
  }
  return gids;
}

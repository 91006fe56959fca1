import { SocketAddress } from "node:net";

/** 32 hex digits as an IPv6 address: `::ffff:192.0.2.1` where it holds an IPv4 one. */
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

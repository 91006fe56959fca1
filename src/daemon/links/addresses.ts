import { lookup } from "node:dns/promises";
import { isIP, isIPv4 } from "node:net";
import { networkInterfaces } from "node:os";
import type { NodeRecord } from "../../protocol/wire/frames.js";

/** Where a node listens. */
export type Addresses = Pick<NodeRecord, "tcp" | "rdma">;

/** Remembers where other nodes listen, so that they can be dialled after a restart. */
export interface AddressBook {
  addressesOf(node: string): Addresses;
  /** Returns whether anything changed. */
  learn(node: string, addresses: Partial<Addresses>): boolean;
}

export function isLoopback(address: string): boolean {
  return /^(127\.|::1$)/.test(address);
}

export function isWildcard(address: string): boolean {
  return address === "" || address === "::" || address === "0.0.0.0";
}

/** Removes the `::ffff:` that a dual-stack socket puts before an IPv4 address. */
export function plainAddress(address: string | undefined): string {
  return (address ?? "").replace(/^::ffff:(?=\d+\.)/i, "");
}

export async function resolveHost(host: string): Promise<string[]> {
  if (isIP(host)) return [host];
  try {
    return [...new Set((await lookup(host, { all: true })).map(({ address }) => address))];
  } catch (cause) {
    throw new Error(
      `Unknown host ${host}: the name does not resolve. Check its spelling, or use an address.`,
      {
        cause,
      },
    );
  }
}

/** Returns this machine's addresses, IPv4 first. Link-local IPv6 addresses are left out, as they need a zone. */
export function machineAddresses(): string[] {
  return Object.values(networkInterfaces())
    .flatMap((addresses = []) => addresses.map(({ address }) => address))
    .filter((address) => !/^fe[89ab]/i.test(address))
    .sort((a, b) => Number(isIPv4(b)) - Number(isIPv4(a)));
}

function commonPrefixLength(a: string, b: string): number {
  let length = 0;
  while (length < a.length && a[length] === b[length]) length++;
  return length;
}

/** Picks the --listen address to dial from. Undefined leaves the choice to the routing table. */
export function sourceAddressFor(destination: string, listening: readonly string[]): string | undefined {
  if (listening.some(isWildcard)) return undefined;
  return listening
    .filter(
      (address) => isIP(address) === isIP(destination) && (!isLoopback(address) || isLoopback(destination)),
    )
    .sort((a, b) => commonPrefixLength(b, destination) - commonPrefixLength(a, destination))[0];
}

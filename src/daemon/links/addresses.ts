import { lookup } from "node:dns/promises";
import { isIP, isIPv4 } from "node:net";
import { networkInterfaces } from "node:os";
import type { NodeRecord } from "../../protocol/wire/frames.js";

export type Addresses = Pick<NodeRecord, "tcp" | "rdma">;

export interface AddressBook {
  addressesOf(node: string): Addresses;
  learn(node: string, addresses: Partial<Addresses>): boolean;
}

export function isLoopback(address: string): boolean {
  return /^(127\.|::1$)/.test(address);
}

export function isWildcard(address: string): boolean {
  return address === "" || address === "::" || address === "0.0.0.0";
}

/** A dual-stack socket writes IPv4 addresses in IPv6's form. */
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

/** This machine's addresses that mean something without a zone, IPv4 first. */
export function machineAddresses(): string[] {
  return Object.values(networkInterfaces())
    .flatMap((addresses = []) => addresses.map(({ address }) => address))
    .filter((address) => !/^fe[89ab]/i.test(address))
    .sort((a, b) => Number(isIPv4(b)) - Number(isIPv4(a)));
}

function sharedPrefix(a: string, b: string): number {
  let length = 0;
  while (length < a.length && a[length] === b[length]) length++;
  return length;
}

/** Of the addresses that --listen stands for, the one to dial from; undefined leaves it to the routing table. */
export function sourceFor(destination: string, listening: readonly string[]): string | undefined {
  if (listening.some(isWildcard)) return undefined;
  return listening
    .filter(
      (address) => isIP(address) === isIP(destination) && (!isLoopback(address) || isLoopback(destination)),
    )
    .sort((a, b) => sharedPrefix(b, destination) - sharedPrefix(a, destination))[0];
}

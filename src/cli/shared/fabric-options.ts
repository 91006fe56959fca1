// What the commands that use RDMA themselves, with no daemon, have in common.
import { isIP } from "node:net";
import { ChatError } from "../../errors.js";
import { explainFailure } from "../../fabric/doctor/diagnosis.js";
import { localAddressesOf } from "../../fabric/inventory/interfaces.js";
import { longestTimerMs } from "../../limits.js";
import { RdmaError } from "../../rdma/errors.js";
import { quoted } from "../../text/display.js";
import { parseDurationMs } from "../../text/units.js";
import { parseWhole, usageError } from "./arguments.js";

export const tosOption = {
  value: "N",
  help: "the IP type of service (DSCP × 4), which picks the traffic class",
} as const;
export const localOption = { value: "LOCAL", help: "the address, interface or RDMA device to use" } as const;

export function parseTos(text: string | undefined): number | undefined {
  return text === undefined ? undefined : parseWhole("--tos", text, 0, 255);
}

export function parsePeriodMs(flag: string, text: string, leastMs = 1): number {
  const ms = parseDurationMs(text);
  if (ms >= leastMs && ms <= longestTimerMs) return ms;
  throw usageError(`${flag} takes a time from ${leastMs}ms to 24d, not ${quoted(text)}.`);
}

/** `HOST`, `HOST:PORT` or `[IPV6]:PORT`, as `peers` prints them. A port given by `flag` must not differ. */
export function parseHost(
  text: string,
  flag: string | undefined,
  defaultPort: number,
): { host: string; port: number } {
  const [, bracketed, bare, port] = /^(?:\[([^\]]+)\]|([\w.-]+))(?::([^:]*))?$/.exec(text) ?? [];
  const host = isIP(text) ? text : bracketed && isIP(bracketed) ? bracketed : bare;
  if (!host)
    throw usageError(
      `${quoted(text)} is not a host: write a name or an address, with :PORT if you need one.`,
    );
  if (port !== undefined && flag !== undefined)
    throw usageError("Give the port after the host or with --port, not both.");
  return { host, port: parsePort(port ?? flag, defaultPort) };
}

export function parsePort(text: string | undefined, defaultPort: number): number {
  return text === undefined ? defaultPort : parseWhole("The port", text, 1, 65_535);
}

/** An interface or a device stands for its address: one of the peer's family, if that is known. */
export function localAddressOf(name: string, peer?: string | null): string {
  if (name === "") throw usageError("LOCAL is empty: give an address, an interface or an RDMA device.");
  const addresses = isIP(name) ? null : localAddressesOf(name);
  if (addresses === null) return name;
  const address = addresses.find((address) => isIP(address) === isIP(peer ?? "")) ?? addresses[0];
  if (address) return address;
  throw new Error(`${name} has no IP address. \`rdma-chat doctor\` says what to do.`);
}

/** Gives the library's errors the cause that this machine's state points to, and an exit status. */
export function explained(error: unknown, host: string | null): unknown {
  if (!(error instanceof RdmaError)) return error;
  return error.code === "EINVAL"
    ? new ChatError("invalid", error.message)
    : new Error(explainFailure(error, host));
}

// Shared by the commands that use RDMA directly, without a daemon.
import { isIP } from "node:net";
import { usageError } from "../../command-line.js";
import { ChatError } from "../../errors.js";
import { diagnose, faultText } from "../../fabric/doctor/diagnosis.js";
import { localAddressesOf } from "../../fabric/inventory/interfaces.js";
import { RdmaError } from "../../rdma/errors.js";
import { quoted } from "../../text/display.js";
import type { HostPort } from "../../text/host-port.js";
import { parseInteger } from "./option-values.js";

export const tosOption = {
  value: "N",
  help: "Set the IP type of service (DSCP × 4), which selects the traffic class.",
} as const;
export const localOption = { value: "LOCAL", help: "Use this address, interface or RDMA device." } as const;

export function parseTos(text: string | undefined): number | undefined {
  return text === undefined ? undefined : parseInteger("--tos", text, 0, 255);
}

/** Accepts `HOST`, `HOST:PORT` or `[IPV6]:PORT`, as `peers` prints them. `portOption` is the value of --port. */
export function parseHost(text: string, portOption: string | undefined, defaultPort: number): HostPort {
  const [, bracketed, bare, port] = /^(?:\[([^\]]+)\]|([\w.-]+))(?::([^:]*))?$/.exec(text) ?? [];
  const host = isIP(text) ? text : bracketed && isIP(bracketed) ? bracketed : bare;
  if (!host)
    throw usageError(
      `${quoted(text)} is not a host. Write a name or an address, with :PORT if you need one.`,
    );
  if (port !== undefined && portOption !== undefined)
    throw usageError("Give the port after the host or with --port, not both.");
  return { host, port: parsePort(port ?? portOption, defaultPort) };
}

export function parsePort(text: string | undefined, defaultPort: number): number {
  return text === undefined ? defaultPort : parseInteger("The port", text, 1, 65_535);
}

/** Resolves an interface or a device to its address, preferring the peer's address family if that is known. */
export async function localAddressOf(name: string, peer?: string | null): Promise<string> {
  if (name === "") throw usageError("LOCAL is empty. Give an address, an interface or an RDMA device.");
  const addresses = isIP(name) ? null : await localAddressesOf(name);
  if (addresses === null) return name;
  const address = addresses.find((address) => isIP(address) === isIP(peer ?? "")) ?? addresses[0];
  if (address) return address;
  throw new Error(`${name} has no IP address. \`rdma-chat doctor\` explains what to do.`);
}

/** Adds the likely cause, judging by this machine's state, to an error from the RDMA library. */
export async function explainRdmaError(error: unknown, host: string | null): Promise<unknown> {
  if (!(error instanceof RdmaError)) return error;
  return error.code === "EINVAL"
    ? new ChatError("invalid", error.message)
    : new Error(faultText(await diagnose(error, host)));
}

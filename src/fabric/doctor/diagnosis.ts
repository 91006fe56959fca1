// Explains RDMA failures. The library knows which call failed, and the state of the machine often shows why.
import { isIP } from "node:net";
import { addressesOfPort } from "../inventory/interfaces.js";
import type { Port } from "../inventory/ports.js";
import { lastReadPorts, recentPorts } from "../inventory/recent-ports.js";
import { listFolder, localMachine, type Machine, readNetAttribute } from "../inventory/sysfs.js";
import { deviceFileFault, noDeviceFault } from "./access-faults.js";
import type { Fault } from "./finding.js";
import { gidFault, portFault } from "./port-faults.js";

const RETRIES_EXCEEDED = 12;

/** These errors can also be caused by a local port that is down, or that lacks an address or a GID. */
const ambiguousCodes = ["ENOTRDMA", "EHOSTUNREACH", "ENETUNREACH", "ENETDOWN", "ETIMEDOUT", "EADDRNOTAVAIL"];

const faultCodes: Record<string, string> = {
  EACCES: "no-permission",
  EADDRINUSE: "port-in-use",
  ECONNREFUSED: "nobody-listening",
  EHOSTUNREACH: "unreachable",
  ELOOPBACK: "loopback",
  EMEMLOCK: "memlock",
  ENODEV: "no-device",
  ENOLIBRARY: "no-library",
  ENOPROVIDER: "no-provider",
  ENOTBUILT: "not-built",
  ENOTFOUND: "unknown-host",
  ENOTRDMA: "not-rdma-network",
  EPROTO: "not-rdma-chat",
  EREJECTED: "refused",
  ETIMEDOUT: "no-answer",
};

type Failure = Error & { code?: string; status?: number; syscall?: string };

/** The library's messages give the cause in one sentence, and then the remedy. */
function faultFromError({ code = "", message }: Failure): Fault {
  const [, cause = message, remedy = ""] = /^(.*?\.) (.*)$/s.exec(message) ?? [];
  return { code: faultCodes[code] ?? "failed", cause, remedy };
}

function wrongNetworkFault(host: string, usable: Port[], machine: Machine): Fault {
  const networks = usable
    .flatMap((port) => addressesOfPort(port, machine).slice(0, 1))
    .slice(0, 4)
    .map(({ netdev, address, cidr }) => `${cidr ?? address} on ${netdev}`);
  const what = isIP(host) ? `${host} is` : `The name ${host} resolves to an address that is`;
  return {
    code: "not-rdma-network",
    cause: `${what} reached through an interface with no RDMA device, probably the management network.`,
    remedy: `Use that node's name or address on the RDMA network (this node has ${networks.join(", ")}).`,
  };
}

/** The remedy for a path that carries small packets and drops full-size ones. */
export async function mtuRemedy(netdev: string | undefined, machine: Machine): Promise<string> {
  const mtu = netdev && (await readNetAttribute(machine, netdev, "mtu"));
  const here = mtu ? ` (${netdev} here has ${mtu})` : "";
  return `Set the same MTU on both nodes and on the switches between them${here}. On a node, run \`sudo ip link set INTERFACE mtu BYTES\`.`;
}

/** A daemon diagnoses every failed dial, and must not read the adapter for each one. */
const PORTS_AGE_MS = 30_000;

const toFailure = (error: unknown): Failure => (error instanceof Error ? error : new Error(String(error)));
const isAmbiguous = ({ code = "" }: Failure) => ambiguousCodes.includes(code);

function faultGivenPorts(failure: Failure, host: string | null, ports: Port[], machine: Machine): Fault {
  const reported = faultFromError(failure);
  if (!isAmbiguous(failure)) return reported;

  const usable = ports.filter((port) => portFault(port, machine) === null);
  const likeliest = ports.find(({ state, standbyFor }) => state === "active" && !standbyFor) ?? ports[0];
  if (usable.length === 0) return (likeliest && portFault(likeliest, machine)) ?? reported;

  const [gid, ...otherGids] = usable.map((port) => gidFault(port, machine));
  if (gid && otherGids.every(Boolean)) return gid;
  // If the error names a system call, the address without a device was the local one, not the host's.
  if (failure.code === "ENOTRDMA" && host !== null && failure.syscall === undefined)
    return wrongNetworkFault(host, usable, machine);
  if (failure.code === "ETIMEDOUT" && failure.status === RETRIES_EXCEEDED) {
    return {
      code: "no-answer",
      cause: `${host ?? "The other side"} stopped acknowledging packets. It may be down, a cable may be unplugged, or the MTUs may differ.`,
      remedy: `Run \`rdma-chat doctor ${host ?? "HOST"}\` to find out which.`,
    };
  }
  return reported;
}

/**
 * Finds the likeliest cause of a failure to listen, connect or keep a link. `host` is null for a listener.
 */
export async function diagnose(
  error: unknown,
  host: string | null,
  machine: Machine = localMachine,
): Promise<Fault> {
  const failure = toFailure(error);
  if (failure.code === "ENODEVFILE") return deviceFileFault(machine);
  if (failure.code === "ENODEV" && (await listFolder(`${machine.sysfs}/class/infiniband`)).length === 0)
    return noDeviceFault(machine);
  const ports = isAmbiguous(failure) ? await recentPorts(machine, PORTS_AGE_MS) : [];
  return faultGivenPorts(failure, host, ports, machine);
}

/** The cause and the remedy in plain sentences. */
export function faultText({ cause, remedy }: Fault): string {
  return `${cause} ${remedy}`.trim();
}

/** Explains a failure at once, by the ports as they were last read. A caller that can wait uses `diagnose`. */
export function explainFailure(error: unknown, host: string | null, machine: Machine = localMachine): string {
  return faultText(faultGivenPorts(toFailure(error), host, lastReadPorts(machine), machine));
}

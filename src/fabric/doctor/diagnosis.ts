// The library knows which call failed. This adds what the state of the machine says about why.
import { isIP } from "node:net";
import { addressesOfPort } from "../inventory/interfaces.js";
import { type Port, readPorts } from "../inventory/ports.js";
import { entries, localMachine, type Machine, netAttribute } from "../inventory/sysfs.js";
import { deviceFileFault, noDeviceFault } from "./access-faults.js";
import { type Fault, gidFault, portFault } from "./port-faults.js";

const RETRIES_EXCEEDED = 12;

/** Failures that a port which is down, or lacks an address or a GID, also produces. */
const ambiguous = ["ENOTRDMA", "EHOSTUNREACH", "ENETUNREACH", "ENETDOWN", "ETIMEDOUT", "EADDRNOTAVAIL"];

const libraryCodes: Record<string, string> = {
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
function asReported({ code = "", message }: Failure): Fault {
  const [, cause = message, remedy = ""] = /^(.*?\.) (.*)$/s.exec(message) ?? [];
  return { code: libraryCodes[code] ?? "failed", cause, remedy };
}

function wrongNetwork(host: string, usable: Port[], machine: Machine): Fault {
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

/** What to do when small packets arrive and full ones do not. */
export function mtuRemedy(netdev: string | undefined, machine: Machine): string {
  const mtu = netdev && netAttribute(machine, netdev, "mtu");
  const here = mtu ? ` (${netdev} here has ${mtu})` : "";
  return `Give both nodes and the switches between them one MTU${here}: \`sudo ip link set INTERFACE mtu BYTES\`.`;
}

/** The likeliest cause of a failed listen (`host` is null), connect or link. */
export function diagnose(error: unknown, host: string | null, machine: Machine = localMachine): Fault {
  const failure: Failure = error instanceof Error ? error : new Error(String(error));
  const reported = asReported(failure);
  if (failure.code === "ENODEVFILE") return deviceFileFault(machine);
  if (failure.code === "ENODEV" && entries(`${machine.sysfs}/class/infiniband`).length === 0)
    return noDeviceFault(machine);
  if (!ambiguous.includes(failure.code ?? "")) return reported;

  const ports = readPorts(machine);
  const usable = ports.filter((port) => portFault(port, machine) === null);
  const nearest = ports.find(({ state }) => state === "active") ?? ports[0];
  if (usable.length === 0) return (nearest && portFault(nearest, machine)) ?? reported;

  const [gid, ...otherGids] = usable.map((port) => gidFault(port, machine));
  if (gid && otherGids.every(Boolean)) return gid;
  // With a system call named, it was the local address that had no device.
  if (failure.code === "ENOTRDMA" && host !== null && failure.syscall === undefined)
    return wrongNetwork(host, usable, machine);
  if (failure.code === "ETIMEDOUT" && failure.status === RETRIES_EXCEEDED) {
    return {
      code: "no-answer",
      cause: `${host ?? "The other side"} stopped acknowledging packets: it is down, the cable is out, or the MTUs differ.`,
      remedy: `\`rdma-chat doctor ${host ?? "HOST"}\` tells which.`,
    };
  }
  return reported;
}

/** The cause and the remedy in plain sentences. */
export function explainFailure(error: unknown, host: string | null, machine: Machine = localMachine): string {
  const { cause, remedy } = diagnose(error, host, machine);
  return `${cause} ${remedy}`.trim();
}

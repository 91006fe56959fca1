// Turns errnos, CM events and completion statuses into errors that say what to do.
import { isIPv6 } from "node:net";
import { getSystemErrorName } from "node:util";
import { addon, memlockBytes, type NativeEvent } from "./addon.js";
import { RdmaError, type RdmaErrorDetails } from "./errors.js";

const REJECT_NO_LISTENER = 8;
const REJECT_BY_PROGRAM = 28;
const PINNING_CALLS = ["ibv_reg_mr", "ibv_create_cq", "ibv_create_qp"];

export const MEMLOCK_REMEDY =
  "Raise it with `ulimit -l unlimited`, with `memlock` in /etc/security/limits.conf, " +
  "or with LimitMEMLOCK=infinity for a systemd service.";

export function formatEndpoint(address: string, port: number): string {
  if (port === 0) return address;
  return isIPv6(address) ? `[${address}]:${port}` : `${address}:${port}`;
}

export function errnoName(errno: number): string {
  return errno < 0 ? getSystemErrorName(errno) : "";
}

export function closedError(): RdmaError {
  return new RdmaError("ECLOSED", "The queue pair is closed.");
}

export function loopbackError(host: string): RdmaError {
  return new RdmaError(
    "ELOOPBACK",
    `${host} is a loopback address, which RDMA cannot use. Use the address of the RDMA interface, ` +
      "also for this machine itself: `rdma link` names the interface.",
  );
}

export function notRdmaError(what: string, details?: RdmaErrorDetails): RdmaError {
  return new RdmaError(
    "ENOTRDMA",
    `${what} has no RDMA device. Use an address on the RDMA network: \`rdma link\` names its interfaces.`,
    details,
  );
}

/** Explains what a call of the addon threw. */
export function explain(thrown: unknown): RdmaError {
  if (thrown instanceof RdmaError) return thrown;
  const { syscall, errno, message } = thrown as NodeJS.ErrnoException;
  if (syscall === undefined || errno === undefined)
    return new RdmaError("EINVAL", message, { cause: thrown });
  const code = errnoName(errno) || "EIO";
  const details = { syscall, errno };
  if (PINNING_CALLS.includes(syscall) && ["ENOMEM", "EPERM"].includes(code) && memlockBytes() < Infinity) {
    const limit = `The memlock limit of ${Math.floor(memlockBytes() / 1024)} KiB`;
    return new RdmaError("EMEMLOCK", `${limit} is too low to pin more memory. ${MEMLOCK_REMEDY}`, details);
  }
  if (syscall === "queue depth") {
    return new RdmaError("EINVAL", "The device cannot make queues this deep: ask for fewer slots.");
  }
  return new RdmaError(code, `${syscall} failed: ${message} (${code}).`, details);
}

/** Runs calls of the addon, and explains what they throw. */
export function explained<T>(action: () => T): T {
  try {
    return action();
  } catch (thrown) {
    throw explain(thrown);
  }
}

/** Explains a failure to bind or listen on a local address. */
export function explainBind(thrown: unknown, address: string, port: number): RdmaError {
  const error = explain(thrown);
  const details = { syscall: error.syscall, errno: error.errno };
  switch (error.code) {
    case "ENODEV":
      return notRdmaError(`The interface with the address ${address}`, details);
    case "EADDRNOTAVAIL":
      return new RdmaError(
        error.code,
        `${address} is not an address of this machine: see \`ip address\`.`,
        details,
      );
    case "EADDRINUSE":
      return new RdmaError(
        error.code,
        `Another program is using RDMA port ${port} (on iWARP, a TCP listener counts too). ` +
          "Stop it or choose another port: `rdma resource show cm_id` names it.",
        details,
      );
    case "EACCES":
      return new RdmaError(error.code, `Port ${port} needs root. Choose one above 1023.`, details);
    default:
      return error;
  }
}

export function timeoutError(peer: string, waited: string, details?: RdmaErrorDetails): RdmaError {
  return new RdmaError(
    "ETIMEDOUT",
    `${peer} did not answer over RDMA${waited}. Check that it is up, that it has an RDMA device of the same ` +
      "kind on this network, and that no firewall drops RoCE (UDP port 4791).",
    details,
  );
}

/** Explains an event that ends a connection or an attempt at one. `peer` names the other side. */
export function explainEvent(event: NativeEvent, peer: string): RdmaError {
  const { type, status, privateData } = event;
  const reason = errnoName(status);
  if (type === "DEVICE_REMOVAL" || type === "DEVICE_FATAL") {
    const what = type === "DEVICE_FATAL" ? "failed or was removed" : "was removed";
    return new RdmaError("EDEVICEREMOVED", `The RDMA device ${what}. \`rdma link\` shows when it is back.`);
  }
  if (type === "ADDR_CHANGE") {
    return new RdmaError("EDEVICEREMOVED", "The local address moved to another RDMA device. Start again.");
  }
  if (type === "QP_ERROR") {
    const message = `The connection with ${peer} broke: it asked for something that is not allowed, or the device failed.`;
    return new RdmaError("ECONNRESET", message, { status });
  }
  if (type === "ADDR_ERROR" && (reason === "ENODEV" || reason === "EADDRNOTAVAIL")) {
    return notRdmaError(`The interface that leads to ${peer}`, { status });
  }
  if (type === "ADDR_ERROR" || reason === "EHOSTUNREACH" || reason === "ENETUNREACH") {
    const why = reason === "ENETUNREACH" ? "there is no route to it" : "no host answers at that address";
    const message = `${peer} cannot be reached: ${why}. Check the address, the cable and \`ip route\`.`;
    return new RdmaError("EHOSTUNREACH", message, { status });
  }
  // iWARP has one status for both kinds of refusal, but the kernel's own comes back from rdma_connect itself.
  if (type === "REJECTED" && (status === REJECT_BY_PROGRAM || status < 0)) {
    return new RdmaError("EREJECTED", `${peer} refused the connection.`, { status, privateData });
  }
  if ((type === "REJECTED" && status === REJECT_NO_LISTENER) || reason === "ECONNREFUSED") {
    const message = `Nobody is listening for RDMA on ${peer}. Start the server there, or check the port.`;
    return new RdmaError("ECONNREFUSED", message, { status });
  }
  if (type === "UNREACHABLE" || reason === "ETIMEDOUT") return timeoutError(peer, "", { status });
  if (type === "ROUTE_ERROR") {
    const message = `The fabric has no path to ${peer}. Check that the port is up and a subnet manager runs.`;
    return new RdmaError("EHOSTUNREACH", message, { status });
  }
  const detail = `${type}, ${reason || `status ${status}`}`;
  return new RdmaError("ECONNRESET", `The connection with ${peer} ended early (${detail}).`, { status });
}

/** Soft-iWARP refuses posts once the other side has left, before the event that says so has been read. */
export function meansPeerLeft(postError: unknown): boolean {
  return ["ENOTCONN", "ECONNRESET"].includes((postError as RdmaError).code);
}

/** The status of work that was still queued when its connection ended. */
export const FLUSHED = 5;

/** Soft-iWARP's status for a send that met a closed TCP connection. */
const LOCAL_OPERATION_ERROR = 2;

/** Explains the status of a failed work completion; undefined if it only says that the other side left. */
export function explainCompletion(status: number, iwarp: boolean): RdmaError | undefined {
  if (status === FLUSHED || (iwarp && status === LOCAL_OPERATION_ERROR)) return undefined;
  const fail = (code: string, message: string) =>
    new RdmaError(code, `${message} (${addon().statusText(status)}).`, { status });
  switch (status) {
    case 1:
      return fail("EMSGSIZE", "A message was larger than the receive buffer: raise maxMessageBytes");
    case 9:
      return fail("EREMOTEACCESS", "The other side refused the request: too large for it, or not allowed");
    case 10:
      return fail(
        "EREMOTEACCESS",
        "The remote memory is not registered for this: check address, length and rkey",
      );
    case 12:
      return fail(
        "ETIMEDOUT",
        "The other side stopped answering: check the cable, and that the MTUs are equal",
      );
    case 13:
      return fail("ERNR", "The other side had no receive buffer ready: send more slowly");
    default:
      return fail("EIO", "An RDMA operation failed");
  }
}

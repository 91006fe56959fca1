// Turns errnos, CM events and completion statuses into errors that say what to do.
import { isIPv6 } from "node:net";
import { getSystemErrorName } from "node:util";
import { addon, memlockBytes, type NativeEvent } from "./addon.js";
import { RdmaError, type RdmaErrorDetails } from "./errors.js";

const REJECT_NO_LISTENER = 8;
const REJECT_BY_PROGRAM = 28;
/** The kernel's own ENOTSUPP, which some calls let out. Neither libc nor Node has a name for it. */
const KERNEL_ENOTSUPP = -524;
const PINNING_CALLS = ["ibv_reg_mr", "ibv_create_cq", "ibv_create_qp"];

export const MEMLOCK_REMEDY =
  "Raise it with `ulimit -l unlimited`, with `memlock` in /etc/security/limits.conf, " +
  "or with LimitMEMLOCK=infinity for a systemd service.";

export function formatHostPort(address: string, port: number): string {
  if (port === 0) return address;
  return isIPv6(address) ? `[${address}]:${port}` : `${address}:${port}`;
}

export function errnoName(errno: number): string {
  if (errno === KERNEL_ENOTSUPP) return "ENOTSUP";
  return errno < 0 ? getSystemErrorName(errno) : "";
}

export function closedError(): RdmaError {
  return new RdmaError("ECLOSED", "The queue pair is closed.");
}

export function loopbackError(host: string): RdmaError {
  return new RdmaError(
    "ELOOPBACK",
    `${host} is a loopback address, which RDMA cannot use. Use the address of the RDMA interface, ` +
      "even to reach this machine. `rdma link` names the interface.",
  );
}

export function notRdmaError(what: string, details?: RdmaErrorDetails): RdmaError {
  return new RdmaError(
    "ENOTRDMA",
    `${what} has no RDMA device. Use an address on the RDMA network. \`rdma link\` names its interfaces.`,
    details,
  );
}

export function isGidLoss(type: string): boolean {
  return type === "GID_REMOVED" || type === "GID_MOVED";
}

function addressRemovedError(type: string): RdmaError {
  return new RdmaError(
    "EADDRNOTAVAIL",
    type === "GID_MOVED"
      ? "The local address was removed, and came back so soon that it got another GID index. " +
          "If jobs rely on the old index, remove the address, wait a second, and add it again."
      : "The local address was removed from its interface. `ip address` shows when it is back.",
  );
}

/** Converts an error that the addon threw. */
export function toRdmaError(thrown: unknown): RdmaError {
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
  // The addon destroys an endpoint whose GID has gone just before the event that says so.
  if (syscall === "endpoint") return addressRemovedError("GID_REMOVED");
  if (syscall === "queue depth") {
    return new RdmaError(
      "EINVAL",
      "The device cannot make queues this deep. Ask for a smaller depth or ring.",
    );
  }
  return new RdmaError(code, `${syscall} failed: ${message} (${code}).`, details);
}

/** Runs calls of the addon, and converts any error that they throw. */
export function withRdmaErrors<T>(action: () => T): T {
  try {
    return action();
  } catch (thrown) {
    throw toRdmaError(thrown);
  }
}

/**
 * Explains a failure to bind or listen on a local address. rdma_cm also gives EADDRNOTAVAIL for a taken port,
 * if either listener is a wildcard. `canBind` tells the two apart, by saying whether the address itself is usable.
 */
export function bindError(thrown: unknown, address: string, port: number, canBind = () => false): RdmaError {
  const error = toRdmaError(thrown);
  const details = { syscall: error.syscall, errno: error.errno };
  switch (error.code === "EADDRNOTAVAIL" && canBind() ? "EADDRINUSE" : error.code) {
    case "ENODEV":
      return notRdmaError(`The interface with the address ${address}`, details);
    case "EADDRNOTAVAIL":
      return new RdmaError(
        error.code,
        `${address} is not an address of this machine. \`ip address\` lists them.`,
        details,
      );
    case "EADDRINUSE":
      return new RdmaError(
        "EADDRINUSE",
        `Another program is using RDMA port ${port} (on iWARP, a TCP listener counts too). ` +
          "Stop it, or choose another port. `rdma resource show cm_id` names the program.",
        details,
      );
    case "EACCES":
      return new RdmaError(error.code, `Port ${port} needs root. Choose one above 1023.`, details);
    default:
      return error;
  }
}

/** Explains a failure to join a multicast group. */
export function joinError(error: RdmaError, group: string, device: string): RdmaError {
  if (!["ENOTSUP", "ENOSYS"].includes(error.code)) return error;
  const message =
    error.errno === KERNEL_ENOTSUPP && isIPv6(group)
      ? `${device} uses RoCE v2, on which Linux can multicast only from an IPv4 address.`
      : `The driver of ${device} has no multicast.`;
  return new RdmaError("ENOTSUP", message, {
    syscall: error.syscall,
    errno: error.errno,
    status: error.status,
  });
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
export function eventError(event: NativeEvent, peer: string): RdmaError {
  const { type, privateData } = event;
  // When librdmacm's own part of a step fails, it gives -1 as the status and leaves the cause in errno.
  const failedInLibrary = event.status === -1 && event.errno < 0;
  const status = failedInLibrary ? event.errno : event.status;
  const reason = errnoName(status);
  if (isGidLoss(type)) return addressRemovedError(type);
  if (type === "DEVICE_REMOVAL" || type === "DEVICE_FATAL") {
    const what = type === "DEVICE_FATAL" ? "failed or was removed" : "was removed";
    return new RdmaError("EDEVICEREMOVED", `The RDMA device ${what}. \`rdma link\` shows when it is back.`);
  }
  if (type === "ADDR_CHANGE") {
    return new RdmaError(
      "EDEVICEREMOVED",
      "The local address moved to another RDMA device. Connect or listen again.",
    );
  }
  if (type === "QP_ERROR") {
    const message = `The connection with ${peer} broke, because it asked for something that is not allowed, or the device failed.`;
    return new RdmaError("ECONNRESET", message, { status });
  }
  if (type === "ADDR_ERROR" && failedInLibrary) {
    const message =
      `This process cannot open the RDMA device that leads to ${peer} (${reason}). ` +
      "Check that it may use that device's file in /dev/infiniband. A container has to be given the file.";
    return new RdmaError("EACCES", message, { status });
  }
  if (type === "MULTICAST_ERROR") {
    return new RdmaError(reason || "EIO", `The multicast group ${peer} failed (${reason || status}).`, {
      status,
    });
  }
  if (type === "ADDR_ERROR" && (reason === "ENODEV" || reason === "EADDRNOTAVAIL")) {
    return notRdmaError(`The interface that leads to ${peer}`, { status });
  }
  if (type === "ADDR_ERROR" || reason === "EHOSTUNREACH" || reason === "ENETUNREACH") {
    const problem = reason === "ENETUNREACH" ? "there is no route to it" : "no host answers at that address";
    const message = `${peer} cannot be reached: ${problem}. Check the address, the cable and \`ip route\`.`;
    return new RdmaError("EHOSTUNREACH", message, { status });
  }
  // iWARP adapters give REJECTED with ECONNREFUSED if the program refuses, and with ECONNRESET if nobody listens.
  // Soft-iWARP gives ECONNRESET if the program refuses, and fails rdma_connect itself if nobody listens.
  const byIwarpProgram =
    reason === "ECONNREFUSED" || (status < 0 && (event.softIwarp || privateData.length > 0));
  if (type === "REJECTED" && (status === REJECT_BY_PROGRAM || byIwarpProgram)) {
    return new RdmaError("EREJECTED", `${peer} refused the connection.`, { status, privateData });
  }
  const noListener = type === "REJECTED" && (status === REJECT_NO_LISTENER || reason === "ECONNRESET");
  if (noListener || reason === "ECONNREFUSED") {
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

/** Once the other side has left, soft-iWARP refuses posts, even before the disconnect event has been read. */
export function isDisconnectError(postError: unknown): boolean {
  return ["ENOTCONN", "ECONNRESET"].includes((postError as RdmaError).code);
}

/** The status of work that was still queued when its connection ended. */
export const FLUSHED = 5;

/** Soft-iWARP's status for a send that met a closed TCP connection. */
const LOCAL_OPERATION_ERROR = 2;

// The other values of libibverbs' `enum ibv_wc_status` that have a message of their own.
const LOCAL_LENGTH_ERROR = 1;
const REMOTE_INVALID_REQUEST = 9;
const REMOTE_ACCESS_ERROR = 10;
const RETRIES_EXCEEDED = 12;
const RNR_RETRIES_EXCEEDED = 13;

/** Explains a failed work completion. Returns undefined if the status only means that the other side left. */
export function completionError(status: number, iwarp: boolean): RdmaError | undefined {
  if (status === FLUSHED || (iwarp && status === LOCAL_OPERATION_ERROR)) return undefined;
  const fail = (code: string, cause: string, remedy = "") =>
    new RdmaError(code, `${cause} (${addon().statusText(status)}). ${remedy}`.trimEnd(), { status });
  switch (status) {
    case LOCAL_LENGTH_ERROR:
      return fail("EMSGSIZE", "A message was larger than the receive buffer", "Raise maxMessageBytes.");
    case REMOTE_INVALID_REQUEST:
      return fail("EREMOTEACCESS", "The other side refused the request as too large or not allowed");
    case REMOTE_ACCESS_ERROR:
      return fail(
        "EREMOTEACCESS",
        "The remote memory is not registered for this operation",
        "Check the address, the length and the rkey.",
      );
    case RETRIES_EXCEEDED:
      return fail(
        "ETIMEDOUT",
        "The other side stopped answering",
        "Check the cable, and that the MTUs are equal.",
      );
    case RNR_RETRIES_EXCEEDED:
      return fail("ERNR", "The other side had no receive buffer ready", "Send more slowly.");
    default:
      return fail("EIO", "An RDMA operation failed");
  }
}

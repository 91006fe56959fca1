/** Something that is wrong, and what to do about it. */
export interface Fault {
  /** Scripts match this code, so it must not change. */
  code: string;
  cause: string;
  remedy: string;
}

/** One line of `doctor`'s report. */
export interface Finding {
  /** The name of the check. Scripts match it, so it must not change. */
  check:
    | "device"
    | "port"
    | "access"
    | "memlock"
    | "self"
    | "daemon"
    | "route"
    | "connect"
    | "small"
    | "full"
    | "loss";
  /** `fail` means that RDMA cannot work, and `warn` that it can work but something needs attention. */
  status: "ok" | "warn" | "fail";
  /** The fault's code, or null if there is no fault. */
  code: string | null;
  text: string;
  remedy: string | null;
  /** Only a `port` check has these details. */
  port?: PortDetails;
}

export interface PortDetails {
  device: string;
  port: number;
  kind: string;
  state: string;
  rate: string | null;
  /** The active RDMA MTU, or null if the device cannot be opened. */
  mtu: number | null;
  interfaces: { name: string; mtu: number | null; addresses: string[] }[];
  gids: { index: number; gid: string; type: string | null; netdev: string | null }[];
}

export function okFinding(check: Finding["check"], text: string): Finding {
  return { check, status: "ok", code: null, text, remedy: null };
}

export function faultFinding(
  check: Finding["check"],
  fault: Fault,
  status: "warn" | "fail" = "fail",
): Finding {
  return { check, status, code: fault.code, text: fault.cause, remedy: fault.remedy || null };
}

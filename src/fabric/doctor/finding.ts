import type { Fault } from "./port-faults.js";

/** One line of `doctor`'s report. */
export interface Finding {
  /** What was examined. Stable, for scripts. */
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
  /** `fail`: RDMA cannot work. `warn`: it can, with a handicap. */
  status: "ok" | "warn" | "fail";
  /** Names the fault; null if there is none. Stable, for scripts. */
  code: string | null;
  text: string;
  remedy: string | null;
  /** The facts of a `port` check. */
  port?: PortDetails;
}

export interface PortDetails {
  device: string;
  port: number;
  kind: string;
  state: string;
  rate: string | null;
  /** The RDMA MTU in force. Null if the device cannot be opened. */
  mtu: number | null;
  interfaces: { name: string; mtu: number | null; addresses: string[] }[];
  gids: { index: number; gid: string; type: string | null; netdev: string | null }[];
}

export function fine(check: Finding["check"], text: string): Finding {
  return { check, status: "ok", code: null, text, remedy: null };
}

export function faulty(check: Finding["check"], fault: Fault, status: "warn" | "fail" = "fail"): Finding {
  return { check, status, code: fault.code, text: fault.cause, remedy: fault.remedy || null };
}

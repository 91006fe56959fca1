import type { HostPort } from "../../text/host-port.js";
import type { Rate } from "./rate.js";

export type Security =
  /** Outgoing connections use the first key. Incoming connections may use any of them. */
  | { mode: "key"; keys: Buffer[] }
  | { mode: "insecure" }
  /** There is neither a key nor --insecure, so the daemon makes no links. */
  | { mode: "local" };

/** The daemon's settings, after the flags, the config file and the defaults have been merged and checked. */
export interface Settings {
  node: string;
  /** Empty with --no-listen. A host is an address, a name, an interface, an RDMA device, or "" for every address. */
  listen: HostPort[];
  /** Whether clients with a token may connect to the addresses in `listen`. */
  remoteClients: boolean;
  /** Hostlists are expanded and repeats removed. This node itself may be in the list. */
  peers: HostPort[];
  discover: boolean;
  security: Security;
  transport: "auto" | "rdma" | "tcp";
  tos: number | null;
  /** By the time the daemon starts, this folder exists and belongs to the daemon's user. */
  stateDir: string;
  /** By the time the daemon starts, the socket's folder exists. */
  socket: string;
  /** Whether every local user may connect, or only the daemon's own. */
  socketOpen: boolean;
  retainMs: number;
  retainBytes: number;
  retainFileBytes: number;
  /** The users who may call `import`, besides root and the daemon's own user. */
  importUsers: string[];
  /** The Unix group whose members administer, besides root and the daemon's own user. */
  adminGroup: string | null;
  /** How fast each user may send on this node, or null for no limit. */
  rateLimit: Rate | null;
  /** The room that this node's port faults are posted to, or null if they are not watched. */
  fabricAlerts: string | null;
}

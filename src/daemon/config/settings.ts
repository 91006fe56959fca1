import type { HostPort } from "../../text/host-port.js";

export type Security =
  /** The first key dials; all are accepted. */
  | { mode: "key"; keys: Buffer[] }
  | { mode: "insecure" }
  /** Neither a key nor --insecure: no links at all. */
  | { mode: "local" };

/** What the daemon runs with, once flags, config file and defaults are merged and checked. */
export interface Settings {
  node: string;
  /** Empty with --no-listen. A host is an address, a name, an interface, an RDMA device, or "" for every address. */
  listen: HostPort[];
  /** Expanded, each once. This node may be among them. */
  peers: HostPort[];
  discover: boolean;
  security: Security;
  transport: "auto" | "rdma" | "tcp";
  tos: number | null;
  /** It exists, and belongs to the daemon's user. */
  stateDir: string;
  /** Its folder exists. */
  socket: string;
  /** Whether every local user may connect, or only the daemon's own. */
  socketOpen: boolean;
  retainMs: number;
  retainBytes: number;
  retainFileBytes: number;
  /** Who may call `import`, besides root and the daemon's own user. */
  importUsers: string[];
}

export const serviceStateDir = "/var/lib/rdma-chat";
export const serviceSocket = "/run/rdma-chat/daemon.sock";
export const defaultConfigFile = "/etc/rdma-chat/config.toml";

/**
 * An ordinary user's daemon keeps its state in /var/tmp, because home folders are often on NFS and batch jobs
 * inherit a runtime folder that does not exist. Anyone can create this path, so check its owner before trusting it.
 */
export function userStateDir(uid: number): string {
  return `/var/tmp/rdma-chat-${uid}`;
}

/** The folder under which a user's config and systemd units are. */
export function userConfigHome(home: string, { XDG_CONFIG_HOME = "" } = process.env): string {
  return XDG_CONFIG_HOME.startsWith("/") ? XDG_CONFIG_HOME : `${home}/.config`;
}

/** The folder under which a user's programs keep what they need after a restart. */
export function userStateHome(home: string, { XDG_STATE_HOME = "" } = process.env): string {
  return XDG_STATE_HOME.startsWith("/") ? XDG_STATE_HOME : `${home}/.local/state`;
}

export function socketIn(stateDir: string): string {
  return `${stateDir}/daemon.sock`;
}

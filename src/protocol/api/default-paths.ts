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

export function socketIn(stateDir: string): string {
  return `${stateDir}/daemon.sock`;
}

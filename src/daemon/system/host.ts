import { createRequire } from "node:module";
import { resolve } from "node:path";

export interface PeerCredentials {
  uid: number;
  gid: number;
  pid: number;
}

interface HostAddon {
  peerCredentials(fd: number): PeerCredentials;
  userName(uid: number): Promise<string | null>;
  userId(name: string): Promise<number | null>;
  tryLock(fd: number): boolean;
  sendDatagram(path: string, text: string): boolean;
}

let loaded: HostAddon | undefined;

/** Throws the module loader's own error if the addon is missing or was built for another machine. */
export function loadHostAddon(): HostAddon {
  const folder = process.env.RDMA_CHAT_NATIVE_DIR;
  return createRequire(import.meta.url)(folder ? resolve(folder, "host.node") : "#native/host.node");
}

function addon(): HostAddon {
  try {
    loaded ??= loadHostAddon();
    return loaded;
  } catch (cause) {
    throw new Error("The native part of rdma-chat is not built for this machine. Run `npm run setup`.", {
      cause,
    });
  }
}

/** Identifies the process at the other end of a unix socket, as the kernel saw it when it connected. */
export function peerCredentials(fd: number): PeerCredentials {
  return addon().peerCredentials(fd);
}

/** Looks up a uid's login name through NSS. Returns null if it has none, and rejects if the lookup fails. */
export async function userName(uid: number): Promise<string | null> {
  // A number outside 32 bits would wrap around in C, where 2^32 would become root.
  return uid >>> 0 === uid ? addon().userName(uid) : null;
}

/** Looks up a login name's uid through NSS. Returns null if there is no such user. */
export async function userId(name: string): Promise<number | null> {
  // C would stop reading at the NUL, and find another user.
  return name.includes("\0") ? null : addon().userId(name);
}

/** Takes an exclusive flock, held until the fd closes. Returns false if another process holds it. */
export function tryLock(fd: number): boolean {
  return addon().tryLock(fd);
}

/** Sends systemd a state such as `READY=1`. Failures are ignored, and outside systemd it does nothing. */
export function notifySystemd(state: string): void {
  const path = process.env.NOTIFY_SOCKET;
  if (path) addon().sendDatagram(path, state);
}

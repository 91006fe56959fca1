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

function addon(): HostAddon {
  if (loaded) return loaded;
  const folder = process.env.RDMA_CHAT_NATIVE_DIR;
  try {
    loaded = createRequire(import.meta.url)(folder ? resolve(folder, "host.node") : "#native/host.node");
    return loaded as HostAddon;
  } catch (cause) {
    throw new Error("The native part of rdma-chat is not built for this machine. Run `npm run setup`.", {
      cause,
    });
  }
}

/** Who is at the other end of a connected unix socket, as the kernel saw it at connect time. */
export function peerCredentials(fd: number): PeerCredentials {
  return addon().peerCredentials(fd);
}

/** The login name of a uid through NSS, or null if it has none. Rejects if the directory cannot be asked. */
export async function userName(uid: number): Promise<string | null> {
  // Anything else would wrap around in C, and 2^32 would be root.
  return uid >>> 0 === uid ? addon().userName(uid) : null;
}

/** The uid of a login name through NSS, or null if there is no such user. */
export async function userId(name: string): Promise<number | null> {
  // C would stop reading at the NUL, and find another user.
  return name.includes("\0") ? null : addon().userId(name);
}

/** Takes an exclusive flock, held until the fd closes. False if someone else holds it. */
export function tryLock(fd: number): boolean {
  return addon().tryLock(fd);
}

/** Tells systemd a state such as `READY=1`. Best effort, and nothing at all outside systemd. */
export function notifySystemd(state: string): void {
  const path = process.env.NOTIFY_SOCKET;
  if (path) addon().sendDatagram(path, state);
}

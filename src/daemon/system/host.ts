import { createRequire } from "node:module";
import { resolve } from "node:path";
import { limits } from "../../limits.js";

export interface PeerCredentials {
  uid: number;
  gid: number;
  pid: number;
}

export interface UnixGroup {
  /** The name as the system spells it. A directory service also answers to other spellings. */
  name: string;
  gid: number;
}

interface HostAddon {
  peerCredentials(fd: number): PeerCredentials;
  userName(uid: number): Promise<string | null>;
  userId(name: string): Promise<number | null>;
  groupIds(user: string): Promise<number[] | null>;
  findGroup(name: string): Promise<UnixGroup | null>;
  tryLock(fd: number): boolean;
  setTcpUserTimeout(fd: number, ms: number): void;
  sendDatagram(path: string, text: string): boolean;
}

let loaded: HostAddon | undefined;

/** Returns a function that runs its tasks in order, and at most `max` of them at a time. */
function limitConcurrency(max: number): <T>(task: () => Promise<T>) => Promise<T> {
  const waiting = new Set<() => void>();
  let running = 0;
  return async (task) => {
    if (running < max) running++;
    else await new Promise<void>((resolve) => waiting.add(resolve));
    try {
      return await task();
    } finally {
      const [next] = waiting;
      if (next && waiting.delete(next)) next();
      else running--;
    }
  };
}

// Each look-up has a thread of its own. Names that users type must not queue ahead of the uid of a client that connects.
const uidLookup = limitConcurrency(limits.lookupThreads);
const userLookup = limitConcurrency(limits.lookupThreads);
const groupLookup = limitConcurrency(limits.lookupThreads);

/** Whether the uid is root's or the daemon's own. */
export function isRootOrSelf(uid: number): boolean {
  return uid === 0 || uid === process.getuid?.();
}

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
  return uid >>> 0 === uid ? uidLookup(() => addon().userName(uid)) : null;
}

/** Looks up a login name's uid through NSS. Returns null if there is no such user. */
export async function userId(name: string): Promise<number | null> {
  // C would stop reading at the NUL, and find another user.
  return name.includes("\0") ? null : userLookup(() => addon().userId(name));
}

/** Looks up the numbers of a login's primary and supplementary groups. Returns null if there is no such user. */
export async function groupIds(user: string): Promise<number[] | null> {
  return user.includes("\0") ? null : groupLookup(() => addon().groupIds(user));
}

/** Looks up a group by its name through NSS. Returns null if there is no such group. */
export async function findGroup(name: string): Promise<UnixGroup | null> {
  return name.includes("\0") ? null : groupLookup(() => addon().findGroup(name));
}

/** Takes an exclusive flock, held until the fd closes. Returns false if another process holds it. */
export function tryLock(fd: number): boolean {
  return addon().tryLock(fd);
}

/** Makes a TCP connection fail once the other side has acknowledged nothing for this long. */
export function setTcpUserTimeout(fd: number, ms: number): void {
  addon().setTcpUserTimeout(fd, ms);
}

/** Sends systemd a state such as `READY=1`. Failures are ignored, and outside systemd it does nothing. */
export function notifySystemd(state: string): void {
  const path = process.env.NOTIFY_SOCKET;
  if (path) addon().sendDatagram(path, state);
}

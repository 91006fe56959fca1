import { tryListen } from "./try-listen.js";

/** The size of `sun_path`. Node 20 pads a shorter name with zeros and Node 24 does not, so only a full name is the same in both. */
const addressBytes = 108;

export interface Lock {
  release(): void;
}

/**
 * Takes a lock for the whole machine, or returns null if it is held already. The name is short ASCII text.
 * The lock is an abstract socket, so the kernel frees it however this process ends.
 */
export async function tryLock(name: string): Promise<Lock | null> {
  const server = await tryListen({ path: `\0rdma-chat-${name}`.padEnd(addressBytes, ".") });
  if (!server) return null;
  server.unref();
  return { release: () => void server.close() };
}

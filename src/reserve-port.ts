import { randomInt } from "node:crypto";
import { once } from "node:events";
import { type Lock, tryLock } from "./lock.js";
import { tryListen } from "./try-listen.js";

/** These lie below Kubernetes' node ports, and below the ports that the kernel gives to outgoing connections. */
const ports = { first: 20_000, last: 29_999 };
const maxTries = 100;

export interface ReservedPort extends Lock {
  port: number;
}

async function isFree(host: string, port: number): Promise<boolean> {
  const server = await tryListen({ host, port });
  if (server) await once(server.close(), "close");
  return server !== null;
}

/**
 * Finds a free TCP port for a program that has yet to start. No other caller on this machine gets the same port,
 * even while nothing listens on it, until it is released or this process ends.
 */
export async function reservePort(host = "127.0.0.1"): Promise<ReservedPort> {
  for (let tries = 0; tries < maxTries; tries++) {
    const port = randomInt(ports.first, ports.last + 1);
    const lock = await tryLock(`port-${port}`);
    if (!lock) continue;
    let free = false;
    try {
      free = await isFree(host, port);
    } finally {
      if (!free) lock.release();
    }
    if (free) return { port, ...lock };
  }
  throw new Error(`No free port was found on ${host} from ${ports.first} to ${ports.last}.`);
}

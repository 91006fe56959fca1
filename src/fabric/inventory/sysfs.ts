import { readdir } from "node:fs/promises";
import { networkInterfaces } from "node:os";
import { compareNaturally } from "../../text/natural-order.js";
import { Backoff } from "./backoff.js";
import { ReaderPool } from "./reader-pool.js";

export interface InterfaceAddress {
  address: string;
  cidr: string | null;
}

/** The sources of information about a machine. Tests supply a fake one. */
export interface Machine {
  sysfs: string;
  interfaces(): Record<string, InterfaceAddress[] | undefined>;
}

export const localMachine: Machine = {
  // libibverbs honours the same variable.
  sysfs: process.env.SYSFS_PATH || "/sys",
  interfaces() {
    try {
      return networkInterfaces();
    } catch {
      // A sandbox may forbid netlink sockets.
      return {};
    }
  },
};

const backoff = new Backoff();
const readers = new ReaderPool();
process.once("exit", () => readers.stop());

/**
 * Returns null if the file is missing, fails, hangs or does not match `expected`. Devices come and go, and drivers
 * refuse attributes that do not apply.
 */
export function readAttribute(path: string, expected?: RegExp): Promise<string | null> {
  // A reader takes one path on each line.
  if (path.includes("\n")) return Promise.resolve(null);
  return backoff.read(path, async () => {
    const outcome = await readers.read(path);
    return typeof outcome === "object" && expected?.test(outcome.text) === false ? "failed" : outcome;
  });
}

/** Lets the files that kept failing be read again at once. */
export function forgetFailures(): void {
  backoff.forget();
}

/** Lists a folder, with numbers in names sorted by value. The kernel does so without asking the driver, so this needs no reader. */
export async function listFolder(folder: string): Promise<string[]> {
  return (await readdir(folder).catch(() => [])).sort(compareNaturally);
}

export function readNetAttribute(machine: Machine, netdev: string, name: string): Promise<string | null> {
  return readAttribute(`${machine.sysfs}/class/net/${netdev}/${name}`);
}

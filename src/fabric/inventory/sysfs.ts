import { readdirSync, readFileSync } from "node:fs";
import { networkInterfaces } from "node:os";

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

/**
 * Returns null if the file cannot be read. Devices come and go, and drivers refuse attributes that do not
 * apply.
 */
export function readAttribute(path: string): string | null {
  try {
    return readFileSync(path, "utf8").trim();
  } catch {
    return null;
  }
}

/**
 * Lists a folder, with numbers in names sorted by value. It avoids `localeCompare`, which would load ICU's
 * tables.
 */
export function listFolder(folder: string): string[] {
  const padded = (name: string) => name.replace(/\d+/g, (digits) => digits.padStart(10, "0"));
  try {
    return readdirSync(folder).sort((a, b) => (padded(a) < padded(b) ? -1 : 1));
  } catch {
    return [];
  }
}

export function readNetAttribute(machine: Machine, netdev: string, name: string): string | null {
  return readAttribute(`${machine.sysfs}/class/net/${netdev}/${name}`);
}

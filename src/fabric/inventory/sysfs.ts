import { readdirSync, readFileSync } from "node:fs";
import { networkInterfaces } from "node:os";

export interface InterfaceAddress {
  address: string;
  cidr: string | null;
}

/** Where the facts about a machine come from. Tests write their own. */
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

/** Null if it cannot be read: devices come and go, and drivers refuse attributes that do not apply. */
export function attribute(path: string): string | null {
  try {
    return readFileSync(path, "utf8").trim();
  } catch {
    return null;
  }
}

/** Sorted with numbers by value. `localeCompare` would load ICU's tables for this. */
export function entries(folder: string): string[] {
  const padded = (name: string) => name.replace(/\d+/g, (digits) => digits.padStart(10, "0"));
  try {
    return readdirSync(folder).sort((a, b) => (padded(a) < padded(b) ? -1 : 1));
  } catch {
    return [];
  }
}

export function netAttribute(machine: Machine, netdev: string, name: string): string | null {
  return attribute(`${machine.sysfs}/class/net/${netdev}/${name}`);
}

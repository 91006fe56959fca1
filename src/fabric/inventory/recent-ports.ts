// Remembers a machine's ports, so that a daemon can poll them without starting a reader or asking the firmware.
import { lstat } from "node:fs/promises";
import { limits } from "../../limits.js";
import { type Port, readPorts } from "./ports.js";
import { forgetFailures, listFolder, type Machine } from "./sysfs.js";

interface Reading {
  ports: Port[];
  devices: string;
  interfaces: string;
  readMs: number;
  /** When a reading last differed from the one before it. */
  changedMs: number;
}

const readings = new WeakMap<Machine, Reading>();
const pending = new WeakMap<Machine, Promise<Port[]>>();

/** A device that is removed and added again under one name has a new inode. No driver is asked for that. */
async function identifyDevices({ sysfs }: Machine): Promise<string> {
  const folder = `${sysfs}/class/infiniband`;
  const identify = async (name: string) =>
    `${name} ${(await lstat(`${folder}/${name}`).catch(() => null))?.ino}`;
  return String(await Promise.all((await listFolder(folder)).map(identify)));
}

async function refresh(machine: Machine, maxAgeMs: number): Promise<Port[]> {
  const last = readings.get(machine);
  const devices = await identifyDevices(machine);
  // An interface is listed only while it has a link, so a port that goes up or down shows here.
  const table = devices ? machine.interfaces() : {};
  const interfaces = JSON.stringify(table);
  const looksSame = last?.devices === devices && last.interfaces === interfaces;
  const readMs = performance.now();
  if (looksSame) {
    // One change is often followed by another, so a reading is trusted for as long as the ports had been steady.
    const fresh = readMs - last.readMs < Math.min(maxAgeMs, last.readMs - last.changedMs);
    // If an interface has a link while its port is not active, the table will not show the port's recovery.
    const lagging = last.ports.some(
      ({ state, netdevs: [own = ""] }) =>
        state !== "active" && state !== "unknown" && Object.hasOwn(table, own),
    );
    if (fresh && !lagging) return last.ports;
  } else if (last && last.devices !== devices) forgetFailures();

  const ports = await readPorts(machine);
  const steady = looksSame && JSON.stringify(ports) === JSON.stringify(last.ports);
  readings.set(machine, { ports, devices, interfaces, readMs, changedMs: steady ? last.changedMs : readMs });
  return ports;
}

/** Reads the ports again only if a device or an interface has changed, or the last reading has grown old. */
export function recentPorts(machine: Machine, maxAgeMs: number = limits.portsAgeMs): Promise<Port[]> {
  const ports = pending.get(machine) ?? refresh(machine, maxAgeMs).finally(() => pending.delete(machine));
  pending.set(machine, ports);
  return ports;
}

/** What `recentPorts` last found, for callers that cannot wait. */
export function lastReadPorts(machine: Machine): Port[] {
  return readings.get(machine)?.ports ?? [];
}

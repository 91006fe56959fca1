import type { ChildProcess } from "node:child_process";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { reservePort } from "../src/reserve-port.js";
import type { GuestPlan } from "./guest.js";
import { writeImage } from "./image.js";
import { cableSockets, qemuFlags } from "./qemu.js";
import { hasEnded, type RunFolder } from "./run-folder.js";

export const MAX_GUESTS = 9;
const BOOT_TIMEOUT_MS = 600_000;

async function waitDuringBoot(folder: RunFolder, name: string, qemu: ChildProcess, done: () => boolean) {
  const deadline = Date.now() + BOOT_TIMEOUT_MS;
  while (!done()) {
    if (hasEnded(qemu) || Date.now() > deadline) {
      throw new Error(
        `${name} did not boot (docs/lab.md lists what the lab needs):\n${folder.logTail(name)}`,
      );
    }
    await sleep(100);
  }
}

/** Opens the one SSH connection that all of a guest's commands share, because a handshake is slow in a guest. */
async function logIn(folder: RunFolder, name: string, qemu: ChildProcess, port: number): Promise<string[]> {
  await waitDuringBoot(folder, name, qemu, () => folder.logTail(name).includes("lab: ready"));
  const control = join(folder.path, `${name}.ssh`);
  const ssh = [
    "ssh",
    "-F",
    "none",
    "-S",
    control,
    "-e",
    "none",
    "-o",
    "LogLevel=ERROR",
    "-o",
    "BatchMode=yes",
  ];
  const trust = ["-o", "StrictHostKeyChecking=no", "-o", "UserKnownHostsFile=/dev/null"];
  const identity = ["-o", "IdentitiesOnly=yes", "-i", "key"];
  const master = folder.start(`${name}-ssh`, [
    ...ssh,
    ...trust,
    ...identity,
    "-MNp",
    `${port}`,
    "root@127.0.0.1",
  ]);
  await waitDuringBoot(folder, `${name}-ssh`, master, () => existsSync(control));
  // If the shared connection ends, a command must fail instead of trying port 22 of the host.
  return [...ssh, "-o", "ProxyCommand=false", `root@${name}`];
}

/** Boots `guests` emulated nodes, and returns once each takes commands. Guest 1 gets the `disk`. */
export async function boot(folder: RunFolder, guests: number, disk?: string): Promise<GuestPlan[]> {
  if (!Number.isInteger(guests) || guests < 1 || guests > MAX_GUESTS) {
    throw new Error(`the lab takes 1 to ${MAX_GUESTS} guests`);
  }
  writeImage(folder.path, guests, folder.shared);
  const started: { node: number; name: string; port: number; qemu: ChildProcess }[] = [];
  for (let node = 1; node <= guests; node++) {
    const { port } = await reservePort();
    const name = `node${node}`;
    const [hub] = started;
    const hubIsListening = () => cableSockets(node).every((socket) => existsSync(join(folder.path, socket)));
    if (hub) await waitDuringBoot(folder, hub.name, hub.qemu, hubIsListening);
    const flags = qemuFlags(node, guests, port, node === 1 ? disk : undefined);
    const qemu = folder.start(name, ["qemu-system-x86_64", ...flags]);
    started.push({ node, name, port, qemu });
  }
  return Promise.all(
    started.map(async ({ node, name, port, qemu }) => ({
      name,
      address: `192.0.2.${node}`,
      address6: `2001:db8::${node}`,
      plainAddress: `198.51.100.${node}`,
      port: 7471,
      netdev: "eth0",
      device: "rxe0",
      ssh: await logIn(folder, name, qemu, port),
      login: { keyFile: join(folder.path, "key"), port },
    })),
  );
}

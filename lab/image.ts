import { execFileSync } from "node:child_process";
import { chmodSync, cpSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { checkout, nodeFolder, searchPath } from "./paths.js";
import { quote } from "./shell.js";

export type Provider = "rxe" | "siw";

/** The folder with the kernel and its modules, which are fetched if they are not cached. */
export function kernelFolder(provider: Provider): string {
  return execFileSync("bash", [join(checkout, "lab/kernel.sh"), provider], {
    encoding: "utf8",
    stdio: ["ignore", "pipe", "inherit"],
  }).trim();
}

/** Writes what guests boot from into `folder`: `vmlinuz`, `initrd`, and the SSH `key` that they accept. */
export function writeImage(folder: string, guests: number, shared: string): void {
  const kernel = kernelFolder("rxe");
  const tree = join(folder, "initramfs");
  cpSync(join(kernel, "vmlinuz"), join(folder, "vmlinuz"));
  cpSync(join(kernel, "modules"), join(tree, "modules"), { recursive: true });
  cpSync(join(checkout, "lab/guest"), join(tree, "lab"), { recursive: true });
  cpSync(join(checkout, "lab/guest/init"), join(tree, "init"));
  cpSync("/bin/busybox", join(tree, "bin/busybox"), { dereference: true });
  chmodSync(join(tree, "lab"), 0o755);

  const key = join(folder, "key");
  execFileSync("ssh-keygen", ["-q", "-t", "ed25519", "-N", "", "-f", key]);
  mkdirSync(join(tree, "lab/root/.ssh"), { recursive: true, mode: 0o700 });
  writeFileSync(join(tree, "lab/root/.ssh/authorized_keys"), readFileSync(`${key}.pub`), { mode: 0o600 });

  const settings = Object.entries({ guests, shared, checkout, nodeFolder, PATH: searchPath });
  writeFileSync(
    join(tree, "lab/settings"),
    settings.map(([name, value]) => `${name}=${quote(value)}\n`).join(""),
  );
  execFileSync("sh", ["-c", "find . | cpio --create --quiet --format newc --owner 0:0 >../initrd"], {
    cwd: tree,
  });
}

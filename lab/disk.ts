import { execFileSync } from "node:child_process";
import { searchPath } from "./paths.js";

/** Where a guest that has a disk mounts it. */
export const DISK_FOLDER = "/mnt/disk";

/** Makes a raw image that holds an empty ext4 file system. The image is sparse, and making it needs no root. */
export function makeDisk(path: string, mebibytes: number): void {
  // The block size is that of a real partition. A small image would otherwise get 1 KiB blocks.
  const flags = ["-q", "-b", "4096", "-E", "lazy_itable_init=0"];
  execFileSync("mkfs.ext4", [...flags, path, `${mebibytes}M`], { env: { PATH: searchPath } });
}

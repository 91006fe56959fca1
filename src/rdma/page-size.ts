import { closeSync, openSync, readSync } from "node:fs";

let known: number | undefined;

/** The first mapping's entry is enough, and the kernel takes long to write out the rest. */
function readFirstMapping(): string {
  const file = openSync("/proc/self/smaps", "r");
  try {
    const start = Buffer.alloc(4096);
    return start.toString("latin1", 0, readSync(file, start));
  } finally {
    closeSync(file);
  }
}

/** The size of a memory page, which is the unit of pinning. It is taken to be 4 KiB if /proc does not say. */
export function pageBytes(): number {
  try {
    known ??= 1024 * Number(/^KernelPageSize: +(\d+) kB$/m.exec(readFirstMapping())?.[1] ?? 4);
    return known;
  } catch {
    return 4096;
  }
}

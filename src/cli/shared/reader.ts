import { fstatSync } from "node:fs";
import { createRequire } from "node:module";
import { resolve } from "node:path";

const checkMs = 250;

/**
 * Exits 0 once nobody reads stdout. A write would tell, but in a quiet room `tail | head -1` has none
 * to make, and Node cannot poll the writing end of a pipe.
 */
export function exitWithReader(): void {
  try {
    const stats = fstatSync(1);
    if (!stats.isFIFO() && !stats.isSocket()) return;
    const folder = process.env.RDMA_CHAT_NATIVE_DIR;
    const host: { hungUp(fd: number): boolean } = createRequire(import.meta.url)(
      folder ? resolve(folder, "host.node") : "#native/host.node",
    );
    const check = () => host.hungUp(1) && process.exit(0);
    check();
    setInterval(check, checkMs).unref();
  } catch {
    // With no addon, the next write finds out.
  }
}

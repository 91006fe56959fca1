// A producer's messages go to peers before the fsync. If the store then loses them, a retry would make a second copy.
// So producers belong to an epoch, which lasts through restarts and ends whenever a commit may have been lost.
import { existsSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { newId } from "../../system/new-id.js";

export const epochFile = "epoch";

/** The file needs no fsync, because it names the machine's boot and counts for nothing after a power cut. */
export function openEpoch(stateDir: string, hasLostWrites: boolean): string {
  const path = join(stateDir, epochFile);
  const fresh = newId();
  try {
    if (hasLostWrites) rmSync(path, { force: true });
    const boot = readFileSync("/proc/sys/kernel/random/boot_id", "latin1");
    const [epoch, savedBoot] = existsSync(path) ? readFileSync(path, "latin1").split(" ") : [];
    if (epoch && savedBoot === boot) return epoch;
    writeFileSync(path, `${fresh} ${boot}`, { mode: 0o600 });
  } catch {
    // The epoch then ends with this run, which is safe.
  }
  return fresh;
}

export function endEpoch(stateDir: string): void {
  try {
    rmSync(join(stateDir, epochFile), { force: true });
  } catch {
    // The daemon is already stopping because of its disk, and can do no more.
  }
}

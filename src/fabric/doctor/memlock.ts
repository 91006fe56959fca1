// Checks how much memory a process may pin. A service's limit is separate from the shell's.

import { readFileSync } from "node:fs";
import { pageBytes } from "../../rdma/page-size.js";
import { MIN_RING_BYTES } from "../../rdma/wire.js";
import { formatBytes } from "../../text/units.js";
import { type Finding, faultFinding, okFinding } from "./finding.js";

const CAP_IPC_LOCK = 14n;
/** From this limit up, the addon lets links share their completion queues. */
const SHARED_QUEUES_BYTES = 4 * 1024 * 1024;

/** What one link pins for the smallest rings and for its queues. Each takes whole pages of its own. */
function linkBytes(page: number, queues: number): number {
  return Math.max(2 * MIN_RING_BYTES, page) + Math.max(16 * 1024, queues * page);
}

/** Enough for a full mesh of 64 nodes. */
const recommendedBytes = (page: number) => Math.max(8 * 1024 * 1024, 64 * linkBytes(page, 2));

/** Returns null if the process has gone or is hidden. No driver is involved in /proc. */
export function readProcFile(path: string): string | null {
  try {
    return readFileSync(path, "utf8").trim();
  } catch {
    return null;
  }
}

/**
 * Reads a process's limit from its `folder` in /proc. Returns Infinity if there is none, or null if it cannot
 * be read.
 */
export function readMemlockLimit(folder: string): number | null {
  const limit = /^Max locked memory +(\S+)/m.exec(readProcFile(`${folder}/limits`) ?? "")?.[1];
  if (limit === undefined) return null;
  const capabilities = /^CapEff:\s*([0-9a-f]+)$/m.exec(readProcFile(`${folder}/status`) ?? "")?.[1] ?? "0";
  // CAP_IPC_LOCK lifts the limit, except inside a user namespace.
  const realRoot = /^0\s+0\s+4294967295$/.test(readProcFile(`${folder}/uid_map`) ?? "0 0 4294967295");
  const exempt = realRoot && ((BigInt(`0x${capabilities}`) >> CAP_IPC_LOCK) & 1n) === 1n;
  return exempt || limit === "unlimited" ? Number.POSITIVE_INFINITY : Number(limit);
}

export function checkMemlock(
  owner: "shell" | "daemon",
  bytes: number,
  links = 1,
  page = pageBytes(),
): Finding {
  const needed = links * linkBytes(page, bytes < SHARED_QUEUES_BYTES ? 2 : 1);
  const check = owner === "shell" ? "memlock" : "daemon";
  const size = Number.isFinite(bytes) ? formatBytes(bytes) : "unlimited";
  const limit = `${owner === "shell" ? "This shell's" : "The daemon's"} memlock limit is`;
  if (bytes >= Math.max(recommendedBytes(page), needed)) return okFinding(check, `${limit} ${size}.`);
  const shellRemedy =
    "`ulimit -l unlimited` (if that is refused, add `* - memlock unlimited` to /etc/security/limits.conf and log in again)";
  const remedy =
    owner === "shell"
      ? `Run ${shellRemedy}. A container needs \`--ulimit memlock=-1\`.`
      : `If the daemon is a systemd service, set LimitMEMLOCK=infinity with \`sudo systemctl edit rdma-chatd\`. Otherwise run ${shellRemedy}. Then restart the daemon.`;
  return bytes < needed
    ? faultFinding(check, {
        code: "memlock",
        cause: `${limit} ${size}, which is too low for ${links === 1 ? "even one link" : `its ${links} peers`}.`,
        remedy,
      })
    : faultFinding(
        check,
        {
          code: "memlock",
          cause: `${limit} ${size}, but a full mesh of 64 nodes needs ${formatBytes(recommendedBytes(page))}.`,
          remedy,
        },
        "warn",
      );
}

// Checks how much memory a process may pin. A service's limit is separate from the shell's.

import { formatBytes } from "../../text/units.js";
import { readAttribute } from "../inventory/sysfs.js";
import { type Finding, faultFinding, okFinding } from "./finding.js";

const CAP_IPC_LOCK = 14n;
/** What one link pins for the smallest rings, its queue pair and its completion queue. */
const ONE_LINK_BYTES = 32 * 1024;
/** Enough for a full mesh of 64 nodes. */
const RECOMMENDED_BYTES = 8 * 1024 * 1024;

/**
 * Reads a process's limit from its `folder` in /proc. Returns Infinity if there is none, or null if it cannot
 * be read.
 */
export function readMemlockLimit(folder: string): number | null {
  const limit = /^Max locked memory +(\S+)/m.exec(readAttribute(`${folder}/limits`) ?? "")?.[1];
  if (limit === undefined) return null;
  const capabilities = /^CapEff:\s*([0-9a-f]+)$/m.exec(readAttribute(`${folder}/status`) ?? "")?.[1] ?? "0";
  // CAP_IPC_LOCK lifts the limit, except inside a user namespace.
  const realRoot = /^0\s+0\s+4294967295$/.test(readAttribute(`${folder}/uid_map`) ?? "0 0 4294967295");
  const exempt = realRoot && ((BigInt(`0x${capabilities}`) >> CAP_IPC_LOCK) & 1n) === 1n;
  return exempt || limit === "unlimited" ? Number.POSITIVE_INFINITY : Number(limit);
}

export function checkMemlock(owner: "shell" | "daemon", bytes: number, links = 1): Finding {
  const check = owner === "shell" ? "memlock" : "daemon";
  const size = Number.isFinite(bytes) ? formatBytes(bytes) : "unlimited";
  const limit = `${owner === "shell" ? "This shell's" : "The daemon's"} memlock limit is`;
  if (bytes >= Math.max(RECOMMENDED_BYTES, links * ONE_LINK_BYTES))
    return okFinding(check, `${limit} ${size}.`);
  const shellRemedy =
    "`ulimit -l unlimited` (if that is refused, add `* - memlock unlimited` to /etc/security/limits.conf and log in again)";
  const remedy =
    owner === "shell"
      ? `Run ${shellRemedy}. A container needs \`--ulimit memlock=-1\`.`
      : `If the daemon is a systemd service, set LimitMEMLOCK=infinity with \`sudo systemctl edit rdma-chat\`. Otherwise run ${shellRemedy}. Then restart the daemon.`;
  return bytes < links * ONE_LINK_BYTES
    ? faultFinding(check, {
        code: "memlock",
        cause: `${limit} ${size}, which is too low for ${links === 1 ? "even one link" : `its ${links} peers`}.`,
        remedy,
      })
    : faultFinding(
        check,
        {
          code: "memlock",
          cause: `${limit} ${size}, but a full mesh of 64 nodes needs ${formatBytes(RECOMMENDED_BYTES)}.`,
          remedy,
        },
        "warn",
      );
}

// How much memory a process may pin. A service's limit has nothing to do with the shell's.

import { attribute } from "../inventory/sysfs.js";
import { type Finding, faulty, fine } from "./finding.js";

const CAP_IPC_LOCK = 14n;
/** A link with the smallest rings, its queue pair and its completion queue. */
const ONE_LINK_BYTES = 32 * 1024;
/** Enough for a full mesh of 64 nodes. */
const AMPLE_BYTES = 8 * 1024 * 1024;

/** Infinity if nothing limits the process; null if it cannot be seen. `folder` is its folder in /proc. */
export function memlockOf(folder: string): number | null {
  const limit = /^Max locked memory +(\S+)/m.exec(attribute(`${folder}/limits`) ?? "")?.[1];
  if (limit === undefined) return null;
  const capabilities = /^CapEff:\s*([0-9a-f]+)$/m.exec(attribute(`${folder}/status`) ?? "")?.[1] ?? "0";
  // The capability lifts the limit, but not for the root of a user namespace.
  const realRoot = /^0\s+0\s+4294967295$/.test(attribute(`${folder}/uid_map`) ?? "0 0 4294967295");
  const exempt = realRoot && ((BigInt(`0x${capabilities}`) >> CAP_IPC_LOCK) & 1n) === 1n;
  return exempt || limit === "unlimited" ? Number.POSITIVE_INFINITY : Number(limit);
}

export function judgeMemlock(whose: "shell" | "daemon", bytes: number, links = 1): Finding {
  const check = whose === "shell" ? "memlock" : "daemon";
  const size =
    bytes % 2 ** 20 === 0 && bytes > 0 ? `${bytes / 2 ** 20} MiB` : `${Math.floor(bytes / 1024)} KiB`;
  const limit = `${whose === "shell" ? "This shell's" : "The daemon's"} memlock limit is`;
  if (bytes >= Math.max(AMPLE_BYTES, links * ONE_LINK_BYTES))
    return fine(check, `${limit} ${Number.isFinite(bytes) ? size : "unlimited"}.`);
  const forShells =
    "`ulimit -l unlimited` (if refused, add `* - memlock unlimited` to /etc/security/limits.conf and log in again)";
  const remedy =
    whose === "shell"
      ? `Run ${forShells}. A container needs \`--ulimit memlock=-1\`.`
      : `For the service, set LimitMEMLOCK=infinity with \`sudo systemctl edit rdma-chat\`; else run ${forShells}. Then restart the daemon.`;
  return bytes < links * ONE_LINK_BYTES
    ? faulty(check, {
        code: "memlock",
        cause: `${limit} ${size}: too low for ${links === 1 ? "even one link" : `its ${links} peers`}.`,
        remedy,
      })
    : faulty(
        check,
        { code: "memlock", cause: `${limit} ${size}: a mesh of 64 nodes needs 8 MiB.`, remedy },
        "warn",
      );
}

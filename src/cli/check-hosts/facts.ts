// What a bug report needs to know about a host, apart from its adapters.
import { execFile } from "node:child_process";
import { readFile } from "node:fs/promises";
import { hostname, machine, release } from "node:os";
import { promisify } from "node:util";
import { version } from "../../version.js";

/** A file that cannot be read costs only its own fact. */
export const readOrEmpty = (path: string) => readFile(path, "utf8").catch(() => "");

export async function describeSystem(): Promise<string[]> {
  const [system, limits, pageSize] = await Promise.all([
    readOrEmpty("/etc/os-release"),
    readOrEmpty("/proc/self/limits"),
    promisify(execFile)("getconf", ["PAGESIZE"]).then(
      ({ stdout }) => stdout.trim(),
      () => "unknown",
    ),
  ]);
  const limit = (name: string) => new RegExp(`^Max ${name} +(\\S+)`, "m").exec(limits)?.[1] ?? "unknown";
  const distribution = /^PRETTY_NAME="?(.*?)"?$/m.exec(system)?.[1] ?? "unknown distribution";
  return [
    `rdma-chat ${version} on ${hostname()}, Node ${process.versions.node}, ${process.getuid?.() === 0 ? "root" : "not root"}`,
    `${distribution}, kernel ${release()}, ${machine()}, page size ${pageSize}`,
    `Limits: memlock ${limit("locked memory")}, open files ${limit("open files")}`,
  ];
}

import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { daemonBin, Program, startNode } from "../support/cluster.js";

export const uids = { "cy@ad.example": 54_001, "ed fox": 54_002, DEE: 54_003, maya: 54_004, zelda: 54_005 };

/** The daemon has a mount namespace of its own, in which /etc/passwd has these logins too. */
export async function startWithLogins() {
  const node = await startNode({ start: false });
  const passwd = join(node.dir, "passwd");
  const lines = Object.entries(uids).map(([name, uid]) => `${name}:x:${uid}:${uid}::/:/bin/false\n`);
  writeFileSync(passwd, readFileSync("/etc/passwd", "utf8") + lines.join(""));
  const script = 'mount --bind "$0" /etc/passwd && exec "$@"';
  const command = ["-m", "sh", "-c", script, passwd, process.execPath, daemonBin, ...node.flags];
  await new Program("unshare", command).waitFor(/"event":"ready"/);
  return node;
}

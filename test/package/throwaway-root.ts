import { tmpdir } from "node:os";
import { tempDir } from "../support/cleanup.js";
import { Program } from "../support/program.js";

const setUp = `mount -t tmpfs none "$0"; cd "$0"; mkdir changes work root
  mount -t overlay -o lowerdir=/,upperdir=changes,workdir=work none root
  mount -t proc none root/proc; mount --rbind /dev root/dev; mount -t tmpfs none root/run
  for folder; do mkdir -p "root$folder"; mount --bind "$folder" "root$folder"; done
  exec chroot root sh -c 'echo ready; exec cat'`;

/**
 * Makes a view of this machine that has no network and no running systemd, and keeps its writes in memory.
 * It shares only the checkout and the temporary folder. Returns the command line that runs a program in it. Needs root.
 */
export async function throwawayRoot(): Promise<string[]> {
  const shared = [tmpdir(), process.cwd()];
  const holder = new Program("unshare", ["--mount", "--net", "sh", "-ec", setUp, tempDir(), ...shared]);
  await holder.waitFor(/^ready$/m);
  return ["nsenter", "--target", `${holder.pid}`, "--mount", "--net", "--root", "--wd"];
}

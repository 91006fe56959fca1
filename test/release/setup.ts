import { execFileSync, spawnSync } from "node:child_process";
import { chmodSync, lstatSync, mkdirSync } from "node:fs";
import { join, resolve } from "node:path";
import { releases } from "./releases.js";

/** All worktrees share this folder. It is not in the home folder, which other users may be unable to enter. */
function cacheFolder(): string {
  const uid = process.getuid?.();
  const folder = resolve(process.env.RDMA_CHAT_RELEASE_CACHE || `/var/tmp/rdma-chat-releases-${uid}`);
  if (mkdirSync(folder, { recursive: true })) chmodSync(folder, 0o755);
  const { uid: owner, mode } = lstatSync(folder);
  if (owner === uid && (mode & 0o022) === 0) return folder;
  throw new Error(`Another user can change ${folder}. Set RDMA_CHAT_RELEASE_CACHE to a folder of your own.`);
}

function prepare({ version, commit }) {
  const cwd = import.meta.dirname;
  if (spawnSync("git", ["cat-file", "-e", `${commit}^{commit}`], { cwd }).status !== 0) {
    const missing =
      `Release ${version} cannot be tested, because git does not find commit ${commit.slice(0, 7)} here. ` +
      "Use a full clone, or run `git fetch --unshallow` in a shallow one.";
    console.warn(missing);
    return { version, missing };
  }
  const root = join(cacheFolder(), `${commit}-${process.arch}-abi${process.versions.modules}`);
  execFileSync("bash", ["build.sh", commit, root], { cwd, stdio: ["ignore", "inherit", "inherit"] });
  return { version, root };
}

/** Builds each release that is not in the cache yet, and tells the tests where it is. */
export default function setup(project) {
  project.provide("releases", releases.map(prepare));
}

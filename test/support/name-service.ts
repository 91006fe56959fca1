import { execFileSync } from "node:child_process";
import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { tempDir } from "./cleanup.js";

export const uids = { ann: 55_001, bob: 55_002, eve: 55_003, "ed fox": 55_004, "%team": 55_005 };

/**
 * Users and groups that exist only for the daemons that are started with `options`, each in a mount namespace of its
 * own. Every user's primary group has their uid as its number.
 */
export class NameService {
  readonly #dir = tempDir();
  readonly #gids = new Map<string, number>([["anns-own", uids.ann]]);
  readonly options;

  /** With `directory`, the NSS module in nss-directory.c is asked after the files. */
  constructor(groups: Record<string, string[]>, { directory = false, users = uids } = {}) {
    const dir = this.#dir;
    const logins = Object.entries(users).map(([name, uid]) => `${name}:x:${uid}:${uid}::/:/bin/false\n`);
    writeFileSync(join(dir, "passwd"), readFileSync("/etc/passwd", "utf8") + logins.join(""));
    const sources = directory ? "files directory" : "files";
    writeFileSync(join(dir, "nsswitch.conf"), `passwd: ${sources}\ngroup: ${sources}\nhosts: files\n`);
    this.setGroups(groups);
    if (directory) {
      const source = join(import.meta.dirname, "nss-directory.c");
      const output = join(dir, "libnss_directory.so.2");
      execFileSync("cc", ["-shared", "-fPIC", `-DHANG_FILE="${join(dir, "hang")}"`, "-o", output, source]);
    }
    const script =
      'for f in passwd group nsswitch.conf; do mount --bind "$0/$f" /etc/$f || exit; done; exec "$@"';
    this.options = { wrapper: ["unshare", "-m", "sh", "-c", script, dir], env: { LD_LIBRARY_PATH: dir } };
  }

  /** Replaces the groups and their members. A group keeps its number. */
  setGroups(groups: Record<string, string[]>): void {
    const lines = Object.entries({ "anns-own": [], ...groups }).map(([name, members]) => {
      if (!this.#gids.has(name)) this.#gids.set(name, 100_000 + this.#gids.size);
      return `${name}:x:${this.#gids.get(name)}:${members}\n`;
    });
    writeFileSync(join(this.#dir, "group"), lines.join(""));
  }

  /** Makes every call to the directory hang, until the returned function is called. */
  hang(): () => void {
    writeFileSync(join(this.#dir, "hang"), "");
    return () => rmSync(join(this.#dir, "hang"));
  }
}

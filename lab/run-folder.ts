import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { chmodSync, closeSync, mkdirSync, mkdtempSync, openSync, readFileSync, realpathSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

export const hasEnded = (child: ChildProcess): boolean =>
  child.exitCode !== null || child.signalCode !== null;

/** One lab's folder and processes. They are removed when this process ends, even by SIGKILL. */
export class RunFolder {
  readonly path = realpathSync(mkdtempSync(join(tmpdir(), "rdma-lab-")));
  readonly shared = join(this.path, "shared");
  readonly #children: ChildProcess[] = [];
  // The cleaner waits for its stdin to close, which happens however this process ends.
  readonly #cleaner = spawn("sh", ["-c", 'read -r _; rm -rf "$0" || { sleep 1; rm -rf "$0"; }', this.path], {
    detached: true,
    stdio: ["pipe", "ignore", "ignore"],
  });

  constructor() {
    mkdirSync(this.shared);
    chmodSync(this.shared, 0o777);
  }

  /** Starts a program in the folder, with its output in the log called `name`. */
  start(name: string, command: string[]): ChildProcess {
    const log = openSync(join(this.path, `${name}.log`), "w");
    const child = spawn("setpriv", ["--pdeathsig", "KILL", ...command], {
      cwd: this.path,
      detached: true,
      stdio: ["ignore", log, log],
    });
    closeSync(log);
    this.#children.push(child);
    return child;
  }

  logTail(name: string): string {
    return readFileSync(join(this.path, `${name}.log`), "utf8").slice(-3000);
  }

  async close(): Promise<void> {
    const running = this.#children.filter((child) => !hasEnded(child));
    for (const child of running) child.kill("SIGKILL");
    await Promise.all(running.map((child) => once(child, "exit")));
    this.#cleaner.stdin.end();
    if (!hasEnded(this.#cleaner)) await once(this.#cleaner, "exit");
  }
}

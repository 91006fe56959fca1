import { type ChildProcess, spawn } from "node:child_process";
import { PassThrough } from "node:stream";

const SSH_FAILED = 255;
const MAX_TRIES = 8;

/**
 * One run of a guest's command line, whose script must print something before it does anything else.
 * Dropbear 2022.82 to 2024.85 closes a session that opens just as another ends, so a silent one is opened again.
 */
export class SshSession {
  /** Input is held back until the script has printed something, so that a dropped session loses none of it. */
  readonly stdin = new PassThrough();
  readonly stdout = new PassThrough();
  readonly stderr = new PassThrough();
  readonly status: Promise<number>;
  #child: ChildProcess | undefined;

  constructor(argv: string[]) {
    // A command need not read its input.
    this.stdin.on("error", () => {});
    this.status = new Promise((resolve) => this.#open(argv, 1, resolve));
  }

  kill(): void {
    this.#child?.kill();
  }

  #open(argv: string[], tries: number, onEnd: (status: number) => void): void {
    const child = spawn(argv[0] ?? "", argv.slice(1));
    this.#child = child;
    let silent = true;
    child.stdin.on("error", () => {});
    child.stdout.once("data", () => this.stdin.pipe(child.stdin));
    for (const name of ["stdout", "stderr"] as const) {
      child[name].once("data", () => {
        silent = false;
      });
      child[name].pipe(this[name], { end: false });
    }
    child.on("close", (status) => {
      if (silent && status === SSH_FAILED && !child.killed && tries < MAX_TRIES) {
        this.#open(argv, tries + 1, onEnd);
        return;
      }
      this.stdout.end();
      this.stderr.end();
      onEnd(status ?? SSH_FAILED);
    });
  }
}

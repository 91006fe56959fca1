import { type ChildProcess, fork } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { sleep } from "../shared/timeouts.js";
import { endOf, keepTail } from "./child.js";
import type { Answer, Request } from "./tasks.js";

/** Leaves room for the rest of the daemon's socket path, which is limited to 107 bytes. */
const maxTempDirBytes = 60;
/** A process that is stuck in a driver outlives SIGKILL, so the wait for it has a limit. */
const deathWaitMs = 2000;

/** The agent's worker, with a scratch folder and a process group that hold all that it makes and starts. */
export class WorkerProcess {
  readonly #folder = mkdtempSync(
    join(Buffer.byteLength(tmpdir()) > maxTempDirBytes ? "/tmp" : tmpdir(), "rdma-chat-check-"),
  );
  readonly #child: ChildProcess;
  readonly #waiting = new Map<number, (answer: Answer) => void>();
  readonly #lastWords: Promise<string>;

  constructor() {
    this.#child = fork(new URL("./worker.js", import.meta.url), [this.#folder], {
      detached: true,
      stdio: ["ignore", "ignore", "pipe", "ipc"],
    });
    this.#child.on("message", (answer: Answer) => {
      this.#waiting.get(answer.id)?.(answer);
      this.#waiting.delete(answer.id);
    });
    const output = keepTail(this.#child.stderr);
    this.#lastWords = endOf(this.#child).then((end) => `The checking process ${end}.\n${output()}`.trim());
  }

  ask(request: Request): Promise<Answer> {
    return new Promise((resolve) => {
      this.#waiting.set(request.id, resolve);
      this.#lastWords.then((error) => resolve({ id: request.id, error }));
      // A send fails only if the worker has ended, and the line above reports that.
      this.#child.send(request, () => {});
    });
  }

  async stop(): Promise<void> {
    const deadline = performance.now() + deathWaitMs;
    while (this.#killGroup() && performance.now() < deadline) await sleep(20);
    rmSync(this.#folder, { recursive: true, force: true, maxRetries: 5 });
  }

  /** Returns false once the group is empty. */
  #killGroup(): boolean {
    try {
      return this.#child.pid !== undefined && process.kill(-this.#child.pid, "SIGKILL");
    } catch {
      return false;
    }
  }
}

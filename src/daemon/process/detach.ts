import assert from "node:assert";
import { fork } from "node:child_process";
import { once } from "node:events";
import { fstatSync, openSync, renameSync, statSync } from "node:fs";
import { join } from "node:path";
import { ChatError, type ErrorCode, messageOf } from "../../errors.js";
import { escapeControls } from "../../text/display.js";
import type { Flags } from "../config/flags.js";
import type { Config } from "../config/load.js";

/** The parent reads the files and passes the result on, because a pipe among them can be read only once. */
export interface StartupData {
  flags: Flags;
  config: Config;
}

type StartupReport =
  { state: "awaiting-config" | "ready" } | { state: "failed"; code: ErrorCode; message: string };

const maxLogFileBytes = 8 * 1024 * 1024;

function openLogFile(path: string): number {
  const size = statSync(path, { throwIfNoEntry: false })?.size ?? 0;
  if (size > maxLogFileBytes) renameSync(path, `${path}.1`);
  return openSync(path, "a", 0o600);
}

/** Starts the daemon in the background, detached from the terminal, and resolves once its socket answers. */
export async function detach(startup: StartupData): Promise<void> {
  const { node, stateDir, socket } = startup.config.settings;
  // Holding a pipe or a terminal open would hang the ssh, pdsh or $(...) that started the daemon.
  const logFile = fstatSync(1).isFile() ? null : join(stateDir, "daemon.log");
  const output = logFile ? openLogFile(logFile) : 1;
  const child = fork(process.argv[1] ?? "", process.argv.slice(2), {
    cwd: "/",
    detached: true,
    env: { ...process.env, RDMA_CHAT_DETACHED: "1" },
    serialization: "advanced",
    stdio: ["ignore", output, output, "ipc"],
  });
  await new Promise<void>((resolve, reject) => {
    child.on("message", (report: StartupReport) => {
      if (report.state === "failed") reject(new ChatError(report.code, report.message));
      else if (report.state === "ready") resolve();
      else child.send(startup);
    });
    child.on("error", reject);
    child.on("close", () =>
      reject(new Error(`The daemon exited while it was starting. See ${logFile ?? "its log"}.`)),
    );
  });
  if (process.stdout.isTTY) {
    console.log(
      escapeControls(`rdma-chatd is running as ${node}, with pid ${child.pid}. Its log is ${logFile}`),
    );
  } else if (logFile) {
    console.log(JSON.stringify({ event: "detached", node, pid: child.pid, socket, logFile }));
  }
}

/** The detached daemon's end of the IPC channel to the process that started it. */
export class ParentChannel {
  async receiveStartupData(): Promise<StartupData> {
    const received = once(process, "message");
    await this.#send({ state: "awaiting-config" });
    return (await received)[0];
  }

  async reportReady(): Promise<void> {
    await this.#send({ state: "ready" });
  }

  async reportFailure(error: unknown): Promise<void> {
    const code = error instanceof ChatError ? error.code : "internal";
    await this.#send({ state: "failed", code, message: messageOf(error) });
  }

  /** Never rejects, because the daemon must keep running even if the parent has gone. */
  #send(report: StartupReport): Promise<unknown> {
    const send = process.send?.bind(process);
    assert(send, "a detached daemon has an IPC channel");
    return new Promise((resolve) => send(report, undefined, {}, resolve));
  }
}

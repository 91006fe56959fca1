import { fork } from "node:child_process";
import { once } from "node:events";
import { fstatSync, openSync, renameSync, statSync } from "node:fs";
import { join } from "node:path";
import { ChatError, type ErrorCode, messageOf } from "../../errors.js";
import { escapeControls } from "../../text/display.js";
import type { Flags } from "../config/flags.js";
import type { Config } from "../config/load.js";

/** The parent reads the files, since a pipe such as `<(scontrol show hostnames)` can be read only once. */
export interface Handover {
  flags: Flags;
  config: Config;
}

type Report = { state: "listening" | "ready" } | { state: "failed"; code: ErrorCode; message: string };

const logFileBytes = 8 * 1024 * 1024;

function openLogFile(path: string): number {
  const size = statSync(path, { throwIfNoEntry: false })?.size ?? 0;
  if (size > logFileBytes) renameSync(path, `${path}.1`);
  return openSync(path, "a", 0o600);
}

/** Starts the daemon in a session of its own, and resolves once its socket answers. */
export async function detach(handover: Handover): Promise<void> {
  const { node, stateDir, socket } = handover.config.settings;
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
    child.on("message", (report: Report) => {
      if (report.state === "failed") reject(new ChatError(report.code, report.message));
      else if (report.state === "ready") resolve();
      else child.send(handover);
    });
    child.on("error", reject);
    child.on("close", () =>
      reject(new Error(`The daemon ended as it started. See ${logFile ?? "its log"}.`)),
    );
  });
  if (process.stdout.isTTY) {
    console.log(escapeControls(`rdma-chatd runs as ${node}, with pid ${child.pid}. Its log is ${logFile}`));
  } else if (logFile) {
    console.log(JSON.stringify({ event: "detached", node, pid: child.pid, socket, logFile }));
  }
}

/** The daemon's end of the line to the process that detached it. */
export class Parent {
  async handover(): Promise<Handover> {
    const arriving = once(process, "message");
    await this.tell({ state: "listening" });
    return (await arriving)[0];
  }

  async ready(): Promise<void> {
    await this.tell({ state: "ready" });
  }

  async failed(error: unknown): Promise<void> {
    const code = error instanceof ChatError ? error.code : "internal";
    await this.tell({ state: "failed", code, message: messageOf(error) });
  }

  /** The parent may be gone, which is no fault of the daemon's. */
  private tell(report: Report): Promise<unknown> {
    return new Promise((resolve) => process.send?.(report, undefined, {}, resolve));
  }
}

import { readFileSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect } from "vitest";
import { cleanUp, tempDir } from "../support/cleanup.js";
import { chatBin, type Outcome, Program, type ProgramOptions } from "../support/program.js";

const programs = tempDir();
for (const name of ["rdma-chat", "rdma-chatd", "rdma-chat-mail"]) {
  symlinkSync(join(dirname(chatBin), `${name}.js`), join(programs, name));
}

export const path = `${programs}:${dirname(process.execPath)}:${process.env.PATH}`;
export const noDaemon = { socket: join(programs, "absent.sock") };
export const silent = { status: 0, signal: null, stdout: "", stderr: "" };

/** Starts a program with the rdma-chat commands on its PATH. What it leaves behind ends with the test. */
export function launch(
  { socket }: { socket: string },
  words: string[],
  options: ProgramOptions = {},
): Program {
  const env = { PATH: path, RDMA_CHAT_SOCKET: socket, ...options.env };
  const program = new Program("setsid", words, { ...options, env });
  cleanUp(() => isAlive(-program.pid) && process.kill(-program.pid, "SIGKILL"));
  return program;
}

export function startShell(node: { socket: string }, script: string, options?: ProgramOptions): Program {
  return launch(node, ["bash", "--norc", "-o", "pipefail", "-c", script], options);
}

export function sh(node: { socket: string }, script: string, options?: ProgramOptions): Promise<Outcome> {
  return startShell(node, script, { input: "", ...options }).exited;
}

/** Runs a command line on a pseudo-terminal. Its stdin is the keyboard. */
export function inTerminal(node: { socket: string }, line: string, options: ProgramOptions = {}): Program {
  const env = {
    SHELL: "/bin/sh",
    TERM: "xterm-256color",
    NO_COLOR: undefined,
    CI: undefined,
    ...options.env,
  };
  return launch(node, ["script", "-qec", `stty cols 120 rows 30; ${line}`, "/dev/null"], { ...options, env });
}

/** A zombie that nobody reaps counts as gone. A negative number is a process group. */
export function isAlive(pid: number): boolean {
  try {
    return pid < 0 ? process.kill(pid, 0) : !/\) Z /.test(readFileSync(`/proc/${pid}/stat`, "utf8"));
  } catch {
    return false;
  }
}

export function jsonLines({ stdout }: { stdout: string }) {
  return stdout
    .split("\n")
    .slice(0, -1)
    .map((line) => JSON.parse(line));
}

export function textsOf(outcome: { stdout: string }): string[] {
  return jsonLines(outcome).map(({ text }) => text);
}

/** The status, and a line or two on stderr that match. */
export function expectFailure(outcome: Outcome, status: number, words: RegExp): void {
  expect(outcome).toMatchObject({ status, stderr: expect.stringMatching(words) });
  expect(outcome.stderr).toMatch(/^rdma-chat: .+\n(.+\n)?$/);
}

export function memoryBytes(pid: number, field: "VmRSS" | "VmHWM"): number {
  const [, kib] = new RegExp(`${field}:\\s+(\\d+)`).exec(readFileSync(`/proc/${pid}/status`, "utf8")) ?? [];
  return Number(kib) * 1024;
}

import { type ChildProcess, spawn } from "node:child_process";
import { readdirSync, readFileSync, readlinkSync } from "node:fs";
import { constants } from "node:os";
import { codeOf, messageOf } from "../../errors.js";
import type { Capture } from "./capture.js";

export interface ChildResult {
  /** The exit status, as a shell would report it. */
  status: number;
  signal?: NodeJS.Signals;
  /** Why the command could not be started. */
  failure?: string;
}

const forwardedSignals = ["SIGHUP", "SIGINT", "SIGQUIT", "SIGTERM", "SIGUSR1", "SIGUSR2", "SIGALRM"] as const;

/** Whether the terminal sends Ctrl-C straight to this process group, which includes the command. */
export function inForeground(): boolean {
  try {
    const stat = readFileSync("/proc/self/stat", "utf8");
    const [, , group, , , terminalGroup] = stat.slice(stat.lastIndexOf(")") + 2).split(" ");
    return group === terminalGroup;
  } catch {
    return false;
  }
}

function descriptorTarget(fd: string): string {
  try {
    return readlinkSync(`/proc/self/fd/${fd}`);
  } catch {
    return "";
  }
}

/**
 * Lists the descriptors above 2 to pass on. By default Node would close what the shell opened with `3>file`,
 * and the socket that an MPI launcher gives each rank. Node's own descriptors are left out: the anonymous
 * ones, pipes of which it holds both ends, and libuv's spare /dev/null.
 */
export function inheritedDescriptors(): (number | "ignore")[] {
  const slots: (number | "ignore")[] = [];
  try {
    const open = readdirSync("/proc/self/fd").map((fd) => ({ fd: Number(fd), target: descriptorTarget(fd) }));
    const firstOwn = Math.min(
      ...open.filter(({ target }) => target.startsWith("anon_inode:")).map(({ fd }) => fd),
    );
    for (const { fd, target } of open) {
      if (target === "/dev/null" && fd > firstOwn) continue;
      const ends = open.filter((other) => other.target === target);
      const ownPipe = target.startsWith("pipe:") && ends.length > 1 && ends.every((end) => end.fd > 2);
      if (fd > 2 && target && !target.startsWith("anon_inode:") && !ownPipe) slots[fd - 3] = fd;
    }
  } catch {
    // Without /proc, the command gets only stdin, stdout and stderr.
  }
  return Array.from(slots, (slot) => slot ?? "ignore");
}

function startFailure(error: unknown): ChildResult {
  if (codeOf(error) === "ENOENT") return { status: 127, failure: "command not found" };
  return { status: 126, failure: codeOf(error) === "EACCES" ? "permission denied" : messageOf(error) };
}

/** The signal handlers stay installed afterwards, so that a second SIGTERM cannot cut off the notification. */
export function runChild(
  [program = "", ...args]: string[],
  descriptors: (number | "ignore")[],
  capture: Capture | undefined,
): Promise<ChildResult> {
  return new Promise((resolve) => {
    let child: ChildProcess | undefined;
    for (const signal of forwardedSignals) {
      const fromKeyboard = signal === "SIGINT" || signal === "SIGQUIT";
      // The command already got this key from the terminal, and many programs skip their clean-up on a second one.
      process.on(signal, () => (fromKeyboard && inForeground()) || child?.kill(signal));
    }
    try {
      child = spawn(program, args, { stdio: [0, ...(capture?.stdio ?? [1, 2]), ...descriptors] });
      child.on("error", (error) => child?.pid === undefined && resolve(startFailure(error)));
      child.on("exit", (status, signal) =>
        resolve(signal ? { status: 128 + constants.signals[signal], signal } : { status: status ?? 1 }),
      );
    } catch (error) {
      resolve(startFailure(error));
    }
    capture?.start(child);
  });
}

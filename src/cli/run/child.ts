import { type ChildProcess, spawn } from "node:child_process";
import { readdirSync, readFileSync, readlinkSync } from "node:fs";
import { constants } from "node:os";
import { codeOf, messageOf } from "../../errors.js";
import type { Capture } from "./capture.js";

export interface Ending {
  /** As a shell would give it. */
  status: number;
  signal?: NodeJS.Signals;
  /** Why it never started. */
  failure?: string;
}

const passedOn = ["SIGHUP", "SIGINT", "SIGQUIT", "SIGTERM", "SIGUSR1", "SIGUSR2", "SIGALRM"] as const;

/** Whether Ctrl-C reaches this process group, and so the command, straight from a terminal. */
export function inForeground(): boolean {
  try {
    const stat = readFileSync("/proc/self/stat", "utf8");
    const [, , group, , , terminalGroup] = stat.slice(stat.lastIndexOf(")") + 2).split(" ");
    return group === terminalGroup;
  } catch {
    return false;
  }
}

function targetOf(fd: string): string {
  try {
    return readlinkSync(`/proc/self/fd/${fd}`);
  } catch {
    return "";
  }
}

/**
 * Node would close what the shell opened with `3>file`, and the socket that an MPI launcher hands each
 * rank. Its own descriptors are anonymous, pipes of which it holds both ends, or libuv's spare /dev/null.
 */
export function inheritedDescriptors(): (number | "ignore")[] {
  const slots: (number | "ignore")[] = [];
  try {
    const open = readdirSync("/proc/self/fd").map((fd) => ({ fd: Number(fd), target: targetOf(fd) }));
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
    // With no /proc, the command gets the usual three.
  }
  return Array.from(slots, (slot) => slot ?? "ignore");
}

function notStarted(error: unknown): Ending {
  if (codeOf(error) === "ENOENT") return { status: 127, failure: "command not found" };
  return { status: 126, failure: codeOf(error) === "EACCES" ? "permission denied" : messageOf(error) };
}

/** The signal handlers stay afterwards, so that a job's second SIGTERM does not cut off the message. */
export function runChild(
  [program = "", ...args]: string[],
  descriptors: (number | "ignore")[],
  capture: Capture | undefined,
): Promise<Ending> {
  return new Promise((resolve) => {
    let child: ChildProcess | undefined;
    for (const signal of passedOn) {
      const typed = signal === "SIGINT" || signal === "SIGQUIT";
      // Many programs take a second Ctrl-C to mean "skip the clean-up".
      process.on(signal, () => (typed && inForeground()) || child?.kill(signal));
    }
    try {
      child = spawn(program, args, { stdio: [0, ...(capture?.stdio ?? [1, 2]), ...descriptors] });
      child.on("error", (error) => child?.pid === undefined && resolve(notStarted(error)));
      child.on("exit", (status, signal) =>
        resolve(signal ? { status: 128 + constants.signals[signal], signal } : { status: status ?? 1 }),
      );
    } catch (error) {
      resolve(notStarted(error));
    }
    capture?.start(child);
  });
}

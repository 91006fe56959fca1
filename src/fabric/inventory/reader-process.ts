// Reads files in a child process. A thread would not do: one that waits for a hung adapter cannot be cancelled,
// and Node waits for all its threads before it exits. A shell is used because it is far smaller than a second Node.
import { type ChildProcessByStdio, spawn } from "node:child_process";
import { constants } from "node:fs";
import { readFile } from "node:fs/promises";
import type { Socket } from "node:net";
import type { Readable, Writable } from "node:stream";
import { codeOf } from "../../errors.js";
import type { Outcome } from "./backoff.js";

export interface Reader {
  /** Reads one file. The previous read must have finished. It never answers once the reader has ended. */
  read(path: string): Promise<Outcome>;
  stop(): void;
  /** Resolves once the reader holds nothing. A process that waits in a driver outlives even SIGKILL. */
  ended: Promise<void>;
}

/** For each path, it prints the file's lines after a `+`, and then a line that says whether the file exists. */
const script = `
copy() { while IFS= read -r line || [ -n "$line" ]; do printf '+%s\\n' "$line"; line=; done; }
while IFS= read -r path; do
  if [ -e "$path" ]; then copy <"$path"; echo present; else echo absent; fi
done`;

/** The shell cannot tell an error from an empty file, and no attribute that we read is empty. */
const outcomeOf = (text: string): Outcome => (text.trim() ? { text: text.trim() } : "failed");

function shellReader(child: ChildProcessByStdio<Writable, Readable, null>): Reader {
  let answer: ((outcome: Outcome) => void) | undefined;
  let output = "";
  child.unref();
  for (const pipe of [child.stdin, child.stdout]) (pipe as Socket).on("error", () => {}).unref();
  child.stdout.setEncoding("utf8").on("data", (chunk: string) => {
    output += chunk;
    const end = /(?:^|\n)(present|absent)\n$/.exec(output);
    if (!end) return;
    const text = output.slice(0, end.index).replace(/^\+/gm, "");
    output = "";
    answer?.(end[1] === "absent" ? "absent" : outcomeOf(text));
  });
  const ended = new Promise<void>((resolve) => child.once("exit", () => resolve()));
  return {
    read: (path) =>
      new Promise((resolve) => {
        answer = resolve;
        child.stdin.write(`${path}\n`);
      }),
    stop: () => void child.kill("SIGKILL"),
    ended,
  };
}

/** Returns null if no process can be started, as in a container with no shell or at the limit on processes. */
export function startShellReader(shell = "/bin/sh"): Reader | null {
  try {
    const child = spawn(shell, ["-c", script, "sysfs-reader"], {
      env: {},
      stdio: ["pipe", "pipe", "ignore"],
    });
    child.on("error", () => {});
    return child.pid === undefined ? null : shellReader(child);
  } catch {
    return null;
  }
}

/** The last resort, which reads on a thread of libuv's pool. */
export function startThreadReader(): Reader {
  let reading: Promise<Outcome> | undefined;
  let stop = () => {};
  const stopped = new Promise<void>((resolve) => {
    stop = resolve;
  });
  return {
    read(path) {
      reading = readFile(path, { encoding: "utf8", flag: constants.O_RDONLY | constants.O_NONBLOCK }).then(
        outcomeOf,
        (error: unknown) => (codeOf(error) === "ENOENT" ? "absent" : "failed"),
      );
      return reading;
    },
    stop,
    ended: stopped.then(async () => void (await reading)),
  };
}

import { spawn } from "node:child_process";
import { once } from "node:events";
import { messageOf } from "../../errors.js";
import { limits } from "../../limits.js";
import { formatDuration } from "../../text/units.js";
import type { Destination, Outcome } from "./destination.js";
import { jsonOf } from "./notification.js";

/** EX_TEMPFAIL, and the shell's two statuses for a program that it cannot run. The message is not at fault in these. */
const temporaryStatuses = [75, 126, 127];
/** Any other failure may be the message's fault, so it gets only this many attempts. */
const attempts = 4;

async function run(command: string, input: string, attempt: number): Promise<Outcome> {
  // It gets a process group of its own, so that a time-out ends the whole pipeline.
  const child = spawn("/bin/sh", ["-c", command], { stdio: ["pipe", "inherit", "inherit"], detached: true });
  // A command need not read its input.
  child.stdin.on("error", () => {}).end(input);
  let timedOut = false;
  const kill = () => child.pid !== undefined && process.kill(-child.pid, "SIGKILL");
  const timer = setTimeout(() => {
    timedOut = true;
    kill();
  }, limits.forwardCommandMs);
  process.once("exit", kill);
  try {
    const [status, signal] = (await once(child, "exit")) as [number | null, string | null];
    if (status === 0) return { state: "sent" };
    const ending = signal ? `was killed by ${signal}` : `exited with status ${status}`;
    const reason = `It ${timedOut ? `did not end in ${formatDuration(limits.forwardCommandMs)}` : ending}.`;
    return {
      state: attempt < attempts || temporaryStatuses.includes(status ?? 0) ? "failed" : "refused",
      reason,
    };
  } finally {
    clearTimeout(timer);
    process.off("exit", kill);
  }
}

/** Runs the user's command for each message, which it gets only as a line of JSON on stdin. */
export function execDestination(command: string): Destination {
  return {
    name: "the command",
    spacingMs: 0,
    deliver: (batch, attempt) =>
      run(command, `${jsonOf(batch)}\n`, attempt).catch((error) => ({
        state: "failed",
        reason: `It could not be started: ${messageOf(error)}`,
      })),
  };
}

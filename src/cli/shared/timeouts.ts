import { ChatError } from "../../errors.js";
import { defaultWaitMs, longestTimerMs } from "../../limits.js";
import { formatDuration } from "../../text/units.js";

/** Rejects with `error()` if the work takes too long. The work itself is not cancelled. */
export function withTimeout<T>(timeoutMs: number, work: Promise<T>, error: () => Error): Promise<T> {
  return new Promise((resolve, reject) => {
    let timer: NodeJS.Timeout;
    // Node fires a timer at once if its delay is over 24 days, so longer waits take several timers.
    const arm = (remainingMs: number) => {
      const fire = () => (remainingMs > longestTimerMs ? arm(remainingMs - longestTimerMs) : reject(error()));
      timer = setTimeout(fire, Math.min(remainingMs, longestTimerMs));
    };
    arm(timeoutMs);
    work.then(resolve, reject).finally(() => clearTimeout(timer));
  });
}

/** A stopped daemon's socket still accepts connections, and that must not hang a job or a cron line. */
export function withDaemonTimeout<T>(call: Promise<T>, timeoutMs = defaultWaitMs): Promise<T> {
  const text = `The daemon gave no answer in ${formatDuration(timeoutMs)}. Is it stopped, or is its disk stuck?`;
  return withTimeout(timeoutMs, call, () => new ChatError("timeout", text));
}

/** Added to a wait that the daemon times itself, so that its more detailed error arrives first. */
export const graceMs = 3000;

export function sleep(ms: number): Promise<void> {
  return new Promise((resolve) => setTimeout(resolve, Math.min(ms, longestTimerMs)));
}

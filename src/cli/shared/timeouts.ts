import { ChatError } from "../../errors.js";
import { defaultWaitMs, longestTimerMs } from "../../limits.js";
import { formatDuration } from "../../text/units.js";

/** The work's result, or the error once the time is up. The work itself goes on. */
export function within<T>(timeoutMs: number, work: Promise<T>, error: () => Error): Promise<T> {
  return new Promise((resolve, reject) => {
    let timer: NodeJS.Timeout;
    // Node runs a timer at once if its delay is over 24 days.
    const arm = (leftMs: number) => {
      const fire = () => (leftMs > longestTimerMs ? arm(leftMs - longestTimerMs) : reject(error()));
      timer = setTimeout(fire, Math.min(leftMs, longestTimerMs));
    };
    arm(timeoutMs);
    work.then(resolve, reject).finally(() => clearTimeout(timer));
  });
}

/** A stopped daemon's socket still takes connections, and must not hang a job or a cron line for ever. */
export function answered<T>(call: Promise<T>, timeoutMs = defaultWaitMs): Promise<T> {
  const text = `The daemon gave no answer in ${formatDuration(timeoutMs)}. Is it stopped, or is its disk stuck?`;
  return within(timeoutMs, call, () => new ChatError("timeout", text));
}

/** Added to a wait that the daemon times itself, so that its own, fuller answer comes first. */
export const graceMs = 3000;

export function pause(ms: number): Promise<void> {
  return new Promise((resolve) => setTimeout(resolve, Math.min(ms, longestTimerMs)));
}

import { ChatError } from "../../errors.js";
import { graceMs, sleep, withDaemonTimeout } from "../shared/timeouts.js";

const retryMs = 100;

/** Gives up only after `timeoutMs` without progress, because the daemon's rate limit can make a batch take any time. */
async function whileProgressing<T>(work: Promise<T>, timeoutMs: number, progress: () => number): Promise<T> {
  for (;;) {
    const before = progress();
    try {
      return await withDaemonTimeout(work, timeoutMs);
    } catch (error) {
      if (!(error instanceof ChatError) || error.code !== "timeout" || progress() === before) throw error;
    }
  }
}

/** Repeats the attempt while there is no daemon, for at most `timeoutMs`. `progress` counts the answers so far. */
export async function retryAcrossRestarts<T>(
  timeoutMs: number,
  attempt: () => Promise<T>,
  progress = () => 0,
): Promise<T> {
  let deadline: number | undefined;
  for (;;) {
    const before = progress();
    try {
      return await whileProgressing(attempt(), timeoutMs + graceMs, progress);
    } catch (error) {
      if (deadline === undefined || progress() > before) deadline = performance.now() + timeoutMs;
      if (!(error instanceof ChatError) || error.code !== "no_daemon" || performance.now() > deadline)
        throw error;
      await sleep(retryMs);
    }
  }
}

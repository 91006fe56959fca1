import { setTimeout as sleep } from "node:timers/promises";
import { ChatError, messageOf } from "../../errors.js";
import type { Log } from "./log.js";

/** A fault that trying again cannot mend. It ends the bridge. */
export class Refusal extends ChatError {}

/** The client says the same for a server without JetStream and for a stream that is between leaders. */
function causeOf(error: unknown): string {
  const cause = messageOf(error).replace(/\.?(\n.*)?$/s, "");
  return cause === "jetstream is not enabled" ? "JetStream is not enabled, or has no leader" : cause;
}

const firstPauseMs = 100;
const longestPauseMs = 2000;

/**
 * Runs the work until it returns, and again after each failure. The work calls `working` once it has got
 * somewhere. An outage is logged when it starts, when its cause changes and when it ends, not at each try.
 */
export async function keepTrying<T>(
  doing: string,
  log: Log,
  work: (working: () => void) => Promise<T>,
): Promise<T> {
  const causes = new Set<string>();
  let pauseMs = firstPauseMs;
  const working = () => {
    if (causes.size === 0) return;
    log({ level: "info", event: "resumed", msg: `Able to ${doing} again.` });
    causes.clear();
    pauseMs = firstPauseMs;
  };
  for (;;) {
    try {
      return await work(working);
    } catch (error) {
      if (error instanceof Refusal) throw error;
      const cause = causeOf(error);
      if (!causes.has(cause) && causes.size < 16) {
        log({ level: "warn", event: "retrying", msg: `Cannot ${doing}, and will keep trying: ${cause}.` });
        causes.add(cause);
      }
    }
    // Jitter, so that bridges which lost the same server do not come back in step.
    await sleep(pauseMs * (0.5 + Math.random()));
    pauseMs = Math.min(longestPauseMs, pauseMs * 2);
  }
}

import { setTimeout as sleep } from "node:timers/promises";
import { ChatError, messageOf } from "../../errors.js";
import type { BridgeLogger } from "./logger.js";

/** An error that retrying cannot fix. It ends the bridge. */
export class FatalError extends ChatError {}

/** The NATS client gives the same error for a server without JetStream and for a stream with no leader. */
function causeOf(error: unknown): string {
  const cause = messageOf(error).replace(/\.?(\n.*)?$/s, "");
  return cause === "jetstream is not enabled" ? "JetStream is not enabled, or has no leader" : cause;
}

const firstDelayMs = 100;
const maxDelayMs = 2000;
const maxLoggedCauses = 16;

/**
 * Runs `work` again after each failure, until it returns or throws a FatalError. It should call `onProgress`
 * whenever it succeeds at something, which resets the delay. An outage is logged when it starts, when its
 * cause changes and when it ends, not at every attempt. `action` completes the sentence "Cannot ...".
 */
export async function retryWithBackoff<T>(
  action: string,
  logger: BridgeLogger,
  work: (onProgress: () => void) => Promise<T>,
): Promise<T> {
  const causes = new Set<string>();
  let delayMs = firstDelayMs;
  const onProgress = () => {
    if (causes.size === 0) return;
    logger({ level: "info", event: "resumed", msg: `Able to ${action} again.` });
    causes.clear();
    delayMs = firstDelayMs;
  };
  for (;;) {
    try {
      return await work(onProgress);
    } catch (error) {
      if (error instanceof FatalError) throw error;
      const cause = causeOf(error);
      if (!causes.has(cause) && causes.size < maxLoggedCauses) {
        logger({
          level: "warn",
          event: "retrying",
          msg: `Cannot ${action}, and will keep trying: ${cause}.`,
        });
        causes.add(cause);
      }
    }
    // The delay is random, so that bridges which lost the same server do not all retry at the same moment.
    await sleep(delayMs * (0.5 + Math.random()));
    delayMs = Math.min(maxDelayMs, delayMs * 2);
  }
}

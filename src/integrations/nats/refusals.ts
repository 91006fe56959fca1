import { JetStreamApiError } from "@nats-io/jetstream";
import { messageOf } from "../../errors.js";
import { FatalError } from "./retry.js";

/** The codes of JetStream's API that the NATS client has no name for. */
export const apiCodes = {
  noPeers: 10005,
  noResources: 10023,
  noStorage: 10047,
  invalidStream: 10052,
  notClustered: 10074,
  maxBytesRequired: 10113,
  noTier: 10120,
  ackPendingTooHigh: 10121,
};

/** A server that is starting can refuse what it will soon allow, so a refusal is believed only after this long. */
const patienceMs = 10_000;

export function hasCode(error: unknown, ...codes: number[]): boolean {
  return error instanceof JetStreamApiError && codes.includes(error.code);
}

/** NATS has answered, and its answer will stay the same until somebody changes a setting. */
export class Refusal extends Error {
  constructor(
    problem: string,
    cause: unknown,
    readonly remedy = "Check the NATS account's limits and permissions, and its other streams",
  ) {
    super(`${problem} (${messageOf(cause)})`);
  }
}

/** Returns a Refusal if the error is one, and otherwise the error itself. */
export function explainRefusal(problem: string, error: unknown): unknown {
  const isRefusal =
    (error instanceof JetStreamApiError && error.status === 400) ||
    hasCode(error, apiCodes.noStorage, apiCodes.invalidStream) ||
    // The client gives these no code.
    /permissions violation|not enabled for account/i.test(messageOf(error));
  return isRefusal ? new Refusal(problem, error) : error;
}

/** Wraps work that is retried, so that it fails for good once NATS has done nothing but refuse it for a while. */
export function untilRefused(work: () => Promise<void>): () => Promise<void> {
  let refusedSinceMs: number | undefined;
  return async () => {
    try {
      await work();
    } catch (error) {
      refusedSinceMs = error instanceof Refusal ? (refusedSinceMs ?? performance.now()) : undefined;
      if (error instanceof Refusal && performance.now() - (refusedSinceMs ?? 0) >= patienceMs)
        throw new FatalError(
          "forbidden",
          `The bridge cannot start, because ${error.message}. ${error.remedy}.`,
        );
      throw error;
    }
  };
}

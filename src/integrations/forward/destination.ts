import type { Message } from "../../client/index.js";

/** One message, or several that a digest stands for, oldest first. */
export type Batch = readonly [Message, ...Message[]];

export type Outcome =
  | { state: "sent" }
  /** The same batch may succeed later. `afterMs` is the wait that the service asked for. */
  | { state: "failed"; reason: string; afterMs?: number | undefined }
  | { state: "refused"; reason: string };

export interface Destination {
  /** What to call it in a log. It holds no secret. */
  name: string;
  /** The shortest time between two requests that the service allows. */
  spacingMs: number;
  /** `attempt` counts from 1. It never rejects. */
  deliver(batch: Batch, attempt: number): Promise<Outcome>;
}

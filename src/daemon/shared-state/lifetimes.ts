import type { Clock } from "../replication/environment.js";
import type { SharedDraft } from "./record.js";
import type { Held } from "./record-index.js";

const dayMs = 24 * 3_600_000;
/** How long a removal is kept. A node that was away for longer can bring back what was removed. */
export const removalKeptMs = 30 * dayMs;
/** How long a record is kept after it has expired. */
export const expiredKeptMs = dayMs;

/**
 * Decides how long records are kept. A record's life is a duration, which travels with it and which each node counts
 * down only while its daemon runs. So no wall clock can shorten a life, and a mistake keeps a record too long.
 */
export class Lifetimes {
  readonly #offsetMs: number;

  /** `savedMs` is the value of `now` that the last run saved. */
  constructor(
    private readonly clock: Clock,
    savedMs: number,
  ) {
    this.#offsetMs = savedMs - clock.elapsed();
  }

  /** For how many milliseconds daemons have run on this store. */
  now(): number {
    return Math.floor(this.#offsetMs + this.clock.elapsed());
  }

  /** The life that the record has left, or null if it is kept for good. */
  lifeOf({ deadline }: Held): number | null {
    return deadline === null ? null : Math.max(0, deadline - this.now());
  }

  deadlineAfter(lifeMs: number | null): number | null {
    return lifeMs === null ? null : Math.min(this.now() + lifeMs, Number.MAX_SAFE_INTEGER);
  }

  /** The life of a record that this node writes now, in place of `before`. */
  lifeOfNew({ value, expires, final }: SharedDraft, before: Held | undefined): number | null {
    const lifeBefore = before ? this.lifeOf(before) : 0;
    if (value === null && !final) return outlive(removalKeptMs, lifeBefore);
    if (expires === null) return null;
    // Only the clock that chose an expiry can say how far away it is.
    if (expires === before?.record.expires) return lifeBefore;
    return outlive(Math.max(0, expires - this.clock.now()) + expiredKeptMs, lifeBefore);
  }

  /** A final record whose life is over is kept for longer while this node's clock says that it has not expired. */
  extensionOf({ final, expires }: SharedDraft): number {
    return final && expires !== null && this.clock.now() <= expires ? expiredKeptMs : 0;
  }
}

/** Returns a winner's life. It has to outlive the record that it beats, or another node's copy of that would return. */
export function outlive(winnerMs: number | null, loserMs: number | null): number | null {
  return winnerMs === null ? null : Math.max(winnerMs, loserMs ?? removalKeptMs);
}

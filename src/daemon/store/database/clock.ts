import type { Db } from "./schema.js";

/** The clock that ages entries. It is monotonic, so a jump of the wall clock cannot empty the store. */
export class StoreClock {
  readonly #offsetMs: number;

  /** The time that the daemon was stopped counts for at most `maxDowntimeMs`, because it may be a wrong clock instead. */
  constructor(db: Db, maxDowntimeMs: number) {
    const fact = db.prepare<[string], number>("SELECT value FROM facts WHERE name = ?").pluck();
    const downtimeMs = Math.min(Math.max(0, Date.now() - (fact.get("wall") ?? 0)), maxDowntimeMs);
    const lastArrival = db
      .prepare<[], number>("SELECT arrived FROM entries ORDER BY pos DESC LIMIT 1")
      .pluck()
      .get();
    this.#offsetMs = Math.max((fact.get("clock") ?? 0) + downtimeMs, lastArrival ?? 0) - performance.now();
  }

  now(): number {
    return Math.round(this.#offsetMs + performance.now());
  }

  /** Returns the rows for the `facts` table from which the next start continues the clock. */
  snapshot(): { clock: number; wall: number } {
    return { clock: this.now(), wall: Date.now() };
  }
}

import { setTimeout as sleep } from "node:timers/promises";
import type { Db } from "../database/schema.js";
import type { UsageCounters } from "../projections/usage-counters.js";
import type { Searcher } from "../search/searcher.js";
import type { Checkpointer } from "./checkpointer.js";

const delayMs = 200;
const retryMs = 5000;

interface ScrubberServices {
  db: Db;
  counters: UsageCounters;
  searcher: Pick<Searcher, "scrub">;
  checkpointer: Checkpointer;
  onFailed(error: unknown): void;
}

/** Removes deleted and pruned text from the places that still hold it: the WAL, the database's file and the index. */
export class Scrubber {
  #running = false;
  #pauseMs = delayMs;

  constructor(private readonly services: ScrubberServices) {}

  startIfDue(): void {
    if (this.#running || !this.#isDue) return;
    this.#running = true;
    void this.#runUntilDone();
  }

  get #isDue(): boolean {
    const { db, counters } = this.services;
    return db.open && counters.facts.erasures > counters.facts.scrubbed;
  }

  /** It pauses between rounds, so that a store that is always pruning spends at most a tenth of its time on this. */
  async #runUntilDone(): Promise<void> {
    const { db, counters, searcher, onFailed } = this.services;
    while (this.#isDue) {
      await sleep(this.#pauseMs, null, { ref: false });
      if (!db.open) break;
      const { erasures } = counters.facts;
      const began = performance.now();
      const outcomes = await Promise.allSettled([searcher.scrub(), this.#emptyWal()]);
      const failure = outcomes.find((outcome) => outcome.status === "rejected");
      if (!failure) counters.onScrubbed(erasures);
      else if (db.open) onFailed(failure.reason);
      this.#pauseMs = failure ? retryMs : delayMs + Math.min(10 * (performance.now() - began), 60_000);
    }
    this.#running = false;
  }

  async #emptyWal(): Promise<void> {
    const { db, checkpointer } = this.services;
    while (db.open && !(await checkpointer.run("TRUNCATE"))) await sleep(delayMs / 4, null, { ref: false });
  }
}

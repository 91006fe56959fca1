import assert from "node:assert/strict";
import { limits } from "../../../limits.js";
import { formatCursor, parseCursor } from "../../../protocol/model/ids.js";
import type { Db } from "../database/schema.js";

/** One run of the daemon. */
interface Start {
  /** The first position that it assigned. */
  first: number;
  id: string;
}

/**
 * Converts between positions and cursors. After a restore or a power cut the same position is assigned again,
 * so a cursor also names the run of the daemon that assigned it.
 */
export class Cursors {
  #starts: Start[] = [];
  readonly #sql;

  constructor(db: Db) {
    this.#sql = {
      all: db.prepare<[], Start>("SELECT first, id FROM starts ORDER BY first"),
      add: db.prepare("INSERT INTO starts VALUES (?, ?)"),
      removeBefore: db.prepare("DELETE FROM starts WHERE first < ?"),
      moveToZero: db.prepare("UPDATE starts SET first = 0 WHERE first = ?"),
    };
    this.load();
  }

  get empty(): boolean {
    return this.#starts.length === 0;
  }

  load(): void {
    this.#starts = this.#sql.all.all();
  }

  /** Called with each commit instead of at startup, so that the daemon can start on a full disk. */
  recordStart(id: string, first: number): void {
    if (this.#starts.at(-1)?.id === id) return;
    assert(first > (this.#starts.at(-1)?.first ?? -1), "Each start must begin after the one before it.");
    this.#sql.add.run(first, id);
    this.#starts.push({ first, id });
    if (this.#starts.length <= limits.starts) return;
    // The oldest start that is kept takes over the positions of those before it, so that every position has a cursor.
    const { first: oldest } = this.#starts.at(-limits.starts) as Start;
    this.#sql.removeBefore.run(oldest);
    this.#sql.moveToZero.run(oldest);
    this.load();
  }

  at(position: number): string {
    const starts = this.#starts;
    let [low, high] = [0, starts.length - 1];
    while (low < high) {
      const middle = (low + high + 1) >>> 1;
      if ((starts[middle] as Start).first <= position) low = middle;
      else high = middle - 1;
    }
    return formatCursor(starts[low]?.id ?? "", position);
  }

  /**
   * Returns the position of a cursor, or null if it is not from this store. `lost` means that the store no longer
   * has the write that the cursor points at, and then the position is the last one that it has from that run.
   */
  locate(cursor: string, lastPosition: number): { position: number; lost: boolean } | null {
    const parsed = parseCursor(cursor);
    const index = this.#starts.findLastIndex(({ id }) => id === parsed?.start);
    if (!parsed || index < 0) return null;
    const end = (this.#starts[index + 1]?.first ?? lastPosition + 1) - 1;
    return { position: Math.min(parsed.position, end), lost: parsed.position > end };
  }
}

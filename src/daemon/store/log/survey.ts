import { setImmediate as nextTurn } from "node:timers/promises";
import { deleteKindCode, originalKind } from "../../../protocol/model/entry.js";
import { formatMessageId } from "../../../protocol/model/ids.js";
import type { StoreClock } from "../database/clock.js";
import type { Db } from "../database/schema.js";

/** How many positions one step reads. This keeps a step to a few milliseconds. */
const stepPositions = 2048;

interface Range {
  after: number;
  through: number;
}

/** An entry that has not been erased, without its text. */
export interface Heading {
  log: string;
  seq: number;
  audience: number;
  user: string;
  time: number;
  ref: string | null;
  extra: string | null;
}

/** What one user has stored in one audience, within one step. */
export interface Tally {
  audience: number;
  user: string;
  imported: number;
  messages: number;
  /** The entries that can still be read, and the bytes of their `text` and `extra`. */
  liveEntries: number;
  contentBytes: number;
  fileBytes: number;
  lastMinute: number;
  lastHour: number;
}

/** Reads through the whole store for an administrator, in steps between which the event loop runs. It reads no text. */
export class Survey {
  readonly #sql;

  constructor(
    db: Db,
    private readonly clock: StoreClock,
  ) {
    const inRange = "pos > @after AND pos <= @through";
    const live = `(NOT erased AND kind <> ${deleteKindCode})`;
    // A row stands for `span` more revisions if they have become blanks.
    const sentSince = (time: string) =>
      `total(iif(kind <> ${deleteKindCode} AND arrived > ${time}, 1 + iif(erased, span, 0), 0))`;
    this.#sql = {
      next: db
        .prepare<[number], number>("SELECT pos FROM entries WHERE pos > ? ORDER BY pos LIMIT 1")
        .pluck(),
      headings: db.prepare<Range & { users: string | null }, Heading>(
        `SELECT log, seq, thread AS audience, user, time, ref, extra FROM entries NOT INDEXED
        WHERE ${inRange} AND ${live} AND (@users IS NULL OR user IN (SELECT value FROM json_each(@users))) ORDER BY pos`,
      ),
      originals: db
        .prepare<[string, number, number], number>(
          `SELECT seq FROM entries WHERE log = ? AND seq > ? AND seq <= ? AND +kind = ${originalKind} AND NOT erased`,
        )
        .pluck(),
      tallies: db.prepare<Range & { now: number }, Tally>(
        `SELECT thread AS audience, user, iif(json_valid(extra), json_type(extra, '$.via') IS 'text', 0) AS imported,
          total(kind = ${originalKind} AND NOT erased) AS messages, total(${live}) AS liveEntries,
          total(iif(${live}, octet_length(text) + coalesce(octet_length(extra), 0), 0)) AS contentBytes,
          total(size) AS fileBytes, ${sentSince("@now - 60000")} AS lastMinute, ${sentSince("@now - 3600000")} AS lastHour
        FROM entries NOT INDEXED LEFT JOIN attachments USING (pos) WHERE ${inRange} GROUP BY 1, 2, 3`,
      ),
    };
  }

  /** Yields the entries up to a position in order of arrival. `users` narrows them to those senders. */
  async *headings(
    through: number,
    users: readonly string[] | null,
    stop: AbortSignal,
  ): AsyncIterable<Heading[]> {
    const json = users && JSON.stringify(users);
    for await (const range of this.#ranges(through, stop))
      yield this.#sql.headings.all({ ...range, users: json });
  }

  /** Yields the ids of the unerased messages in one log whose sequence numbers are in (after, through]. */
  async *originals(log: string, after: number, through: number, stop: AbortSignal): AsyncIterable<string[]> {
    for (let from = after; from < through; from += stepPositions) {
      stop.throwIfAborted();
      const seqs = this.#sql.originals.all(log, from, Math.min(through, from + stepPositions));
      yield seqs.map((seq) => formatMessageId(log, seq));
      await nextTurn();
    }
  }

  async *tallies(through: number, stop: AbortSignal): AsyncIterable<Tally[]> {
    const now = this.clock.now();
    for await (const range of this.#ranges(through, stop)) yield this.#sql.tallies.all({ ...range, now });
  }

  async *#ranges(last: number, stop: AbortSignal): AsyncIterable<Range> {
    for (let after = 0; ; await nextTurn()) {
      stop.throwIfAborted();
      const first = this.#sql.next.get(after);
      if (first === undefined || first > last) return;
      const through = Math.min(last, first + stepPositions - 1);
      yield { after, through };
      after = through;
    }
  }
}

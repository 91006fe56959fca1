import { ChatError } from "../../errors.js";
import { limits } from "../../limits.js";
import type { Tables } from "./tables.js";

/** A user's read marker for one conversation, and whether they joined or muted it. A field is null until it is set. */
export interface ReadMarker {
  target: string;
  read: number | null;
  joined: number | null;
  muted: number | null;
}

/** Keeps each user's read markers. They are not replicated. */
export class ReadMarkers {
  readonly #sql;

  constructor(
    private readonly tables: Pick<Tables, "db" | "transactions" | "entries">,
    private readonly onWritten: () => void,
  ) {
    const { db } = tables;
    this.#sql = {
      all: db.prepare<[string], ReadMarker>("SELECT target, read, joined, muted FROM marks WHERE user = ?"),
      has: db.prepare<[string, string]>("SELECT 1 FROM marks WHERE user = ? AND target = ?"),
      count: db.prepare<[string], number>("SELECT count(*) FROM marks WHERE user = ?").pluck(),
      removeObsolete: db.prepare(
        "DELETE FROM marks WHERE user = ? AND joined IS NOT 1 AND muted IS NOT 1 AND coalesce(read, 0) <= ?",
      ),
      set: db.prepare(
        `INSERT INTO marks VALUES (@user, @target, @read, @joined, @muted) ON CONFLICT DO UPDATE SET
          read = coalesce(max(read, @read), @read, read), joined = coalesce(@joined, joined), muted = coalesce(@muted, muted)`,
      ),
    };
  }

  /** Returns the user's markers by target. */
  of(user: string): Map<string, ReadMarker> {
    return new Map(this.#sql.all.all(user).map((marker) => [marker.target, marker]));
  }

  /** Sets the fields that are not null. At the user's limit, markers that only point at pruned messages make room. */
  set(user: string, marker: ReadMarker): void {
    const { transactions, entries } = this.tables;
    const isNew = !this.#sql.has.get(user, marker.target);
    const hasRoom = () => !isNew || (this.#sql.count.get(user) ?? 0) < limits.conversationsPerUser;
    const stored = transactions.run(() => {
      if (!hasRoom()) this.#sql.removeObsolete.run(user, entries.prunedThrough);
      return hasRoom() && this.#sql.set.run({ user, ...marker });
    });
    if (!stored) {
      throw new ChatError(
        "limit",
        `You have joined, muted or read ${limits.conversationsPerUser} conversations, which is the limit. Leave some first.`,
      );
    }
    this.onWritten();
  }
}

import { ChatError } from "../../errors.js";
import { limits } from "../../limits.js";
import type { Tables } from "./tables.js";

/** Null where the user has not said. */
export interface Mark {
  target: string;
  read: number | null;
  joined: number | null;
  muted: number | null;
}

/** Each user's read markers, joined rooms and mutes. They stay on this node. */
export class Marks {
  readonly #sql;

  constructor(private readonly tables: Tables) {
    const { db } = tables;
    this.#sql = {
      all: db.prepare<[string], Mark>("SELECT target, read, joined, muted FROM marks WHERE user = ?"),
      has: db.prepare<[string, string]>("SELECT 1 FROM marks WHERE user = ? AND target = ?"),
      count: db.prepare<[string], number>("SELECT count(*) FROM marks WHERE user = ?").pluck(),
      dropIdle: db.prepare(
        "DELETE FROM marks WHERE user = ? AND joined IS NOT 1 AND muted IS NOT 1 AND coalesce(read, 0) <= ?",
      ),
      set: db.prepare(
        `INSERT INTO marks VALUES (@user, @target, @read, @joined, @muted) ON CONFLICT DO UPDATE SET
          read = coalesce(max(read, @read), @read, read), joined = coalesce(@joined, joined), muted = coalesce(@muted, muted)`,
      ),
    };
  }

  of(user: string): Map<string, Mark> {
    return new Map(this.#sql.all.all(user).map((mark) => [mark.target, mark]));
  }

  /** Markers at or before `beginning` say nothing any more, and make way when the user is at the limit. */
  set(user: string, mark: Mark, beginning: number): void {
    const full = () => (this.#sql.count.get(user) ?? 0) >= limits.conversationsPerUser;
    const isNew = !this.#sql.has.get(user, mark.target);
    const stored = this.tables.writer.transact(() => {
      if (isNew && full()) this.#sql.dropIdle.run(user, beginning);
      return !(isNew && full()) && this.#sql.set.run({ user, ...mark });
    });
    if (stored) return;
    throw new ChatError(
      "limit",
      `You have marked ${limits.conversationsPerUser} conversations. Leave some first.`,
    );
  }
}

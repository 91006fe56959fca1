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
  /** How many markers each user has. Counting them for every new one would take quadratic time. */
  readonly #counts = new Map<string, number>();
  /** How far the store was pruned when each user's obsolete markers were last looked for. */
  readonly #sweptAt = new Map<string, number>();

  constructor(
    private readonly tables: Pick<Tables, "db" | "transactions" | "entries">,
    private readonly onWritten: () => void,
  ) {
    const { db } = tables;
    this.#sql = {
      all: db.prepare<[string], ReadMarker>("SELECT target, read, joined, muted FROM marks WHERE user = ?"),
      joinedGroups: db
        .prepare<[string], string>(
          "SELECT target FROM marks WHERE user = ? AND target GLOB '@%*' AND joined = 1",
        )
        .pluck(),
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

  joinedGroups(user: string): string[] {
    return this.#sql.joinedGroups.all(user);
  }

  /** Sets the fields that are not null. At the user's limit, markers that only point at pruned messages make room. */
  set(user: string, marker: ReadMarker): void {
    const isNew = !this.#sql.has.get(user, marker.target);
    if (isNew && !this.#makeRoom(user)) {
      throw new ChatError(
        "limit",
        `You have joined, muted or read ${limits.conversationsPerUser} conversations, which is the limit. Leave some first.`,
      );
    }
    const count = this.#countOf(user);
    this.tables.transactions.run(() => this.#sql.set.run({ user, ...marker }));
    this.#counts.set(user, count + Number(isNew));
    // Leaving a conversation may have made its marker obsolete.
    if (!isNew) this.#sweptAt.delete(user);
    this.onWritten();
  }

  #countOf(user: string): number {
    return this.#counts.get(user) ?? this.#sql.count.get(user) ?? 0;
  }

  /** Returns whether the user may have one more marker. */
  #makeRoom(user: string): boolean {
    if (this.#countOf(user) < limits.conversationsPerUser) return true;
    const { transactions, entries } = this.tables;
    const { prunedThrough } = entries;
    if (this.#sweptAt.get(user) === prunedThrough) return false;
    const { changes } = transactions.run(() => this.#sql.removeObsolete.run(user, prunedThrough));
    this.#counts.set(user, this.#sql.count.get(user) ?? 0);
    if (changes === 0) this.#sweptAt.set(user, prunedThrough);
    return changes > 0;
  }
}

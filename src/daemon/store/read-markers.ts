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

/** A marker as it is stored. `shared` is the position up to which the other nodes have been told what was read. */
export interface StoredMarker extends ReadMarker {
  user: string;
  shared: number | null;
}

/**
 * Keeps each user's read markers as positions in this store. Whether a conversation is joined or muted is kept here only
 * until it is in the shared map, or if that has no room for it.
 */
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
      one: db.prepare<[string, string], StoredMarker>("SELECT * FROM marks WHERE user = ? AND target = ?"),
      unshared: db.prepare<[], StoredMarker>(
        "SELECT * FROM marks WHERE read > coalesce(shared, 0) OR joined NOT NULL OR muted NOT NULL",
      ),
      setShared: db.prepare("UPDATE marks SET shared = ? WHERE user = ? AND target = ?"),
      clearFlag: {
        joined: db.prepare("UPDATE marks SET joined = NULL WHERE user = ? AND target = ?"),
        muted: db.prepare("UPDATE marks SET muted = NULL WHERE user = ? AND target = ?"),
      },
      count: db.prepare<[string], number>("SELECT count(*) FROM marks WHERE user = ?").pluck(),
      removeObsolete: db.prepare(
        "DELETE FROM marks WHERE user = ? AND joined IS NOT 1 AND muted IS NOT 1 AND coalesce(read, 0) <= ?",
      ),
      set: db.prepare(
        `INSERT INTO marks VALUES (@user, @target, @read, @joined, @muted, NULL) ON CONFLICT DO UPDATE SET
          read = coalesce(max(read, @read), @read, read), joined = coalesce(@joined, joined), muted = coalesce(@muted, muted)`,
      ),
    };
  }

  /** Returns the user's markers by target. */
  of(user: string): Map<string, ReadMarker> {
    return new Map(this.#sql.all.all(user).map((marker) => [marker.target, marker]));
  }

  find(user: string, target: string): StoredMarker | undefined {
    return this.#sql.one.get(user, target);
  }

  /** Returns the markers of all users that hold something which the other nodes have not been told. */
  unshared(): StoredMarker[] {
    return this.#sql.unshared.all();
  }

  noteShared(user: string, target: string, position: number): void {
    this.tables.transactions.run(() => this.#sql.setShared.run(position, user, target));
    this.onWritten();
  }

  clearFlag(user: string, target: string, flag: "joined" | "muted"): void {
    this.tables.transactions.run(() => this.#sql.clearFlag[flag].run(user, target));
    this.#sweptAt.delete(user);
    this.onWritten();
  }

  /** Throws if the user has no marker for the conversation, and may not have another. */
  checkRoom(user: string, target: string): void {
    if (this.find(user, target) || this.#makeRoom(user)) return;
    throw new ChatError(
      "limit",
      `You have joined, muted or read ${limits.conversationsPerUser} conversations, which is the limit. Leave some first.`,
    );
  }

  /** Sets the fields that are not null. At the user's limit, markers that only point at pruned messages make room. */
  set(user: string, marker: ReadMarker): void {
    this.checkRoom(user, marker.target);
    const isNew = !this.find(user, marker.target);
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

import { originalKind } from "../../../protocol/model/entry.js";
import { mentionPattern } from "../../../protocol/model/visibility.js";
import type { Db } from "../database/schema.js";
import { type Search, shownText, withRevision } from "./words.js";

/** A message's place in the order that all nodes share. */
export type SortKey = [stamp: number, log: string];

export interface PageQuery {
  audiences: number[];
  /** Entries after this position are ignored. */
  through: number;
  limit: number;
  forward: boolean;
  /** The page starts just beyond this message. */
  from?: SortKey | undefined;
  /** The page starts this many messages from the end. */
  last?: number | undefined;
  since?: number | undefined;
  until?: number | undefined;
  search?: Search | undefined;
}

export interface UnreadQuery {
  user: string;
  node: string;
  through: number;
  /** Each audience with its read marker, and whether the user's own messages count as unread there. */
  audiences: [audience: number, read: number, own: boolean][];
}

export interface FirstPositionQuery {
  audiences: number[];
  /** Entries after this position are ignored. */
  through: number;
  last?: number | undefined;
  since?: number | undefined;
}

const inAudiences = "e.thread IN (SELECT value FROM json_each(@audiences))";

/** The queries whose cost may grow with the store. Both the main thread and the worker run them. */
export class Queries {
  readonly #statements = new Map<string, ReturnType<Db["prepare"]>>();
  #mention = /$^/;
  #literals: readonly string[] = [];

  constructor(private readonly db: Db) {
    db.function("mentions", (text: string) => Number(this.#mention.test(text)));
    db.function("has_literals", (text: string) => {
      const folded = text.toLowerCase();
      return Number(this.#literals.every((literal) => folded.includes(literal)));
    });
  }

  /** Returns the positions of a page's messages, beginning with the one nearest its starting point. */
  page(query: PageQuery): number[] {
    const { last, limit } = query;
    if (last === undefined) return this.#select(query, limit, 0).map(([position]) => position);
    const [before] = this.#select({ ...query, forward: false }, 1, last);
    return this.page({ ...query, last: undefined, forward: true, from: before && [before[1], before[2]] });
  }

  unread({
    user,
    node,
    through,
    audiences,
  }: UnreadQuery): [audience: number, unread: number, mentions: number][] {
    this.#mention = mentionPattern(user);
    const after = audiences.reduce((least, [, read]) => Math.min(least, read), through);
    // LIKE spares most rows the call into JavaScript, but it ignores case only in ASCII.
    const like = /^[ -~]*$/.test(user) ? `%${user}%` : "%";
    return this.#all(
      `WITH marks AS MATERIALIZED (SELECT value ->> 0 AS thread, value ->> 1 AS read, value ->> 2 AS own FROM json_each(@audiences))
      SELECT e.thread, count(*), count(*) FILTER (WHERE e.text LIKE @like AND mentions(e.text))
      FROM entries e NOT INDEXED CROSS JOIN marks ON marks.thread = e.thread
      WHERE e.pos > @after AND e.pos <= @through AND e.pos > marks.read AND e.kind = ${originalKind} AND NOT e.erased
        AND (marks.own OR e.user <> @user OR e.log NOT IN (SELECT id FROM logs WHERE origin = @node)
          OR (json_valid(e.extra) AND e.extra ->> 'via' IS NOT NULL))
      GROUP BY e.thread`,
      { user, node, through, after, like, audiences: JSON.stringify(audiences) },
    );
  }

  /** Returns the position of the first message that a subscription should deliver, or null if none is stored. */
  firstPosition({ audiences, through, last, since = 0 }: FirstPositionQuery): number | null {
    const rows = `SELECT e.pos FROM entries e NOT INDEXED
      WHERE ${inAudiences} AND e.pos <= @through AND e.kind = ${originalKind} AND NOT e.erased AND e.time >= @since`;
    const sql = `SELECT min(pos) FROM (${rows} ORDER BY e.pos ${last === undefined ? "" : "DESC"} LIMIT @limit)`;
    const values = { audiences: JSON.stringify(audiences), through, since, limit: last ?? 1 };
    return this.#all<[number | null]>(sql, values)[0]?.[0] ?? null;
  }

  #select(query: PageQuery, limit: number, offset: number): [number, ...SortKey][] {
    const { audiences, through, forward, from, since, until, search } = query;
    const [order, beyond] = forward ? ["", ">"] : ["DESC", "<"];
    this.#literals = search?.literals ?? [];
    const conditions = [
      `${inAudiences} AND e.kind = ${originalKind} AND +e.pos <= @through`,
      from && `(e.stamp, e.log) ${beyond} (@stamp, @log)`,
      // A stamp is never below its time, which lets the index skip what is older.
      since !== undefined && `e.time >= @since AND ${from && forward ? "+" : ""}e.stamp >= @since * 1000`,
      until !== undefined && "e.time <= @until",
      search && "NOT e.erased",
      search?.match && "e.pos IN (SELECT rowid FROM words WHERE words MATCH @match)",
      this.#literals.length > 0 && `has_literals(${shownText})`,
    ].filter(Boolean);
    const source = `entries e ${search?.match ? "NOT INDEXED" : "INDEXED BY entries_in_order"}`;
    return this.#all(
      `SELECT e.pos, e.stamp, e.log FROM ${source} ${this.#literals.length > 0 ? withRevision : ""}
      WHERE ${conditions.join(" AND ")} ORDER BY e.stamp ${order}, e.log ${order} LIMIT @limit OFFSET @offset`,
      // biome-ignore format: one value for each name above
      { audiences: JSON.stringify(audiences), through, stamp: from?.[0], log: from?.[1], since, until, match: search?.match, limit, offset },
    );
  }

  #all<Row>(sql: string, values: object): Row[] {
    let statement = this.#statements.get(sql);
    if (!statement) {
      statement = this.db.prepare(sql).raw();
      this.#statements.set(sql, statement);
    }
    return statement.all(values) as Row[];
  }
}

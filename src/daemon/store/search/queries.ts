import { originalKind } from "../../../protocol/model/entry.js";
import { mentionPattern, shortName } from "../../../protocol/model/visibility.js";
import type { Db } from "../database/schema.js";
import type { Steps } from "../workers/serve-tasks.js";
import { type FoldedHit, FoldedPageFinder, type FoldedPageQuery } from "./folded-page.js";
import type { IndexReader } from "./index-reader.js";
import { LogWalker } from "./log-walker.js";
import {
  filterFor,
  inAudiences,
  inRange,
  isShort,
  MessageReader,
  ranges,
  type Scope,
} from "./message-reader.js";
import { PageFinder, type PageQuery } from "./page-finder.js";
import { drawText } from "./words.js";

export interface UnreadQuery extends Scope {
  user: string;
  node: string;
  /** Each audience with its read marker, and whether the user's own messages count as unread there. */
  audiences: [audience: number, read: number, own: boolean][];
}

export interface SendersQuery extends Scope {
  audiences: number[];
}

export interface FirstPositionQuery extends Scope {
  audiences: number[];
  last?: number | undefined;
  since?: number | undefined;
}

export type Unread = [audience: number, unread: number, mentions: number];

const isImported = "iif(json_valid(e.extra), e.extra ->> 'via' IS NOT NULL, false)";
const recentEntries = 32_768;

/**
 * The queries whose cost may grow with the store. Each is a series of short statements, so that it can be paused
 * for other queries and never keeps a checkpoint waiting.
 */
export class Queries {
  readonly logs: LogWalker;
  readonly #store: MessageReader;

  constructor(
    db: Db,
    onDamage: () => void,
    private readonly index?: IndexReader,
  ) {
    this.#store = new MessageReader(db, onDamage);
    this.logs = new LogWalker(this.#store);
  }

  /** Returns the positions of a page's messages, beginning with the one nearest its starting point. */
  *page(query: PageQuery): Steps<number[]> {
    return yield* new PageFinder(this.#store, query, this.index).positions();
  }

  *foldedPage(query: FoldedPageQuery): Steps<FoldedHit[]> {
    return yield* new FoldedPageFinder(this.#store, query).hits();
  }

  *unread({ user, node, pruned, through, audiences }: UnreadQuery): Steps<Unread[]> {
    const mention = mentionPattern(user);
    const name = shortName(user);
    // LIKE spares most texts the trip into JavaScript, but it ignores case only in ASCII.
    const like = /^[ -~]*$/.test(name) ? `%${name}%` : "%";
    const filter = { starts: new Map(audiences.map(([audience, read]) => [audience, read])) };
    const notes = JSON.stringify(audiences.filter(([, , own]) => own).map(([audience]) => audience));
    const oldestRead = audiences.reduce((least, [, read]) => Math.min(least, read), through);
    const totals = new Map<number, Unread>();
    // Each possible mention is given as its text, or as its position if the text is long.
    const sql = `SELECT e.thread, count(*), json_group_array(iif(${isShort}, e.text, e.pos)) FILTER (
        WHERE NOT ${isShort} OR e.text LIKE @like OR instr(e.text, char(27)) OR instr(e.text, char(8)) OR instr(e.text, char(13)))
      FROM entries e NOT INDEXED WHERE ${inRange} AND e.kind = ${originalKind} AND NOT e.erased AND ${inAudiences}
        AND (e.user <> @user OR e.thread IN (SELECT value FROM json_each(@notes))
          OR (SELECT origin FROM logs WHERE id = e.log) IS NOT @node OR ${isImported})
      GROUP BY e.thread`;
    for (const range of ranges(Math.max(pruned, oldestRead), through, true)) {
      const rows = this.#store.inRange<[number, number, string]>(
        sql,
        range,
        { user, node, like, notes },
        filter,
      );
      for (const [audience, unread, candidates] of rows) {
        const total = totals.get(audience) ?? [audience, 0, 0];
        totals.set(audience, total);
        total[1] += unread;
        for (const candidate of JSON.parse(candidates) as (string | number)[]) {
          const text = typeof candidate === "string" ? candidate : this.#textAt(candidate);
          if (mention.test(yield* drawText(text))) total[2]++;
          yield;
        }
      }
      yield;
    }
    return [...totals.values()];
  }

  /** Returns the position of the first message that a subscription should deliver, or null if none is stored. */
  *firstPosition({ audiences, pruned, through, last, since = 0 }: FirstPositionQuery): Steps<number | null> {
    const filter = filterFor(audiences);
    const sql = `SELECT e.pos FROM entries e NOT INDEXED
      WHERE ${inRange} AND e.kind = ${originalKind} AND NOT e.erased AND e.time >= @since AND ${inAudiences} ORDER BY e.pos`;
    let wanted = last ?? 1;
    let first: number | null = null;
    for (const range of ranges(pruned, through, last === undefined)) {
      const found = this.#store.inRange<[number]>(sql, range, { since }, filter);
      first = found[last === undefined ? 0 : Math.max(0, found.length - wanted)]?.[0] ?? first;
      wanted -= found.length;
      if (wanted <= 0) break;
      yield;
    }
    return first;
  }

  /** Returns the users of this cluster who have written to these audiences lately. */
  *senders({ audiences, pruned, through }: SendersQuery): Steps<string[]> {
    const filter = filterFor(audiences);
    const sql = `SELECT DISTINCT e.user FROM entries e NOT INDEXED WHERE ${inRange} AND NOT ${isImported} AND ${inAudiences}`;
    const users = new Set<string>();
    for (const range of ranges(Math.max(pruned, through - recentEntries), through, true)) {
      for (const [user] of this.#store.inRange<[string]>(sql, range, {}, filter)) users.add(user);
      yield;
    }
    return [...users];
  }

  #textAt(position: number): string {
    return this.#store.value<string>("SELECT text FROM entries WHERE pos = @position", { position }) ?? "";
  }
}

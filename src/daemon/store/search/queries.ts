import { originalKind } from "../../../protocol/model/entry.js";
import type { Db } from "../database/schema.js";
import type { Steps } from "../workers/serve-tasks.js";
import { type FoldedHit, FoldedPageFinder, type FoldedPageQuery } from "./folded-page.js";
import type { IndexReader } from "./index-reader.js";
import { LogWalker } from "./log-walker.js";
import {
  extraField,
  filterFor,
  inAudiences,
  inRange,
  MessageReader,
  ranges,
  type Scope,
} from "./message-reader.js";
import { PageFinder, type PageQuery } from "./page-finder.js";
import { countUnread, type LastReadQuery, lastRead, type Unread, type UnreadQuery } from "./unread.js";

export interface SendersQuery extends Scope {
  audiences: number[];
}

export interface FirstPositionQuery extends Scope {
  audiences: number[];
  last?: number | undefined;
  since?: number | undefined;
}

const isImported = `(${extraField("via")} IS NOT NULL)`;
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

  unread(query: UnreadQuery): Steps<Unread[]> {
    return countUnread(this.#store, query);
  }

  lastRead(query: LastReadQuery): Steps<Map<string, number>> {
    return lastRead(this.#store, query);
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
}

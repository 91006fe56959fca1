import { originalKind } from "../../../protocol/model/entry.js";
import type { Steps } from "../workers/serve-tasks.js";
import type { Shard } from "./index-file.js";
import type { IndexReader } from "./index-reader.js";
import {
  editKind,
  filterFor,
  fromWanted,
  inAudiences,
  inRange,
  isRevised,
  type MessageReader,
  plainText,
  type RowFilter,
  ranges,
  type Scope,
  stepEntries,
} from "./message-reader.js";
import { type Criteria, MessageTest, wordListsOf } from "./message-test.js";
import { type Hit, Page, type SortKey } from "./page.js";

export interface PageQuery extends Scope {
  /** The query is quickest if the audiences with the newest messages come last. */
  audiences: number[];
  /** How many entries those audiences have. */
  entries: number;
  limit: number;
  forward: boolean;
  /** The page starts just beyond this message. */
  from?: SortKey | undefined;
  /** The page starts this many messages from the end. */
  last?: number | undefined;
  since?: number | undefined;
  until?: number | undefined;
  criteria?: Criteria | undefined;
}

/** To start far from the end, a query passes over this many messages at a time. That bounds its memory. */
const skipMessages = 16_384;

const inPeriod = "e.time >= @since AND e.time <= @until";
const inBounds =
  "(e.stamp, e.log) > (@olderStamp, @olderLog) AND (e.stamp, e.log) < (@newerStamp, @newerLog)";
/** An edit may change a message's level or add a file, so an edited message passes both tests. */
const mayMeetCriteria = `(NOT @needsLevel OR e.level <> 'info' OR ${isRevised})
  AND (NOT @needsFile OR e.extra IS NOT NULL OR ${isRevised})
  AND (NOT @needsSender OR ${fromWanted}) AND may_match(${plainText})`;

/** Selects the messages that could get on the page, and the edits, whose messages may be anywhere. */
const candidates = (source: string) =>
  `SELECT e.pos, e.stamp, e.log, iif(e.kind = ${editKind}, e.ref, NULL), iif(@searching, ${plainText}, NULL) FROM ${source}
  AND (e.kind = ${editKind} OR (e.kind = ${originalKind} AND ${inBounds} AND ${inPeriod} AND +e.pos <= @newest))
  AND NOT (e.erased AND @searching) AND ${inAudiences}
  AND (e.kind = ${editKind} OR NOT @searching OR (${mayMeetCriteria}))`;
const candidatesInRange = candidates(`entries e NOT INDEXED WHERE ${inRange}`);
const candidatesInList = candidates("json_each(@positions) CROSS JOIN entries e WHERE e.pos = value");
type Candidate = [position: number, stamp: number, log: string, edited: string | null, text: string | null];

/** Finds the messages of one page of history. */
export class PageFinder {
  readonly #test: MessageTest | undefined;
  readonly #rows: RowFilter;
  #tested = 0;
  /** The edited messages that the current page has been offered. */
  readonly #edited = new Set<string>();

  constructor(
    private readonly store: MessageReader,
    private readonly query: PageQuery,
    private readonly index: IndexReader | undefined,
  ) {
    this.#test = query.criteria && new MessageTest(store, query.criteria);
    this.#rows = this.#test?.rowFilter(query.audiences) ?? filterFor(query.audiences);
  }

  *positions(): Steps<number[]> {
    const { last, limit, forward } = this.query;
    const from = last === undefined ? this.query.from : yield* this.#beforeLast(last);
    return (yield* this.#fill(new Page(limit, forward, from))).map(({ position }) => position);
  }

  /** Returns the key of the message before the last `count`, if there is one. */
  *#beforeLast(count: number): Steps<SortKey | undefined> {
    let from: SortKey | undefined;
    for (let left = count + 1; left > 0; left -= skipMessages) {
      const page = new Page(Math.min(left, skipMessages), false, from);
      from = (yield* this.#fill(page))[page.limit - 1]?.key;
      if (!from) break;
    }
    return from;
  }

  *#fill(page: Page): Steps<Hit[]> {
    const { criteria, audiences, entries, pruned, through } = this.query;
    const words = criteria ? wordListsOf(criteria) : [];
    // Reading entries by position is several times as quick as reading them by audience.
    if (criteria && (words.length > 0 || 4 * entries > through - pruned)) yield* this.#lookUp(page, words);
    else for (const audience of page.inOrder(audiences)) yield* this.#walk(page, audience);
    return page.hits();
  }

  /** Offers the page an audience's messages in order, until it wants no more. */
  *#walk(page: Page, audience: number): Steps {
    const { since, until, criteria, through } = this.query;
    const order = page.forward ? "" : "DESC";
    const sql = `SELECT e.pos, e.stamp, e.log FROM entries e INDEXED BY entries_in_order
      WHERE e.thread = @audience AND e.kind = ${originalKind} AND ${inBounds}
      ORDER BY e.stamp ${order}, e.log ${order} LIMIT +@limit`;
    let { from } = page;
    for (let limit = Math.min(page.limit, stepEntries); ; limit = Math.min(2 * limit, stepEntries)) {
      const rows = this.store.all<[number, ...SortKey]>(sql, {
        ...this.#bounds(page, from),
        audience,
        limit,
      });
      const hits = rows.map(([position, stamp, log]): Hit => ({ position, key: [stamp, log] }));
      if ((criteria ?? since ?? until) !== undefined)
        yield* this.#checkAt(
          page,
          hits.map(({ position }) => position),
        );
      else for (const hit of hits) if (hit.position <= through && page.wants(hit.key)) page.add(hit);
      yield;
      from = hits.at(-1)?.key ?? from;
      if (rows.length < limit || !page.wants(from)) return;
    }
  }

  /** Offers the page the messages that the index suggests, and all those that the index does not cover. */
  *#lookUp(page: Page, words: string[][]): Steps {
    const { pruned, through } = this.query;
    this.#edited.clear();
    const shards = this.index?.shards() ?? [];
    const unindexed = Math.max(pruned, shards.at(-1)?.through ?? 0);
    if (!page.forward) yield* this.#scan(page, unindexed, through);
    for (const shard of page.inOrder(shards)) yield* this.#lookUpIn(page, shard, words);
    if (page.forward) yield* this.#scan(page, unindexed, through);
  }

  *#lookUpIn(page: Page, shard: Shard, words: string[][]): Steps {
    const { olderStamp, newerStamp } = this.#bounds(page);
    if (shard.newest < olderStamp || shard.oldest > newerStamp) return;
    const found = words.length > 0 ? this.index?.find(shard, words) : undefined;
    yield;
    if (!found) return yield* this.#scan(page, Math.max(shard.after, this.query.pruned), shard.through);
    const positions = page.inOrder(found);
    // The first step is small, because it often fills the page, and later steps then fetch no text.
    for (let start = 0, size = 128; start < positions.length; start += size, size = stepEntries)
      yield* this.#checkAt(page, positions.slice(start, start + size));
  }

  *#scan(page: Page, after: number, through: number): Steps {
    for (const range of ranges(after, through, page.forward))
      yield* this.#check(page, this.store.inRange(candidatesInRange, range, this.#bounds(page), this.#rows));
  }

  *#checkAt(page: Page, positions: number[]): Steps {
    if (positions.length > 0)
      yield* this.#check(
        page,
        this.store.atPositions(candidatesInList, positions, this.#bounds(page), this.#rows),
      );
  }

  *#check(page: Page, rows: Candidate[]): Steps {
    const originals: number[] = [];
    for (const [position, stamp, log, edited, text] of rows) {
      if (edited === null) yield* this.#offer(page, { position, key: [stamp, log] }, text);
      else if (!this.#edited.has(edited)) {
        this.#edited.add(edited);
        const original = this.store.original(edited);
        if (original) originals.push(original.position);
      }
    }
    yield;
    yield* this.#checkAt(page, originals);
  }

  *#offer(page: Page, hit: Hit, text: string | null): Steps {
    if (!page.wants(hit.key)) return;
    const test = this.#test;
    if (!test || (yield* test.matches(hit.position, text))) page.add(hit);
    // Reading the clock costs as much as testing a short text.
    if (test && (text === null || ++this.#tested % 32 === 0)) yield;
  }

  /** Returns the values for `inBounds` and `candidates`. */
  #bounds(page: Page, from = page.from) {
    const { since = Number.NEGATIVE_INFINITY, until = Number.POSITIVE_INFINITY, criteria } = this.query;
    const [older, [newerStamp, newerLog]] = page.forward ? [from, page.edge] : [page.edge, from];
    // A stamp is never below its time, which lets a query skip what is older.
    const [olderStamp, olderLog]: SortKey = since * 1000 - 1 > older[0] ? [since * 1000 - 1, ""] : older;
    return {
      olderStamp,
      olderLog,
      newerStamp,
      newerLog,
      since,
      until,
      newest: this.query.through,
      searching: Number(criteria !== undefined),
      needsLevel: Number(criteria?.level !== undefined),
      needsFile: Number(criteria?.hasFile === true),
      needsSender: Number(criteria?.senders !== undefined),
    };
  }
}

import { ChatError } from "../../errors.js";
import { limits } from "../../limits.js";
import type { Params, Result } from "../../protocol/api/methods.js";
import { entryBytes } from "../../protocol/model/entry.js";
import { parseCursor } from "../../protocol/model/ids.js";
import type { Message } from "../../protocol/model/message.js";
import { formatTarget } from "../../protocol/model/names.js";
import { parseSender } from "../../protocol/model/senders.js";
import type { Reader } from "../../protocol/model/visibility.js";
import { quoted } from "../../text/display.js";
import type { Replica } from "../replication/replica.js";
import type { StoredEntry } from "../store/log/entries.js";
import type { FoldedHit } from "../store/search/folded-page.js";
import type { Criteria } from "../store/search/message-test.js";
import type { PageQuery } from "../store/search/page-finder.js";
import { parseSearch } from "../store/search/words.js";
import type { Store } from "../store/store.js";
import type { OptIn } from "./kinds/entry-kind.js";
import type { Messages } from "./messages.js";
import type { Targets } from "./targets.js";
import { AudienceFilter, checkScope } from "./visibility.js";

/** Where a subscription starts, and what it includes. */
export interface SubscriptionStart {
  filter: AudienceFilter;
  /** The subscription starts after this position. */
  position: number;
  /** Of the entries up to the position `through`, those older than `time` are left out. */
  since: { time: number; through: number };
  /** Picks out the entries that the reader has had from another node. */
  hasHad?: (stored: StoredEntry) => boolean;
  /** The other kinds of entry that the reader has asked for. */
  optIns?: readonly OptIn[];
}

const defaultPageMessages = 50;

const parseTime = (text: string | undefined) => (text === undefined ? undefined : Date.parse(text));

function checkOneStart(starts: Record<string, unknown>): void {
  const given = Object.keys(starts).filter((name) => starts[name] !== undefined && starts[name] !== false);
  if (given.length > 1)
    throw new ChatError("invalid", `Give only one starting point, not ${given.join(" and ")}.`);
}

function criteriaOf({ search: words, from, level, hasFile }: Params<"history">): Criteria | undefined {
  const search = words === undefined ? undefined : parseSearch(words);
  if (search === null)
    throw new ChatError("invalid", "The search is empty. Give at least one word to search for.");
  const criteria = {
    search,
    senders: from?.map(parseSender),
    level: level === "info" ? undefined : level,
    hasFile,
  };
  return Object.values(criteria).some(Boolean) ? criteria : undefined;
}

/** What a message adds to the size of a page. */
function bytesOf(message: Message): number {
  const { title, tags, reactions } = message;
  return (
    entryBytes(message) + ((title ?? tags ?? reactions) ? JSON.stringify([title, tags, reactions]).length : 0)
  );
}

/** Reads pages of history, and finds the position that a cursor or a subscription starts from. */
export class History {
  constructor(
    private readonly store: Pick<Store, "entries" | "cursors" | "counters" | "searcher">,
    private readonly replica: Pick<Replica, "flush">,
    private readonly messages: Messages,
    private readonly targets: Targets,
  ) {}

  async page(
    reader: Reader,
    params: Params<"history">,
    criteria = criteriaOf(params),
  ): Promise<Result<"history">> {
    const { store, messages } = this;
    const { before, after, oldest, last, limit = defaultPageMessages } = params;
    checkOneStart({ before, after, oldest, last });
    this.replica.flush();
    const filter = this.#filterFor(reader, params.to, params.exact);
    const anchorId = before ?? after;
    const anchor = anchorId === undefined ? undefined : messages.getOriginal(anchorId, reader);
    const forward = after !== undefined || last !== undefined || oldest === true;
    const through = store.entries.lastPosition;
    const audiences = messages.audiencesIn(filter).sort((a, b) => a.lastPosition - b.lastPosition);
    const query: PageQuery = {
      audiences: audiences.map(({ id }) => id),
      entries: audiences.reduce((sum, { entries }) => sum + entries, 0),
      pruned: store.entries.prunedThrough,
      through,
      // The extra message shows whether there is another page.
      limit: limit + 1,
      forward,
      from: anchor && [anchor.entry.stamp, anchor.log.id],
      last,
      since: parseTime(params.since),
      until: parseTime(params.until),
      criteria,
    };
    const found = await store.searcher.page(reader.user, query);
    const folded = params.fold ? await this.#fold(reader, query, found, anchor) : null;
    const hits = folded ?? found.map((position): FoldedHit => ({ position }));

    const page: Message[] = [];
    let bytes = 0;
    let consumed = 0;
    for (const { position, deletedBefore } of hits.slice(0, limit)) {
      // The message may have been pruned while the query ran.
      const stored = store.entries.at(position);
      const message = stored && messages.isVisible(stored, filter) ? messages.asCurrent(stored) : null;
      bytes += message ? bytesOf(message) : 0;
      if (bytes > limits.pageBytes) break;
      if (message) page.push(deletedBefore ? { ...message, deletedBefore } : message);
      consumed++;
    }
    return {
      messages: forward ? page : page.reverse(),
      more: consumed < hits.length,
      cursor: store.cursors.at(through),
    };
  }

  /** Folding may have to walk a long way, so it is tried only if the plain page has an erased message. */
  #fold(
    reader: Reader,
    query: PageQuery,
    found: number[],
    anchor?: StoredEntry,
  ): Promise<FoldedHit[]> | null {
    const { entries, searcher } = this.store;
    const [audience, another] = query.audiences;
    if (audience === undefined || (another ?? query.criteria ?? query.since ?? query.until) !== undefined)
      return null;
    if (!found.some((position) => entries.at(position)?.entry.erased)) return null;
    return searcher.foldedPage(reader.user, {
      ...query,
      audience,
      fromErased: anchor?.entry.erased ?? false,
    });
  }

  /** Returns a promise only if the store has to be searched, so that most subscriptions start at once. */
  subscriptionStart(
    reader: Reader,
    params: Params<"subscribe">,
  ): SubscriptionStart | Promise<SubscriptionStart> {
    const { entries } = this.store;
    const { after, last, oldest, position } = params;
    checkOneStart({ after, oldest, position, [last === undefined ? "since" : "last"]: last ?? params.since });
    this.replica.flush();
    const filter = this.#filterFor(reader, params.to);
    const since = parseTime(params.since);
    const through = entries.lastPosition;
    const startAfter = (position: number) => ({ filter, position, since: { time: since ?? 0, through } });
    if (after !== undefined) return startAfter(this.positionOf(after, filter));
    if (oldest) return startAfter(entries.prunedThrough);
    if (last === 0 || (last ?? since) === undefined) return startAfter(through);
    const audiences = this.messages.audiencesIn(filter).map(({ id }) => id);
    return this.store.searcher
      .firstPosition(reader.user, { audiences, pruned: entries.prunedThrough, through, last, since })
      .then((first) => startAfter(first === null ? through : Math.max(first - 1, entries.prunedThrough)));
  }

  /** Whether continuing from this position would skip pruned entries that the filter includes. */
  wouldSkipPruned(filter: AudienceFilter, position: number): boolean {
    if (position >= this.store.entries.prunedThrough) return false;
    if (position < this.store.counters.facts.forgotten) return true;
    return this.messages.audiencesIn(filter).some(({ prunedThrough }) => prunedThrough > position);
  }

  /** Throws `bad_cursor` if the cursor is not usable. With a filter, that includes one that would skip pruned messages. */
  positionOf(cursor: string, filter?: AudienceFilter): number {
    const { entries, cursors } = this.store;
    const located = cursors.locate(cursor, entries.lastPosition);
    const pruned = located && filter && this.wouldSkipPruned(filter, located.position);
    if (located && !located.lost && !pruned) return located.position;
    let problem = "is from another node, or from before this node's store was replaced";
    if (!parseCursor(cursor)) problem = "is not a cursor. Use the `cursor` of a message from this node";
    else if (pruned) problem = "is too old, because messages after it have been pruned";
    else if (located) problem = "is newer than this node's store, which was restored or lost its last writes";
    const resume = cursors.at(located && !pruned ? located.position : entries.prunedThrough);
    throw new ChatError(
      "bad_cursor",
      `${quoted(cursor)} ${problem}. To get everything that is still stored, start after ${resume}.`,
      !located && parseCursor(cursor) ? { resume, foreign: true } : { resume },
    );
  }

  #filterFor(reader: Reader, to: string | string[] = [], exact = false): AudienceFilter {
    const targets = [to].flat().map((text) => checkScope(reader, formatTarget(this.targets.resolve(text))));
    return new AudienceFilter(reader, targets, exact);
  }
}

import assert from "node:assert";
import { limits } from "../../limits.js";
import type { LogInfo } from "../../protocol/model/entry.js";
import { ProtocolError } from "../../protocol/wire/codec.js";
import type { StoredLog } from "./environment.js";
import { compareLogs, countOlder, type Feed } from "./feed.js";
import { Log } from "./log.js";

type OwnedFeed = Feed & { logs: Log[] };

const emptyLog = { head: 0, floor: 0, delivered: 0 };

/** Every log that this node has or has heard of, and has not retired, grouped into feeds. */
export class Catalog {
  readonly #logs = new Map<string, Log>();
  readonly #feeds = new Map<string, OwnedFeed>();
  readonly #ownFeeds = new Set<Feed>();
  readonly #freeIndexes: number[] = [];

  constructor(
    readonly node: string,
    storedLogs: readonly StoredLog[],
  ) {
    for (const stored of storedLogs.toSorted(compareLogs)) this.#add(stored, false);
  }

  get logs(): ReadonlyMap<string, Log> {
    return this.#logs;
  }

  get feeds(): Iterable<Feed> {
    return this.#feeds.values();
  }

  /** The feeds whose origin is this node. */
  get ownFeeds(): Iterable<Feed> {
    return this.#ownFeeds;
  }

  /** Whether `peer` may know of a log. A log with a destination is shared only by its origin and that node. */
  isSharedWith(peer: string, { origin, dest }: Pick<LogInfo, "origin" | "dest">): boolean {
    return (
      dest === null || (origin === this.node && dest === peer) || (origin === peer && dest === this.node)
    );
  }

  findFeed(origin: string, dest: string | null): Feed | undefined {
    return this.#feeds.get(feedKey(origin, dest));
  }

  ensureFeed(origin: string, dest: string | null): Feed {
    return this.#ensureFeed(origin, dest);
  }

  /** Adds a new log for this run of the daemon to write. */
  openLog({ id, origin, dest, born }: LogInfo): Log {
    assert(origin === this.node, "A daemon writes only logs whose origin is its own node.");
    return this.#add({ id, origin, dest, born, ...emptyLog }, true);
  }

  /** Finds or adds a feed that a peer has named. Throws a ProtocolError if the peer may not name it. */
  acceptFeed(peer: string, origin: string, dest: string | null): Feed {
    if (!this.isSharedWith(peer, { origin, dest }))
      throw new ProtocolError("a frame names a log that is private to two other nodes");
    const feed = this.findFeed(origin, dest);
    if (!feed) checkLogLimit(this.#feeds.size);
    return feed ?? this.#ensureFeed(origin, dest);
  }

  /**
   * Finds or adds a log that a peer has named. A log that was retired continues after `retiredHead`.
   * Throws a ProtocolError if the peer may not name it.
   */
  acceptLog(peer: string, { id, origin, dest, born }: LogInfo, retiredHead: number): Log {
    const feed = this.acceptFeed(peer, origin, dest);
    const log = this.#logs.get(id);
    if (log && log.feed !== feed)
      throw new ProtocolError("a frame gives a known log a different origin or destination");
    if (!log) checkLogLimit(this.#logs.size);
    // A tombstone does not say which entries were stored, so they all count as skipped.
    const progress = { skipped: retiredHead, head: retiredHead, floor: retiredHead, delivered: retiredHead };
    return log ?? this.#add({ id, origin, dest, born, ...progress }, false);
  }

  /** Whoever keeps a `SeqByLog` must first clear these logs from it, because their indexes will be reused. */
  removeLogs(logs: readonly Log[]): void {
    for (const log of logs) {
      assert(!log.writable, "A log that this daemon writes must not be retired.");
      this.#logs.delete(log.id);
      this.#freeIndexes.push(log.index);
      (log.feed as OwnedFeed).logs.splice(countOlder(log.feed, log), 1);
    }
  }

  removeFeed(feed: Feed): void {
    assert(feed.logs.length === 0, "Only an empty feed can be removed.");
    this.#feeds.delete(feedKey(feed.origin, feed.dest));
    this.#ownFeeds.delete(feed);
  }

  #ensureFeed(origin: string, dest: string | null): OwnedFeed {
    const key = feedKey(origin, dest);
    const feed = this.#feeds.get(key) ?? { origin, dest, logs: [] };
    this.#feeds.set(key, feed);
    if (origin === this.node) this.#ownFeeds.add(feed);
    return feed;
  }

  #add(stored: StoredLog & { skipped?: number }, writable: boolean): Log {
    assert(!this.#logs.has(stored.id), "A log must be added to the catalog only once.");
    const feed = this.#ensureFeed(stored.origin, stored.dest);
    const log = new Log(stored, feed, this.#freeIndexes.pop() ?? this.#logs.size, writable);
    feed.logs.splice(countOlder(feed, log), 0, log);
    this.#logs.set(log.id, log);
    return log;
  }
}

function checkLogLimit(count: number): void {
  if (count >= limits.logs)
    throw new ProtocolError(`a frame names more logs than the limit of ${limits.logs}`);
}

function feedKey(origin: string, dest: string | null): string {
  return dest === null ? origin : `${origin} ${dest}`;
}

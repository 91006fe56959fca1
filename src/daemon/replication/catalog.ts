import assert from "node:assert";
import { limits } from "../../limits.js";
import type { LogInfo } from "../../protocol/model/entry.js";
import { ProtocolError } from "../../protocol/wire/codec.js";
import type { StoredLog } from "./environment.js";
import { type Feed, Log } from "./log.js";

const emptyLog = { head: 0, floor: 0, delivered: 0 };

/** Every log that this node has or has heard of, grouped into feeds. */
export class Catalog {
  readonly #logs = new Map<string, Log>();
  readonly #feeds = new Map<string, Feed & { logs: Log[] }>();

  constructor(
    readonly node: string,
    storedLogs: readonly StoredLog[],
  ) {
    for (const stored of storedLogs) this.#add(stored, false);
  }

  get logs(): ReadonlyMap<string, Log> {
    return this.#logs;
  }

  get feeds(): Iterable<Feed> {
    return this.#feeds.values();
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

  /** Finds or adds a log that a peer has named. Throws a ProtocolError if the peer may not name it. */
  acceptLog(peer: string, { id, origin, dest, born }: LogInfo): Log {
    const feed = this.acceptFeed(peer, origin, dest);
    const log = this.#logs.get(id);
    if (log && log.feed !== feed)
      throw new ProtocolError("a frame gives a known log a different origin or destination");
    if (!log) checkLogLimit(this.#logs.size);
    return log ?? this.#add({ id, origin, dest, born, ...emptyLog }, false);
  }

  #ensureFeed(origin: string, dest: string | null): Feed & { logs: Log[] } {
    const key = feedKey(origin, dest);
    const feed = this.#feeds.get(key) ?? { origin, dest, logs: [] };
    this.#feeds.set(key, feed);
    return feed;
  }

  #add(stored: StoredLog, writable: boolean): Log {
    assert(!this.#logs.has(stored.id), "A log must be added to the catalog only once.");
    const feed = this.#ensureFeed(stored.origin, stored.dest);
    const log = new Log(stored, feed, this.#logs.size, writable);
    const isOlder = (other: Log) => other.born < log.born || (other.born === log.born && other.id < log.id);
    feed.logs.splice(feed.logs.findLastIndex(isOlder) + 1, 0, log);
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

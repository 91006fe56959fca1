import { limits } from "../../limits.js";
import type { LogInfo } from "../../protocol/model/entry.js";
import { ProtocolError } from "../../protocol/wire/codec.js";
import type { Neighbour, Subscription } from "./neighbour.js";

/** A log, and how far this node has come with it. durable <= offered <= head <= staged. */
export class Log implements LogInfo {
  readonly id: string;
  readonly origin: string;
  readonly dest: string | null;
  readonly born: number;
  /** Accepted, and waiting for the next commit. */
  staged = 0;
  head = 0;
  /** May be forwarded. It lags while a once-key waits for its fsync. */
  offered = 0;
  durable = 0;
  floor = 0;
  delivered = 0;
  /** The end of the last gap that this start skipped. */
  skipped = 0;
  /** This start writes it, so no peer can add to it. */
  open = false;
  /** Neighbours that were ahead when they last spoke of it. */
  ahead: Set<Neighbour> | null = null;

  constructor(
    info: LogInfo,
    readonly feed: Feed,
    /** Its place in the catalog. */
    readonly index: number,
  ) {
    this.id = info.id;
    this.origin = info.origin;
    this.dest = info.dest;
    this.born = info.born;
  }

  get info(): LogInfo {
    return { id: this.id, origin: this.origin, dest: this.dest, born: this.born };
  }
}

/** One origin's logs for one audience, oldest first. They are taken from one neighbour at a time. */
export class Feed {
  readonly logs: Log[] = [];
  subscribers: Map<Neighbour, Subscription> | null = null;
  source: Neighbour | null = null;
  /** Names the present subscription, so that frames of an earlier one are known for stale. */
  token = 0;
  /** Where the feed has been waiting, and since when. */
  waiting: { log: Log; staged: number; since: number } | null = null;
  /** After leaving a stalled source, the origin is not preferred again until then. */
  settledUntil = 0;

  constructor(
    readonly origin: string,
    readonly dest: string | null,
  ) {}
}

/** Every log that this node has, or has heard of. */
export class Catalog {
  readonly logs = new Map<string, Log>();
  readonly #feeds = new Map<string, Feed>();

  constructor(readonly node: string) {}

  /** A log for one node is shared by its two ends alone. */
  sharedWith(peer: string, { origin, dest }: Pick<LogInfo, "origin" | "dest">): boolean {
    return (
      dest === null || (origin === this.node && dest === peer) || (origin === peer && dest === this.node)
    );
  }

  get feeds(): Iterable<Feed> {
    return this.#feeds.values();
  }

  findFeed(origin: string, dest: string | null): Feed | undefined {
    return this.#feeds.get(feedKey(origin, dest));
  }

  feed(origin: string, dest: string | null): Feed {
    let feed = this.findFeed(origin, dest);
    if (!feed) {
      feed = new Feed(origin, dest);
      this.#feeds.set(feedKey(origin, dest), feed);
    }
    return feed;
  }

  add(info: LogInfo): Log {
    const log = new Log(info, this.feed(info.origin, info.dest), this.logs.size);
    const { logs } = log.feed;
    const older = (other: Log) => other.born < log.born || (other.born === log.born && other.id < log.id);
    logs.splice(logs.findLastIndex(older) + 1, 0, log);
    this.logs.set(log.id, log);
    return log;
  }

  /** The feed that a peer speaks of. */
  admitFeed(peer: string, origin: string, dest: string | null): Feed {
    if (!this.sharedWith(peer, { origin, dest }))
      throw new ProtocolError("it named a log of two other nodes");
    const feed = this.findFeed(origin, dest);
    if (!feed) this.#checkRoom(this.#feeds.size);
    return feed ?? this.feed(origin, dest);
  }

  /** The log that a peer speaks of. */
  admit(peer: string, info: LogInfo): Log {
    const feed = this.admitFeed(peer, info.origin, info.dest);
    const log = this.logs.get(info.id);
    if (log && log.feed !== feed) throw new ProtocolError("it gave a known log another origin");
    if (!log) this.#checkRoom(this.logs.size);
    return log ?? this.add(info);
  }

  #checkRoom(size: number): void {
    if (size >= limits.logs) throw new ProtocolError(`it named more than ${limits.logs} logs`);
  }
}

function feedKey(origin: string, dest: string | null): string {
  return dest === null ? origin : `${origin} ${dest}`;
}

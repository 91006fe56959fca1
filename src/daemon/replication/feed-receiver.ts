import type { EntriesFrame, FrameOf } from "../../protocol/wire/frames.js";
import type { Catalog, Feed, Log } from "./catalog.js";
import type { Committer } from "./committer.js";
import type { Cancel, Clock } from "./environment.js";
import type { Neighbour, Neighbours } from "./neighbour.js";

export interface FeedReceiverTuning {
  /** How long a source may give nothing while another neighbour is ahead. */
  stallMs: number;
  /** How long links get to come up before a gap counts as past filling. It outlasts the longest redial. */
  gapGraceMs: number;
}

/** Chooses the one neighbour that each feed is taken from, and accepts its entries. */
export class FeedReceiver {
  readonly #dirty = new Set<Feed>();
  /** Feeds to look at again as time passes. While there are none, no timer runs. */
  readonly #watched = new Set<Feed>();
  #timer: Cancel | null = null;
  #lastToken = 0;
  #pausedUntil = 0;

  constructor(
    private readonly catalog: Catalog,
    private readonly neighbours: Neighbours,
    private readonly committer: Committer,
    private readonly clock: Clock,
    private readonly tuning: FeedReceiverTuning,
  ) {}

  /** The neighbour's head or floor of this log has changed. */
  onNews(neighbour: Neighbour, log: Log): void {
    if (log.open || !isAhead(neighbour, log)) return;
    log.ahead ??= new Set();
    log.ahead.add(neighbour);
    this.#reconsider(log.feed);
  }

  /** Subscribes before there is anything to take, so that a first message costs no round trip. */
  onIntroduced({ node }: Neighbour): void {
    this.#reconsider(this.catalog.feed(node, null));
    this.#reconsider(this.catalog.feed(node, this.catalog.node));
  }

  onDown(neighbour: Neighbour): void {
    for (const feed of neighbour.sources.values()) {
      this.#take(feed, null);
      this.#reconsider(feed);
    }
  }

  onEntries(neighbour: Neighbour, frame: EntriesFrame): void {
    if (frame.mark > 0) neighbour.sink.send({ t: "taken", mark: frame.mark });
    neighbour.lastEntriesAt = this.clock.elapsed();
    const feed = neighbour.sources.get(frame.token);
    if (!feed) return;
    const known = this.catalog.logs.get(frame.log);
    const log =
      known?.feed === feed
        ? known
        : this.catalog.admit(neighbour.node, {
            id: frame.log,
            origin: feed.origin,
            dest: feed.dest,
            born: frame.born,
          });
    if (log.open) return;
    const overlap = log.staged + 1 - frame.seq;
    if (overlap < 0) this.#restart(feed);
    else if (overlap < frame.entries.length)
      this.committer.stage(log, frame.entries.slice(overlap), neighbour);
  }

  onGap(neighbour: Neighbour, { token, log: info, through }: FrameOf<"gap">): void {
    const feed = neighbour.sources.get(token);
    if (!feed) return;
    const log = this.catalog.admit(neighbour.node, info);
    neighbour.lacks.set(log, through);
    this.onNews(neighbour, log);
    this.#restart(feed);
  }

  /** What was staged is lost, so whatever is in flight would not follow on. */
  onCommitFailed(logs: Iterable<Log>): void {
    for (const log of logs) {
      this.#pausedUntil = this.clock.elapsed() + this.tuning.stallMs;
      for (const neighbour of this.neighbours.values()) {
        // It may well have the lost entries, which came before the gap that it told of.
        neighbour.lacks.set(log, 0);
        this.onNews(neighbour, log);
      }
      this.#restart(log.feed);
    }
  }

  #restart(feed: Feed): void {
    this.#take(feed, null);
    this.#reconsider(feed);
  }

  #reconsider(feed: Feed): void {
    if (this.#dirty.size === 0) this.clock.defer(() => this.#decide(this.#dirty));
    this.#dirty.add(feed);
  }

  #decide(feeds: Set<Feed>): void {
    const list = [...feeds];
    feeds.clear();
    const now = this.clock.elapsed();
    for (const feed of list) {
      if (now >= this.#pausedUntil && this.#choose(feed, now)) this.#watched.delete(feed);
      else this.#watched.add(feed);
    }
    if (this.#watched.size === 0 || this.#timer) return;
    this.#timer = this.clock.after(this.tuning.stallMs / 4, () => {
      this.#timer = null;
      this.#decide(this.#watched);
    });
  }

  /** Returns whether the feed is at rest. */
  #choose(feed: Feed, now: number): boolean {
    const linked = this.neighbours.get(feed.origin);
    const origin = linked?.introduced ? linked : null;
    const preferred = now >= feed.settledUntil || !feed.source ? origin : null;

    for (let log = neededLog(feed); log; log = neededLog(feed)) {
      const able = [...(log.ahead ?? [])].filter((neighbour) => neighbour.lackOf(log) <= log.staged);
      if (able.length > 0) {
        this.#chooseAmong(able, log, preferred, now);
        return false;
      }
      this.#take(feed, null);
      if (!this.#skip(log, now)) return false;
    }

    feed.waiting = null;
    // A node takes its own earlier logs back after a restore, and then has no need of an echo.
    if (feed.origin === this.catalog.node) this.#take(feed, null);
    else if (preferred) this.#take(feed, preferred);
    return !origin || feed.source === origin;
  }

  #chooseAmong(able: Neighbour[], log: Log, preferred: Neighbour | null, now: number): void {
    const { feed } = log;
    if (feed.waiting?.log !== log || feed.waiting.staged !== log.staged) {
      feed.waiting = { log, staged: log.staged, since: now };
    }
    const { source } = feed;
    const others = able.filter((neighbour) => neighbour !== source);
    // Turning through the choices spreads feeds over the hubs, and gets past several stalled ones.
    const other = others[this.#lastToken % others.length];
    if (!other) return;
    if (preferred && others.includes(preferred)) this.#take(feed, preferred);
    else if (!source) this.#take(feed, other);
    else {
      // A source that has the entries and is busy with other feeds will come to this one.
      const busyAt = able.includes(source) ? source.lastEntriesAt : 0;
      if (now - Math.max(feed.waiting.since, busyAt) < this.tuning.stallMs) return;
      feed.settledUntil = now + 4 * this.tuning.stallMs;
      this.#take(feed, other);
    }
    feed.waiting.since = now;
  }

  /** Every neighbour that is ahead has pruned what comes next. Returns whether the gap was skipped. */
  #skip(log: Log, now: number): boolean {
    const young = (neighbour: Neighbour) => now - neighbour.upAt < this.tuning.gapGraceMs;
    const ahead = [...(log.ahead ?? [])];
    // A log for one node has no second source to wait for.
    if (log.dest === null && ahead.every(young)) return false;
    for (const neighbour of this.neighbours.values())
      if (!neighbour.introduced && young(neighbour)) return false;
    this.committer.skip(log, Math.min(...ahead.map((neighbour) => neighbour.lackOf(log))));
    return true;
  }

  #take(feed: Feed, source: Neighbour | null): void {
    if (feed.source === source) return;
    if (feed.source) {
      feed.source.sources.delete(feed.token);
      if (!feed.source.gone) feed.source.sink.send({ t: "unwant", token: feed.token });
    }
    feed.source = source;
    if (!source) return;
    feed.token = ++this.#lastToken;
    source.sources.set(feed.token, feed);
    const have = feed.logs
      .filter((log) => log.staged > 0)
      .map((log): [string, number] => [log.id, log.staged]);
    source.sink.send({ t: "want", token: feed.token, origin: feed.origin, dest: feed.dest, have });
  }
}

function isAhead(neighbour: Neighbour, log: Log): boolean {
  return !neighbour.gone && Math.max(neighbour.headOf(log), neighbour.lackOf(log)) > log.staged;
}

/** The oldest log of which a neighbour has more. It leaves only such neighbours in that log's `ahead`. */
function neededLog(feed: Feed): Log | undefined {
  return feed.logs.find((log) => {
    for (const neighbour of log.ahead ?? []) if (!isAhead(neighbour, log)) log.ahead?.delete(neighbour);
    if (log.ahead?.size === 0) log.ahead = null;
    return log.ahead !== null;
  });
}

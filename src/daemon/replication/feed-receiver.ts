import assert from "node:assert";
import type { LogInfo } from "../../protocol/model/entry.js";
import type { EntriesFrame, FrameOf } from "../../protocol/wire/frames.js";
import type { Catalog } from "./catalog.js";
import type { Committer } from "./committer.js";
import type { Cancel, Clock, LogStore } from "./environment.js";
import { type Feed, FeedCursor } from "./feed.js";
import type { LinkedPeer, LinkedPeers } from "./linked-peer.js";
import type { Log } from "./log.js";
import type { RetiredLogs } from "./retired-logs.js";

export interface FeedReceiverTuning {
  /** How long a feed's source may send nothing while another peer is ahead, before it is replaced. */
  stallMs: number;
  /** How long links get to come up before a gap is skipped. It is longer than the longest delay between dials. */
  gapGraceMs: number;
}

/** Where this node gets one feed from. */
interface InboundFeed {
  readonly feed: Feed;
  readonly behind: FeedCursor;
  source: LinkedPeer | null;
  /** Identifies the current `want`, so that frames which answer an earlier one can be ignored. */
  token: number;
  /** The point in the feed after which entries are expected, and since when none has come. */
  waiting: { log: Log; staged: number; since: number } | null;
  /** After a stalled source is replaced, the feed does not move back to its origin before this time. */
  keepSourceUntil: number;
}

/** What this node receives over one link. */
interface InboundLink {
  readonly feedsByToken: Map<number, InboundFeed>;
  lastEntriesAt: number;
  /** The newest mark that is not acknowledged yet because the store is busy, or 0. */
  withheldMark: number;
}

/** Chooses the one peer that each feed comes from, and passes the feed's entries to the committer. */
export class FeedReceiver {
  readonly #feeds = new Map<Feed, InboundFeed>();
  readonly #links = new Map<LinkedPeer, InboundLink>();
  /** For each log that this node is behind on, the peers that were ahead when they last mentioned it. */
  readonly #peersAhead = new Map<Log, Set<LinkedPeer>>();
  /** Feeds to review once the current input has been handled. */
  readonly #dirty = new Set<InboundFeed>();
  /** Feeds to review again as time passes. While there are none, no timer runs. */
  readonly #unsettled = new Set<InboundFeed>();
  #cancelReview: Cancel | null = null;
  #lastToken = 0;
  /** After a failed commit, no feed is requested before this time. */
  #pausedUntil = 0;

  constructor(
    private readonly catalog: Catalog,
    private readonly peers: LinkedPeers,
    private readonly committer: Pick<Committer, "stage" | "skip">,
    private readonly retiredLogs: RetiredLogs,
    private readonly logStore: Pick<LogStore, "whenWritable">,
    private readonly clock: Clock,
    private readonly tuning: FeedReceiverTuning,
  ) {}

  onLinkUp(peer: LinkedPeer): void {
    this.#links.set(peer, { feedsByToken: new Map(), lastEntriesAt: 0, withheldMark: 0 });
  }

  onLinkDown(peer: LinkedPeer): void {
    for (const inbound of this.#linkTo(peer).feedsByToken.values()) this.#restart(inbound);
    this.#links.delete(peer);
  }

  /** The peer's head or floor of this log has changed. */
  onPeerProgress(peer: LinkedPeer, log: Log): void {
    if (log.writable || !peer.isAhead(log)) return;
    this.#peersAhead.set(log, (this.#peersAhead.get(log) ?? new Set()).add(peer));
    const inbound = this.#inbound(log.feed);
    inbound.behind.include(log);
    this.#scheduleReview(inbound);
  }

  /** Requests the peer's own feeds even if they are empty, so that its first message costs no round trip. */
  onHeadsComplete({ node }: LinkedPeer): void {
    for (const dest of [null, this.catalog.node])
      this.#scheduleReview(this.#inbound(this.catalog.ensureFeed(node, dest)));
  }

  onEntries(peer: LinkedPeer, frame: EntriesFrame): void {
    const link = this.#linkTo(peer);
    if (frame.mark > 0) this.#acknowledge(peer, link, frame.mark);
    link.lastEntriesAt = this.clock.elapsed();
    const inbound = link.feedsByToken.get(frame.token);
    if (!inbound) return;
    const { origin, dest } = inbound.feed;
    const { seq, entries } = frame;
    const known = this.catalog.logs.get(frame.log);
    const log =
      known?.feed === inbound.feed
        ? known
        : this.#accept(peer, { id: frame.log, origin, dest, born: frame.born }, seq + entries.length - 1);
    if (!log || log.writable) return;
    if (seq > log.staged + 1) this.#restart(inbound);
    // This takes several rounds only if the frame covers both holes and entries that are stored.
    for (let next = log.staged + 1 - seq; next >= 0 && next < entries.length; next = log.staged + 1 - seq)
      this.committer.stage(log, entries.slice(next, next + log.room), peer);
  }

  onGap(peer: LinkedPeer, { token, log: info, through, damaged }: FrameOf<"gap">): void {
    const inbound = this.#linkTo(peer).feedsByToken.get(token);
    if (!inbound) return;
    const log = this.#accept(peer, info, through);
    if (log) {
      peer.setGap(log, through, damaged);
      this.onPeerProgress(peer, log);
    }
    this.#restart(inbound);
  }

  /** The staged entries are lost, so those in flight would leave a hole. Each feed is requested afresh. */
  onCommitFailed(logs: Iterable<Log>): void {
    for (const log of logs) {
      this.#pausedUntil = this.clock.elapsed() + this.tuning.stallMs;
      for (const peer of this.peers.values()) {
        // The lost entries came before any gap that the peer reported, so it may still have them.
        peer.setGap(log, 0);
        this.onPeerProgress(peer, log);
      }
      this.#restart(this.#inbound(log.feed));
    }
  }

  forget(log: Log): void {
    this.#peersAhead.delete(log);
  }

  /** Cancels the request for a feed that has no log left. */
  forgetFeed(feed: Feed): void {
    const inbound = this.#feeds.get(feed);
    if (!inbound) return;
    this.#setSource(inbound, null);
    this.#dirty.delete(inbound);
    this.#unsettled.delete(inbound);
    this.#feeds.delete(feed);
  }

  /** Returns null if the log is retired and ends at or after `seq`. The peer is then told to stop sending it. */
  #accept(peer: LinkedPeer, info: LogInfo, seq: number): Log | null {
    const tombstone = this.retiredLogs.find(peer, info.id);
    if (!tombstone || seq > tombstone.head)
      return this.catalog.acceptLog(peer.node, info, tombstone?.head ?? 0);
    this.retiredLogs.announce(peer, [{ tombstone, peerHead: 0 }]);
    return null;
  }

  /** An acknowledgement opens the sender's window, so holding it back slows the sender and leaves the link up. */
  #acknowledge(peer: LinkedPeer, link: InboundLink, mark: number): void {
    const waiting = link.withheldMark > 0;
    link.withheldMark = mark;
    if (waiting) return;
    this.logStore.whenWritable(() => {
      if (peer.linked) peer.sink.send({ t: "taken", mark: link.withheldMark });
      link.withheldMark = 0;
      link.lastEntriesAt = this.clock.elapsed();
    });
  }

  #linkTo(peer: LinkedPeer): InboundLink {
    const link = this.#links.get(peer);
    assert(link, "Only a linked peer can be the source of a feed.");
    return link;
  }

  #inbound(feed: Feed): InboundFeed {
    let inbound = this.#feeds.get(feed);
    if (!inbound) {
      inbound = {
        feed,
        behind: new FeedCursor(feed),
        source: null,
        token: 0,
        waiting: null,
        keepSourceUntil: 0,
      };
      this.#feeds.set(feed, inbound);
    }
    return inbound;
  }

  #restart(inbound: InboundFeed): void {
    this.#setSource(inbound, null);
    this.#scheduleReview(inbound);
  }

  #scheduleReview(inbound: InboundFeed): void {
    if (this.#dirty.size === 0) this.clock.defer(() => this.#review(this.#dirty));
    this.#dirty.add(inbound);
  }

  #review(feeds: Set<InboundFeed>): void {
    const due = [...feeds];
    feeds.clear();
    const now = this.clock.elapsed();
    for (const inbound of due) {
      if (now >= this.#pausedUntil && this.#chooseSource(inbound, now)) this.#unsettled.delete(inbound);
      else this.#unsettled.add(inbound);
    }
    if (this.#unsettled.size === 0 || this.#cancelReview) return;
    this.#cancelReview = this.clock.after(this.tuning.stallMs / 4, () => {
      this.#cancelReview = null;
      this.#review(this.#unsettled);
    });
  }

  /** Returns whether the feed is settled: no peer is ahead, and it comes from its origin if that is linked. */
  #chooseSource(inbound: InboundFeed, now: number): boolean {
    const { feed } = inbound;
    const linkedOrigin = this.peers.get(feed.origin);
    const origin = linkedOrigin?.headsComplete ? linkedOrigin : null;
    const preferred = now >= inbound.keepSourceUntil || !inbound.source ? origin : null;

    const oldestBehind = () => inbound.behind.find((log) => this.#isBehind(log));
    for (let log = oldestBehind(); log; log = oldestBehind()) {
      const ahead = [...(this.#peersAhead.get(log) ?? [])];
      const suppliers = ahead.filter((peer) => peer.floorOf(log) <= log.staged);
      if (suppliers.length > 0) {
        this.#chooseSupplier(inbound, log, suppliers, preferred, now);
        return false;
      }
      this.#setSource(inbound, null);
      if (!this.#trySkipGap(log, ahead, now)) return false;
    }

    inbound.waiting = null;
    // After a restore a node fetches its own earlier logs. Once it has them, it needs no echo of its new entries.
    if (feed.origin === this.catalog.node) this.#setSource(inbound, null);
    else if (preferred) this.#setSource(inbound, preferred);
    return !origin || inbound.source === origin;
  }

  /** Whether some peer has more of the log. It forgets the peers that are not ahead any more. */
  #isBehind(log: Log): boolean {
    const ahead = this.#peersAhead.get(log);
    if (!ahead) return false;
    for (const peer of ahead) if (!peer.isAhead(log)) ahead.delete(peer);
    if (ahead.size === 0) this.#peersAhead.delete(log);
    return ahead.size > 0;
  }

  /** `suppliers` are the peers that have the next entry of `log`. */
  #chooseSupplier(
    inbound: InboundFeed,
    log: Log,
    suppliers: LinkedPeer[],
    preferred: LinkedPeer | null,
    now: number,
  ): void {
    if (inbound.waiting?.log !== log || inbound.waiting.staged !== log.staged) {
      inbound.waiting = { log, staged: log.staged, since: now };
    }
    const { source, waiting } = inbound;
    const alternatives = suppliers.filter((peer) => peer !== source);
    // Rotating through the alternatives spreads feeds over the hubs, and gets past several stalled ones.
    const alternative = alternatives[this.#lastToken % alternatives.length];
    if (!alternative) return;
    if (preferred && alternatives.includes(preferred)) this.#setSource(inbound, preferred);
    else if (!source) this.#setSource(inbound, alternative);
    else {
      // A source that has the entries has not stalled if it is busy with other feeds, or is waiting for this node.
      const link = this.#linkTo(source);
      if (link.withheldMark > 0) return;
      const activeAt = suppliers.includes(source) ? link.lastEntriesAt : 0;
      if (now - Math.max(waiting.since, activeAt) < this.tuning.stallMs) return;
      inbound.keepSourceUntil = now + 4 * this.tuning.stallMs;
      this.#setSource(inbound, alternative);
    }
    waiting.since = now;
  }

  /**
   * Every peer in `ahead` has pruned the next entry or cannot read it. This skips as little as possible, unless a link that is
   * still coming up might fill the gap. Returns whether it skipped.
   */
  #trySkipGap(log: Log, ahead: LinkedPeer[], now: number): boolean {
    const isNewLink = (peer: LinkedPeer) => now - peer.linkedAt < this.tuning.gapGraceMs;
    // A log with a destination has no second source to wait for.
    if (log.dest === null && ahead.every(isNewLink)) return false;
    for (const peer of this.peers.values()) if (!peer.headsComplete && isNewLink(peer)) return false;
    // Waiting for a repair would hold up everything that follows, and giving up would lose what the repair brings back.
    const postponed = ahead.some((peer) => peer.damagedThrough(log) > log.staged);
    this.committer.skip(log, Math.min(...ahead.map((peer) => peer.floorOf(log))), postponed);
    return true;
  }

  #setSource(inbound: InboundFeed, source: LinkedPeer | null): void {
    const { feed, source: previous } = inbound;
    if (previous === source) return;
    if (previous) {
      this.#linkTo(previous).feedsByToken.delete(inbound.token);
      if (previous.linked) previous.sink.send({ t: "unwant", token: inbound.token });
    }
    inbound.source = source;
    if (!source) return;
    inbound.token = ++this.#lastToken;
    this.#linkTo(source).feedsByToken.set(inbound.token, inbound);
    const have = feed.logs
      .filter((log) => log.staged > 0)
      .map((log): [string, number] => [log.id, log.staged]);
    source.sink.send({ t: "want", token: inbound.token, origin: feed.origin, dest: feed.dest, have });
  }
}

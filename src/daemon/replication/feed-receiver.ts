import assert from "node:assert";
import type { EntriesFrame, FrameOf } from "../../protocol/wire/frames.js";
import type { Catalog } from "./catalog.js";
import type { Committer } from "./committer.js";
import type { Cancel, Clock } from "./environment.js";
import type { LinkedPeer, LinkedPeers } from "./linked-peer.js";
import type { Feed, Log } from "./log.js";

export interface FeedReceiverTuning {
  /** How long a feed's source may send nothing while another peer is ahead, before it is replaced. */
  stallMs: number;
  /** How long links get to come up before a gap is skipped. It is longer than the longest delay between dials. */
  gapGraceMs: number;
}

/** Where this node gets one feed from. */
interface InboundFeed {
  readonly feed: Feed;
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
    private readonly clock: Clock,
    private readonly tuning: FeedReceiverTuning,
  ) {}

  onLinkUp(peer: LinkedPeer): void {
    this.#links.set(peer, { feedsByToken: new Map(), lastEntriesAt: 0 });
  }

  onLinkDown(peer: LinkedPeer): void {
    for (const inbound of this.#linkTo(peer).feedsByToken.values()) this.#restart(inbound);
    this.#links.delete(peer);
  }

  /** The peer's head or floor of this log has changed. */
  onPeerProgress(peer: LinkedPeer, log: Log): void {
    if (log.writable || !isAhead(peer, log)) return;
    this.#peersAhead.set(log, (this.#peersAhead.get(log) ?? new Set()).add(peer));
    this.#scheduleReview(this.#inbound(log.feed));
  }

  /** Requests the peer's own feeds even if they are empty, so that its first message costs no round trip. */
  onHeadsComplete({ node }: LinkedPeer): void {
    for (const dest of [null, this.catalog.node])
      this.#scheduleReview(this.#inbound(this.catalog.ensureFeed(node, dest)));
  }

  onEntries(peer: LinkedPeer, frame: EntriesFrame): void {
    if (frame.mark > 0) peer.sink.send({ t: "taken", mark: frame.mark });
    const link = this.#linkTo(peer);
    link.lastEntriesAt = this.clock.elapsed();
    const inbound = link.feedsByToken.get(frame.token);
    if (!inbound) return;
    const { origin, dest } = inbound.feed;
    const known = this.catalog.logs.get(frame.log);
    const log =
      known?.feed === inbound.feed
        ? known
        : this.catalog.acceptLog(peer.node, { id: frame.log, origin, dest, born: frame.born });
    if (log.writable) return;
    const overlap = log.staged + 1 - frame.seq;
    if (overlap < 0) this.#restart(inbound);
    else if (overlap < frame.entries.length) this.committer.stage(log, frame.entries.slice(overlap), peer);
  }

  onGap(peer: LinkedPeer, { token, log: info, through }: FrameOf<"gap">): void {
    const inbound = this.#linkTo(peer).feedsByToken.get(token);
    if (!inbound) return;
    const log = this.catalog.acceptLog(peer.node, info);
    peer.setFloor(log, through);
    this.onPeerProgress(peer, log);
    this.#restart(inbound);
  }

  /** The staged entries are lost, so those in flight would leave a hole. Each feed is requested afresh. */
  onCommitFailed(logs: Iterable<Log>): void {
    for (const log of logs) {
      this.#pausedUntil = this.clock.elapsed() + this.tuning.stallMs;
      for (const peer of this.peers.values()) {
        // The lost entries came before any gap that the peer reported, so it may still have them.
        peer.setFloor(log, 0);
        this.onPeerProgress(peer, log);
      }
      this.#restart(this.#inbound(log.feed));
    }
  }

  #linkTo(peer: LinkedPeer): InboundLink {
    const link = this.#links.get(peer);
    assert(link, "Only a linked peer can be the source of a feed.");
    return link;
  }

  #inbound(feed: Feed): InboundFeed {
    let inbound = this.#feeds.get(feed);
    if (!inbound) {
      inbound = { feed, source: null, token: 0, waiting: null, keepSourceUntil: 0 };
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

    for (let behind = this.#oldestLogBehind(feed); behind; behind = this.#oldestLogBehind(feed)) {
      const { log, ahead } = behind;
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

  /** Finds the feed's oldest log of which some peers have more. It forgets peers that are not ahead any more. */
  #oldestLogBehind(feed: Feed): { log: Log; ahead: LinkedPeer[] } | null {
    for (const log of feed.logs) {
      const ahead = this.#peersAhead.get(log);
      if (!ahead) continue;
      for (const peer of ahead) if (!isAhead(peer, log)) ahead.delete(peer);
      if (ahead.size > 0) return { log, ahead: [...ahead] };
      this.#peersAhead.delete(log);
    }
    return null;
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
      // A source that has the entries and is busy sending other feeds has not stalled.
      const activeAt = suppliers.includes(source) ? this.#linkTo(source).lastEntriesAt : 0;
      if (now - Math.max(waiting.since, activeAt) < this.tuning.stallMs) return;
      inbound.keepSourceUntil = now + 4 * this.tuning.stallMs;
      this.#setSource(inbound, alternative);
    }
    waiting.since = now;
  }

  /**
   * Every peer in `ahead` has pruned the next entry. This skips as little as possible, unless a link that is
   * still coming up might fill the gap. Returns whether it skipped.
   */
  #trySkipGap(log: Log, ahead: LinkedPeer[], now: number): boolean {
    const isNewLink = (peer: LinkedPeer) => now - peer.linkedAt < this.tuning.gapGraceMs;
    // A log with a destination has no second source to wait for.
    if (log.dest === null && ahead.every(isNewLink)) return false;
    for (const peer of this.peers.values()) if (!peer.headsComplete && isNewLink(peer)) return false;
    this.committer.skip(log, Math.min(...ahead.map((peer) => peer.floorOf(log))));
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

function isAhead(peer: LinkedPeer, log: Log): boolean {
  return peer.linked && Math.max(peer.headOf(log), peer.floorOf(log)) > log.staged;
}

import assert from "node:assert";
import { type Entry, entryBytes } from "../../protocol/model/entry.js";
import type { FrameOf } from "../../protocol/wire/frames.js";
import type { Catalog } from "./catalog.js";
import type { LogStore } from "./environment.js";
import { type Feed, FeedCursor } from "./feed.js";
import type { LinkedPeer } from "./linked-peer.js";
import { type Log, SeqByLog } from "./log.js";

export interface FeedSenderTuning {
  /** The size of one frame of catch-up. */
  chunkBytes: number;
  /** How much catch-up may be in flight on a link. It is small because chat queues behind it in the transport. */
  bulkWindowBytes: number;
  /** With this much in flight, new entries wait in the store too, so that a stuck peer costs no memory. */
  liveWindowBytes: number;
}

/** A peer's `want`: its request for a feed's entries, stored and future. It lasts until an `unwant` or a `gap`. */
interface FeedRequest {
  readonly link: OutboundLink;
  readonly feed: Feed;
  readonly token: number;
  readonly unsent: FeedCursor;
}

/** What this node sends over one link. */
interface OutboundLink {
  readonly peer: LinkedPeer;
  readonly requestsByToken: Map<number, FeedRequest>;
  /** The requests that have to be served from the store, in the order of their turns. */
  readonly lagging: Set<FeedRequest>;
  /** The last entry of each log that was sent under the current request for its feed. */
  readonly sent: SeqByLog;
  sentBytes: number;
  /** What `sentBytes` was when a frame last carried a `mark`, which asks for an acknowledgement. */
  markedBytes: number;
  acknowledgedBytes: number;
}

/** Sends peers the feeds that they request: straight from the commit while they keep up, or else from the store. */
export class FeedSender {
  readonly #links = new Map<LinkedPeer, OutboundLink>();
  readonly #requestsByFeed = new Map<Feed, Map<OutboundLink, FeedRequest>>();

  constructor(
    private readonly catalog: Catalog,
    private readonly logStore: Pick<LogStore, "read" | "isDamaged">,
    private readonly tuning: FeedSenderTuning,
  ) {}

  onLinkUp(peer: LinkedPeer): void {
    this.#links.set(peer, {
      peer,
      requestsByToken: new Map(),
      lagging: new Set(),
      sent: new SeqByLog(),
      sentBytes: 0,
      markedBytes: 0,
      acknowledgedBytes: 0,
    });
  }

  onLinkDown(peer: LinkedPeer): void {
    for (const request of this.#linkTo(peer).requestsByToken.values()) this.#cancel(request);
    this.#links.delete(peer);
  }

  onWant(peer: LinkedPeer, { token, origin, dest, have }: FrameOf<"want">): void {
    const feed = this.catalog.acceptFeed(peer.node, origin, dest);
    const link = this.#linkTo(peer);
    // The request replaces any earlier one with the same token, or for the same feed.
    this.#cancel(link.requestsByToken.get(token));
    this.#cancel(this.#requestsByFeed.get(feed)?.get(link));
    const seqsHeld = new Map(have);
    for (const log of feed.logs) link.sent.set(log, seqsHeld.get(log.id) ?? 0);
    const request = { link, feed, token, unsent: new FeedCursor(feed) };
    link.requestsByToken.set(token, request);
    this.#requestsByFeed.set(feed, (this.#requestsByFeed.get(feed) ?? new Map()).set(link, request));
    if (feed.logs[0]) this.#serveFromStore(request, feed.logs[0]);
  }

  onUnwant(peer: LinkedPeer, token: number): void {
    this.#cancel(this.#linkTo(peer).requestsByToken.get(token));
  }

  onTaken(peer: LinkedPeer, mark: number): void {
    const link = this.#linkTo(peer);
    link.acknowledgedBytes = Math.min(mark, link.sentBytes);
    this.#sendCatchUp(link);
  }

  /** Passes on entries that were just committed. `from` is the peer that sent them, which needs no copy. */
  forward(log: Log, seq: number, entries: readonly Entry[], from: LinkedPeer | null): void {
    const requests = this.#requestsByFeed.get(log.feed);
    if (!requests) return;
    const { bulkWindowBytes, liveWindowBytes } = this.tuning;
    const last = seq + entries.length - 1;
    const bytes = sizeOf(entries);
    for (const request of requests.values()) {
      const { link } = request;
      const sent = sentThrough(link, log);
      if (sent >= last) continue;
      const caughtUp = sent === seq - 1 && !link.lagging.has(request);
      const fits = bytes <= bulkWindowBytes && inFlightBytes(link) < liveWindowBytes;
      if (caughtUp && link.peer === from) link.sent.set(log, last);
      else if (caughtUp && fits) this.#send(request, log, seq, entries, bytes);
      else this.#serveFromStore(request, log);
    }
  }

  /** Sends whatever the log has on offer that did not pass through `forward`. */
  forwardFromStore(log: Log): void {
    for (const request of this.#requestsByFeed.get(log.feed)?.values() ?? [])
      this.#serveFromStore(request, log);
  }

  isRequested(feed: Feed): boolean {
    return this.#requestsByFeed.has(feed);
  }

  forget(log: Log): void {
    for (const { sent } of this.#links.values()) sent.set(log, 0);
  }

  #linkTo(peer: LinkedPeer): OutboundLink {
    const link = this.#links.get(peer);
    assert(link, "Feeds are sent only to a linked peer.");
    return link;
  }

  #cancel(request: FeedRequest | undefined): void {
    if (!request) return;
    const { link, feed, token } = request;
    link.requestsByToken.delete(token);
    link.lagging.delete(request);
    const requests = this.#requestsByFeed.get(feed);
    requests?.delete(link);
    if (requests?.size === 0) this.#requestsByFeed.delete(feed);
  }

  #serveFromStore(request: FeedRequest, log: Log): void {
    request.unsent.include(log);
    request.link.lagging.add(request);
    this.#sendCatchUp(request.link);
  }

  #sendCatchUp(link: OutboundLink): void {
    // A request with more to send goes back to the end of the set, so the loop serves them all in turn.
    for (const request of link.lagging) {
      if (inFlightBytes(link) >= this.tuning.bulkWindowBytes) return;
      link.lagging.delete(request);
      const log = oldestUnsentLog(request);
      if (!log) continue;
      const after = sentThrough(link, log);
      const segment = this.logStore.read(log.id, after, log.offered, this.tuning.chunkBytes);
      if (segment?.seq === after + 1) {
        this.#send(request, log, segment.seq, segment.entries, sizeOf(segment.entries));
        if (oldestUnsentLog(request)) link.lagging.add(request);
      } else {
        // Sending what follows would break the order, and another node may still have what is pruned or damaged here.
        this.#cancel(request);
        const through = segment ? segment.seq - 1 : log.offered;
        const damaged = through > log.floor && this.logStore.isDamaged();
        link.peer.sink.send({ t: "gap", token: request.token, log: log.info, through, damaged });
      }
    }
  }

  #send({ link, token }: FeedRequest, log: Log, seq: number, entries: readonly Entry[], bytes: number): void {
    link.sent.set(log, seq + entries.length - 1);
    link.sentBytes += bytes;
    const needsMark = link.sentBytes - link.markedBytes >= this.tuning.bulkWindowBytes / 4;
    if (needsMark) link.markedBytes = link.sentBytes;
    const mark = needsMark ? link.sentBytes : 0;
    link.peer.sink.send({ t: "entries", token, log: log.id, born: log.born, seq, mark, entries });
  }
}

/** The last entry of the log that the peer already has, or has been sent. */
function sentThrough({ sent, peer }: OutboundLink, log: Log): number {
  return Math.max(sent.get(log), peer.headOf(log));
}

function oldestUnsentLog({ link, unsent }: FeedRequest): Log | undefined {
  return unsent.find((log) => sentThrough(link, log) < log.offered);
}

function inFlightBytes(link: OutboundLink): number {
  return link.sentBytes - link.acknowledgedBytes;
}

function sizeOf(entries: readonly Entry[]): number {
  let bytes = 0;
  for (const entry of entries) bytes += entryBytes(entry) + (entry.extra?.length ?? 0);
  return bytes;
}

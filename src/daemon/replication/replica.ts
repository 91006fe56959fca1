import type { Frame, FrameOf } from "../../protocol/wire/frames.js";
import { Catalog } from "./catalog.js";
import { Committer, type CommitterTuning } from "./committer.js";
import { Directory, type DirectoryEvents } from "./directory.js";
import type { Draft, Outcome } from "./draft.js";
import type { Clock, FrameSink, LogStore, Segment } from "./environment.js";
import { FeedReceiver, type FeedReceiverTuning } from "./feed-receiver.js";
import { FeedSender, type FeedSenderTuning } from "./feed-sender.js";
import { HeadsAnnouncer, type HeadsAnnouncerTuning } from "./heads-announcer.js";
import { LinkedPeer } from "./linked-peer.js";
import type { Log } from "./log.js";
import { Outbox } from "./outbox.js";
import { type FetchFile, Receipts } from "./receipts.js";
import { Refill, type RefillTuning } from "./refill.js";
import { Relay } from "./relay.js";
import { type RetiredLog, RetiredLogs } from "./retired-logs.js";
import { Waits } from "./waits.js";

export type Tuning = CommitterTuning &
  HeadsAnnouncerTuning &
  FeedReceiverTuning &
  FeedSenderTuning &
  RefillTuning;

export const defaultTuning: Tuning = {
  remoteSyncDelayMs: 50,
  headsDelayMs: 400,
  newLogDelayMs: 20,
  stallMs: 1500,
  gapGraceMs: 6000,
  holeGraceMs: 5 * 60_000,
  chunkBytes: 96 * 1024,
  bulkWindowBytes: 256 * 1024,
  liveWindowBytes: 1024 * 1024,
};

export interface ReplicaEvents extends DirectoryEvents {
  /** These entries are in the store, the first of them at `position`, and may be shown. */
  committed(segments: readonly Segment[], position: number): void;
  commitFailed(error: unknown): void;
  /** A message that was queued is now on another node. */
  delivered(): void;
  fetchFile: FetchFile;
}

export interface ReplicaOptions {
  node: string;
  /** A random id for this run of the daemon. */
  start: string;
  logStore: LogStore;
  clock: Clock;
  newId(): string;
  events: ReplicaEvents;
  tuning?: Partial<Tuning>;
}

/**
 * One node's side of replication, and the way into this folder. It does no I/O: frames and drafts come in, and
 * it calls the interfaces in environment.ts.
 */
export class Replica {
  readonly catalog: Catalog;
  readonly relay: Relay;
  readonly waits: Waits;
  readonly directory: Directory;
  readonly outbox: Outbox;
  readonly refill: Refill;
  readonly #retiredLogs: RetiredLogs;
  readonly #peers = new Map<string, LinkedPeer>();
  readonly #committer: Committer;
  readonly #feedReceiver: FeedReceiver;
  readonly #feedSender: FeedSender;
  readonly #headsAnnouncer: HeadsAnnouncer;

  constructor(private readonly options: ReplicaOptions) {
    const { node, start, logStore, clock, newId, events } = options;
    const tuning = { ...defaultTuning, ...options.tuning };
    const peers = this.#peers;
    const { logs, highestStamp } = logStore.load();
    const catalog = new Catalog(node, logs);

    this.catalog = catalog;
    this.relay = new Relay(node, start, peers);
    this.waits = new Waits(node, peers, this.relay, clock);
    this.directory = new Directory(node, start, peers, clock, events);
    this.outbox = new Outbox(catalog, peers, logStore);
    this.#feedSender = new FeedSender(catalog, logStore, tuning);
    this.#headsAnnouncer = new HeadsAnnouncer(catalog, peers, clock, tuning);
    const receipts = new Receipts(catalog, logStore, this.relay, events.fetchFile, (log, seq) =>
      this.#committer.requestSync(log, seq),
    );
    this.#committer = new Committer(
      catalog,
      logStore,
      clock,
      newId,
      {
        offered: (log, seq, entries, from) => this.#feedSender.forward(log, seq, entries, from),
        offeredFromStore: (log) => this.#feedSender.forwardFromStore(log),
        committed: events.committed,
        synced: (synced) => {
          this.#headsAnnouncer.onSynced(synced);
          receipts.onSynced();
        },
        failed: (lost, error) => {
          this.#feedReceiver.onCommitFailed(lost);
          events.commitFailed(error);
        },
      },
      tuning,
      highestStamp,
    );
    this.#retiredLogs = new RetiredLogs(catalog, logStore);
    this.#feedReceiver = new FeedReceiver(
      catalog,
      peers,
      this.#committer,
      this.#retiredLogs,
      logStore,
      clock,
      tuning,
    );
    this.refill = new Refill(catalog, peers, this.#committer, clock, tuning);
  }

  /** Whether nothing is waiting for a commit or an fsync. */
  get idle(): boolean {
    return this.#committer.idle;
  }

  /** Appends a draft to this node's log, in the order of the calls. `done` is called after the fsync, or on failure. */
  publish(draft: Draft, done: (outcome: Outcome) => void): void {
    this.#committer.publish(draft, done);
  }

  /** Commits what has been gathered at once, so that a read sees it. */
  flush(): void {
    this.#committer.flush();
  }

  onPruned(log: string, floor: number): void {
    this.catalog.logs.get(log)?.markPruned(floor);
  }

  /** Whether replication has no more use for a log. The store may retire it if it also has no entries. */
  mayRetire(id: string): boolean {
    const log = this.catalog.logs.get(id);
    if (!log) return true;
    if (log.writable || log.hasHoles || log.durable < log.staged || this.waits.isWaitingOn(log)) return false;
    for (const peer of this.#peers.values()) if (peer.isAhead(log)) return false;
    return true;
  }

  /** Forgets logs that the store has replaced with tombstones. `mayRetire` must have allowed each, in the same turn. */
  onLogsRetired(ids: readonly string[]): void {
    const logs = ids.flatMap((id) => this.catalog.logs.get(id) ?? []);
    // A peer that is behind would otherwise wait for entries that this node once announced.
    for (const peer of this.#peers.values()) {
      const shared = logs.filter((log) => this.catalog.isSharedWith(peer.node, log));
      const retired = shared.map((log) => ({
        tombstone: { ...log.info, head: log.head },
        peerHead: peer.headOf(log),
      }));
      this.#retiredLogs.announce(peer, retired);
    }
    this.#forget(logs);
  }

  onNodeRetired(node: string): void {
    this.directory.forget(node);
    this.outbox.forgetNode(node);
  }

  /** Forgets the logs that were heard of but never stored, and the feeds that have no log and no use. */
  dropUnused(isStored: (log: string) => boolean): void {
    this.#forget([...this.catalog.logs.values()].filter(({ id }) => !isStored(id) && this.mayRetire(id)));
    for (const feed of this.catalog.feeds) {
      if (feed.logs.length > 0 || this.#peers.has(feed.origin)) continue;
      this.#feedReceiver.forgetFeed(feed);
      if (!this.#feedSender.isRequested(feed)) this.catalog.removeFeed(feed);
    }
  }

  linkUp(node: string, sink: FrameSink): void {
    this.linkDown(node);
    const peer = new LinkedPeer(node, sink, this.options.clock.elapsed());
    this.#peers.set(node, peer);
    this.#feedSender.onLinkUp(peer);
    this.#feedReceiver.onLinkUp(peer);
    this.#headsAnnouncer.onLinkUp(peer);
    this.directory.onLinkUp(peer);
    this.relay.onLinkUp(peer);
  }

  linkDown(node: string): void {
    const peer = this.#peers.get(node);
    if (!peer) return;
    peer.markUnlinked();
    this.#peers.delete(node);
    this.#feedSender.onLinkDown(peer);
    this.#feedReceiver.onLinkDown(peer);
    this.outbox.onLinkDown(peer);
    this.directory.onLinkDown(peer);
    this.relay.onLinkDown(peer);
  }

  /** Handles a frame from a linked peer. Throws a ProtocolError if the peer broke the protocol and its link must end. */
  receive(node: string, frame: Frame): void {
    const peer = this.#peers.get(node);
    if (!peer) return;
    if (frame.t === "entries") this.#feedReceiver.onEntries(peer, frame);
    else if (frame.t === "taken") this.#feedSender.onTaken(peer, frame.mark);
    else if (frame.t === "heads") this.#onHeads(peer, frame);
    else if (frame.t === "hurry") this.#committer.requestSync(frame.log, frame.seq);
    else if (frame.t === "want") this.#feedSender.onWant(peer, frame);
    else if (frame.t === "unwant") this.#feedSender.onUnwant(peer, frame.token);
    else if (frame.t === "gap") this.#feedReceiver.onGap(peer, frame);
    else if (frame.t === "nodes") this.directory.onRecords(peer, frame.records);
    else if (frame.t === "flood") this.relay.onFlood(peer, frame);
    else if (frame.t === "routed") this.relay.onRouted(peer, frame);
  }

  #forget(logs: readonly Log[]): void {
    for (const log of logs) {
      this.#headsAnnouncer.forget(log);
      this.#feedSender.forget(log);
      this.#feedReceiver.forget(log);
      for (const peer of this.#peers.values()) peer.forget(log);
    }
    this.catalog.removeLogs(logs);
  }

  #onHeads(peer: LinkedPeer, { logs, known, skipped = [], all }: FrameOf<"heads">): void {
    for (const [id, through] of skipped) {
      const log = this.catalog.logs.get(id);
      if (log?.origin === this.catalog.node) peer.markUnverified(log, through);
    }
    const retired: RetiredLog[] = [];
    for (const info of logs) {
      const tombstone = this.#retiredLogs.find(peer, info.id);
      if (tombstone && info.head <= tombstone.head) {
        retired.push({ tombstone, peerHead: info.head });
        continue;
      }
      const log = this.catalog.acceptLog(peer.node, info, tombstone?.head ?? 0);
      peer.setFloor(log, info.floor);
      this.#onHead(peer, log, info.head);
    }
    this.#retiredLogs.announce(peer, retired);
    for (const [id, head] of known) {
      const tombstone = this.#retiredLogs.find(peer, id);
      if (tombstone && head > tombstone.head) this.catalog.acceptLog(peer.node, tombstone, tombstone.head);
      const log = this.catalog.logs.get(id);
      if (log && this.catalog.isSharedWith(peer.node, log)) this.#onHead(peer, log, head);
    }
    if (!all) return;
    peer.markHeadsComplete();
    this.#feedReceiver.onHeadsComplete(peer);
  }

  #onHead(peer: LinkedPeer, log: Log, head: number): void {
    peer.setHead(log, head);
    // A peer does not remember all that it skipped before this link, so its first heads prove nothing.
    if (!peer.headsComplete && log.origin === this.catalog.node) peer.markUnverified(log, head);
    this.#feedReceiver.onPeerProgress(peer, log);
    if (this.outbox.onHead(log, head)) this.options.events.delivered();
    this.waits.onHead(peer, log, head);
  }
}

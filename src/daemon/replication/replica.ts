import type { Frame, FrameOf } from "../../protocol/wire/frames.js";
import { Catalog, type Log } from "./catalog.js";
import { Committer, type CommitterTuning, type Draft, type Outcome } from "./committer.js";
import { Directory, type DirectoryEvents } from "./directory.js";
import type { Clock, FrameSink, LogStore, Segment } from "./environment.js";
import { FeedReceiver, type FeedReceiverTuning } from "./feed-receiver.js";
import { FeedSender, type FeedSenderTuning } from "./feed-sender.js";
import { HeadsAnnouncer, type HeadsTuning } from "./heads.js";
import { Neighbour } from "./neighbour.js";
import { Outbox } from "./outbox.js";
import { type FetchFile, Receipts } from "./receipts.js";
import { Relay } from "./relay.js";
import { Waits } from "./waits.js";

export type Tuning = CommitterTuning & HeadsTuning & FeedReceiverTuning & FeedSenderTuning;

export const defaultTuning: Tuning = {
  remoteSyncDelayMs: 50,
  headsDelayMs: 400,
  newLogDelayMs: 20,
  stallMs: 1500,
  gapGraceMs: 6000,
  chunkBytes: 96 * 1024,
  bulkWindowBytes: 256 * 1024,
  liveWindowBytes: 1024 * 1024,
};

export interface ReplicaEvents extends DirectoryEvents {
  /** Entries are in the store from `position` on, and may be shown. */
  committed(segments: readonly Segment[], position: number): void;
  commitFailed(error: unknown): void;
  /** A message that was queued is now on another node. */
  delivered(): void;
  fetchFile: FetchFile;
}

export interface ReplicaOptions {
  node: string;
  start: string;
  logStore: LogStore;
  clock: Clock;
  newId(): string;
  events: ReplicaEvents;
  tuning?: Partial<Tuning>;
}

/** The replication core of one node. It does no I/O: frames and drafts come in, calls on its ports go out. */
export class Replica {
  readonly catalog: Catalog;
  readonly relay: Relay;
  readonly waits: Waits;
  readonly directory: Directory;
  readonly outbox: Outbox;
  readonly #neighbours = new Map<string, Neighbour>();
  readonly #committer: Committer;
  readonly #feedReceiver: FeedReceiver;
  readonly #feedSender: FeedSender;
  readonly #heads: HeadsAnnouncer;

  constructor(private readonly options: ReplicaOptions) {
    const { node, start, logStore, clock, newId, events } = options;
    const tuning = { ...defaultTuning, ...options.tuning };
    const neighbours = this.#neighbours;
    const catalog = new Catalog(node);
    const { logs, highestStamp } = logStore.load();
    for (const { head, floor, delivered, ...info } of logs) {
      Object.assign(catalog.add(info), {
        staged: head,
        head,
        offered: head,
        durable: head,
        floor,
        delivered,
      });
    }

    this.catalog = catalog;
    this.relay = new Relay(node, start, neighbours);
    this.waits = new Waits(node, neighbours, this.relay, clock);
    this.directory = new Directory(node, start, neighbours, clock, events);
    this.outbox = new Outbox(catalog, neighbours, logStore);
    this.#feedSender = new FeedSender(catalog, logStore, tuning);
    this.#heads = new HeadsAnnouncer(catalog, neighbours, clock, tuning);
    const receipts = new Receipts(catalog, logStore, this.relay, events.fetchFile, (log, seq) =>
      this.#committer.hurry(log, seq),
    );
    this.#committer = new Committer(
      catalog,
      logStore,
      clock,
      newId,
      {
        offered: (log, seq, entries, from) => this.#feedSender.forward(log, seq, entries, from),
        released: (log) => this.#feedSender.wake(log.feed),
        committed: events.committed,
        synced: (synced) => {
          this.#heads.onSynced(synced);
          receipts.onSynced();
        },
        failed: (lost, error) => {
          this.#feedReceiver.onCommitFailed(lost);
          events.commitFailed(error);
        },
      },
      tuning,
    );
    this.#committer.highestStamp = highestStamp;
    this.#feedReceiver = new FeedReceiver(catalog, neighbours, this.#committer, clock, tuning);
  }

  /** Nothing waits for a commit or an fsync. */
  get idle(): boolean {
    return this.#committer.idle;
  }

  /** Drafts keep their order. `done` is called after the fsync. */
  publish(draft: Draft, done: (outcome: Outcome) => void): void {
    this.#committer.publish(draft, done);
  }

  /** Commits what is gathered, so that a read sees it. */
  flush(): void {
    this.#committer.flush();
  }

  onPruned(log: string, floor: number): void {
    const pruned = this.catalog.logs.get(log);
    if (pruned) pruned.floor = floor;
  }

  linkUp(node: string, sink: FrameSink): void {
    this.linkDown(node);
    const neighbour = new Neighbour(node, sink, this.options.clock.elapsed());
    this.#neighbours.set(node, neighbour);
    this.#heads.introduceTo(neighbour);
    this.directory.introduceTo(neighbour);
  }

  linkDown(node: string): void {
    const neighbour = this.#neighbours.get(node);
    if (!neighbour) return;
    neighbour.gone = true;
    this.#neighbours.delete(node);
    this.#feedSender.onDown(neighbour);
    this.#feedReceiver.onDown(neighbour);
    this.outbox.onDown(neighbour);
    this.directory.onDown(neighbour);
  }

  /** Throws a ProtocolError if the link should end. */
  receive(node: string, frame: Frame): void {
    const neighbour = this.#neighbours.get(node);
    if (!neighbour) return;
    if (frame.t === "entries") this.#feedReceiver.onEntries(neighbour, frame);
    else if (frame.t === "taken") this.#feedSender.onTaken(neighbour, frame.mark);
    else if (frame.t === "heads") this.#onHeads(neighbour, frame);
    else if (frame.t === "hurry") this.#committer.hurry(frame.log, frame.seq);
    else if (frame.t === "want") this.#feedSender.onWant(neighbour, frame);
    else if (frame.t === "unwant") this.#feedSender.onUnwant(neighbour, frame.token);
    else if (frame.t === "gap") this.#feedReceiver.onGap(neighbour, frame);
    else if (frame.t === "nodes") this.directory.onRecords(neighbour, frame.records);
    else if (frame.t === "flood") this.relay.onFlood(neighbour, frame);
    else if (frame.t === "routed") this.relay.onRouted(neighbour, frame);
  }

  #onHeads(neighbour: Neighbour, { logs, known, skipped = [], all }: FrameOf<"heads">): void {
    for (const [id, through] of skipped) this.#doubt(neighbour, this.catalog.logs.get(id), through);
    for (const info of logs) {
      const log = this.catalog.admit(neighbour.node, info);
      if (info.floor > neighbour.lackOf(log)) neighbour.lacks.set(log, info.floor);
      this.#onHead(neighbour, log, info.head);
    }
    for (const [id, head] of known) {
      const log = this.catalog.logs.get(id);
      if (log && this.catalog.sharedWith(neighbour.node, log)) this.#onHead(neighbour, log, head);
    }
    if (!all) return;
    neighbour.introduced = true;
    this.#feedReceiver.onIntroduced(neighbour);
  }

  #onHead(neighbour: Neighbour, log: Log, head: number): void {
    neighbour.heads.set(log, head);
    // Nobody remembers what it skipped before this link.
    if (!neighbour.introduced) this.#doubt(neighbour, log, head);
    this.#feedReceiver.onNews(neighbour, log);
    if (this.outbox.onHead(log, head)) this.options.events.delivered();
    this.waits.onHead(neighbour, log, head);
  }

  #doubt({ unproven }: Neighbour, log: Log | undefined, through: number): void {
    if (log?.origin === this.catalog.node) unproven.set(log.id, Math.max(through, unproven.get(log.id) ?? 0));
  }
}

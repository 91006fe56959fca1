import { type Entry, entryBytes } from "../../protocol/model/entry.js";
import type { FrameOf } from "../../protocol/wire/frames.js";
import type { Catalog, Feed, Log } from "./catalog.js";
import type { LogStore } from "./environment.js";
import type { Neighbour, Subscription } from "./neighbour.js";

export interface FeedSenderTuning {
  /** One frame of catch-up. */
  chunkBytes: number;
  /** Catch-up in flight on a link. It is small because chat queues behind it, in buffers that are not ours. */
  bulkWindowBytes: number;
  /** Past this, new messages wait in the store too, so a stuck peer costs no memory. */
  liveWindowBytes: number;
}

/** Serves neighbours' subscriptions: straight from the commit while they keep up, else from the store. */
export class FeedSender {
  constructor(
    private readonly catalog: Catalog,
    private readonly logStore: LogStore,
    private readonly tuning: FeedSenderTuning,
  ) {}

  onWant(neighbour: Neighbour, { token, origin, dest, have }: FrameOf<"want">): void {
    const feed = this.catalog.admitFeed(neighbour.node, origin, dest);
    this.onUnwant(neighbour, token);
    const earlier = feed.subscribers?.get(neighbour);
    if (earlier) this.onUnwant(neighbour, earlier.token);
    const starts = new Map(have);
    for (const log of feed.logs) neighbour.sent.set(log, starts.get(log.id) ?? 0);
    const subscription = { neighbour, feed, token };
    neighbour.subscriptions.set(token, subscription);
    feed.subscribers ??= new Map();
    feed.subscribers.set(neighbour, subscription);
    neighbour.lagging.add(subscription);
    this.#pump(neighbour);
  }

  onUnwant(neighbour: Neighbour, token: number): void {
    const subscription = neighbour.subscriptions.get(token);
    if (!subscription) return;
    neighbour.subscriptions.delete(token);
    neighbour.lagging.delete(subscription);
    subscription.feed.subscribers?.delete(neighbour);
  }

  onTaken(neighbour: Neighbour, mark: number): void {
    neighbour.takenBytes = Math.min(mark, neighbour.sentBytes);
    this.#pump(neighbour);
  }

  onDown(neighbour: Neighbour): void {
    for (const token of neighbour.subscriptions.keys()) this.onUnwant(neighbour, token);
  }

  /** Passes on entries that were just committed. `from` is the neighbour that brought them. */
  forward(log: Log, seq: number, entries: readonly Entry[], from: Neighbour | null): void {
    const { subscribers } = log.feed;
    if (!subscribers) return;
    const { bulkWindowBytes, liveWindowBytes } = this.tuning;
    const last = seq + entries.length - 1;
    const bytes = sizeOf(entries);
    for (const subscription of subscribers.values()) {
      const { neighbour } = subscription;
      const sent = position(subscription, log);
      if (sent >= last) continue;
      const inStep = sent === seq - 1 && !neighbour.lagging.has(subscription);
      const fits = bytes <= bulkWindowBytes && inFlightBytes(neighbour) < liveWindowBytes;
      if (inStep && neighbour === from) neighbour.sent.set(log, last);
      else if (inStep && fits) this.#send(subscription, log, seq, entries, bytes);
      else this.#serveFromStore(subscription);
    }
  }

  /** More of the feed is on offer than `forward` was told of. */
  wake(feed: Feed): void {
    for (const subscription of feed.subscribers?.values() ?? []) this.#serveFromStore(subscription);
  }

  #serveFromStore(subscription: Subscription): void {
    subscription.neighbour.lagging.add(subscription);
    this.#pump(subscription.neighbour);
  }

  #pump(neighbour: Neighbour): void {
    // A subscription with more to come is added again, so the loop gives each a turn.
    for (const subscription of neighbour.lagging) {
      if (inFlightBytes(neighbour) >= this.tuning.bulkWindowBytes) return;
      neighbour.lagging.delete(subscription);
      const log = nextLog(subscription);
      if (!log) continue;
      const { token } = subscription;
      const after = position(subscription, log);
      const run = this.logStore.read(log.id, after, log.offered, this.tuning.chunkBytes);
      if (run?.seq === after + 1) {
        this.#send(subscription, log, run.seq, run.entries, sizeOf(run.entries));
        if (nextLog(subscription)) neighbour.lagging.add(subscription);
      } else {
        // Going on would break the order, and another node may still have what was pruned here.
        this.onUnwant(neighbour, token);
        neighbour.sink.send({ t: "gap", token, log: log.info, through: run ? run.seq - 1 : log.offered });
      }
    }
  }

  #send(subscription: Subscription, log: Log, seq: number, entries: readonly Entry[], bytes: number): void {
    const { neighbour, token } = subscription;
    neighbour.sent.set(log, seq + entries.length - 1);
    neighbour.sentBytes += bytes;
    const marked = neighbour.sentBytes - neighbour.markedBytes >= this.tuning.bulkWindowBytes / 4;
    if (marked) neighbour.markedBytes = neighbour.sentBytes;
    const mark = marked ? neighbour.sentBytes : 0;
    neighbour.sink.send({ t: "entries", token, log: log.id, born: log.born, seq, mark, entries });
  }
}

function position({ neighbour }: Subscription, log: Log): number {
  return Math.max(neighbour.sent.get(log), neighbour.headOf(log));
}

function nextLog(subscription: Subscription): Log | undefined {
  return subscription.feed.logs.find((log) => position(subscription, log) < log.offered);
}

function inFlightBytes(neighbour: Neighbour): number {
  return neighbour.sentBytes - neighbour.takenBytes;
}

function sizeOf(entries: readonly Entry[]): number {
  let bytes = 0;
  for (const entry of entries) bytes += entryBytes(entry) + (entry.extra?.length ?? 0);
  return bytes;
}

import type { Body, BodyOf } from "../../protocol/wire/frames.js";
import type { Clock } from "../replication/environment.js";
import type { Path, Relay } from "../replication/relay.js";
import { Channel, firstRows } from "./channel.js";
import { Flooder } from "./flooder.js";
import { Gossip } from "./gossip.js";
import { Puller } from "./puller.js";
import { bytesOf } from "./record.js";
import type { Held } from "./record-index.js";
import type { SharedMap } from "./shared-map.js";

/** The most that one answer to a pull carries, so that chat does not wait behind it. */
const answerBytes = 128 * 1024;

export interface SharedReplicaOptions {
  node: string;
  /** A random id for this run of the daemon. */
  start: string;
  map: SharedMap;
  relay: Relay;
  clock: Clock;
}

/** Keeps this node's shared map the same as every other's. It does no I/O: its bodies go through the relay. */
export class SharedReplica {
  readonly #map: SharedMap;
  readonly #channel: Channel;
  readonly #gossip: Gossip;
  readonly #flooder: Flooder;
  readonly #puller: Puller;
  #closed = false;

  constructor({ node, start, map, relay, clock }: SharedReplicaOptions) {
    const channel = new Channel(relay);
    const gossip = new Gossip(node, map, channel, clock);
    const flooder = new Flooder(start, map, channel, gossip, clock);
    const puller: Puller = new Puller(map, channel, clock, ({ flooded }) => {
      puller.onChanged();
      gossip.announceSoon();
      // The nodes behind the relays have heard a flooded digest themselves.
      if (flooded) flooder.keepAnnouncing();
      else flooder.announceSoon();
    });
    this.#map = map;
    this.#channel = channel;
    this.#gossip = gossip;
    this.#flooder = flooder;
    this.#puller = puller;
    map.replicateWith({
      written: (held) => {
        puller.onChanged();
        gossip.onWritten(held);
        flooder.onWritten(held);
      },
      dropped: () => puller.onDropped(),
    });
    relay.listen((body, returnPath) => {
      if (!this.#closed) this.#onBody(body, returnPath);
    });
    relay.watchLinks({
      up: (peer) => {
        if (this.#closed) return;
        gossip.onLinkUp(peer.node, peer.sink);
        flooder.announceSoon();
      },
      down: (peer) => {
        gossip.onLinkDown(peer.node);
        if (!this.#closed) puller.onLinkDown(peer.node);
      },
    });
  }

  /** The linked nodes that keep shared state. */
  get keepers(): string[] {
    return this.#gossip.keepers;
  }

  /** Whether this node is fetching records that it may lack. */
  get isCatchingUp(): boolean {
    return this.#puller.isPulling;
  }

  /** Sends this node's changes now, for a writer whose node may die as soon as it has its answer. */
  flush(): void {
    this.#gossip.pushWritten();
    this.#flooder.floodChanges();
  }

  status(): { records: number; bytes: number; digest: string; sentBodies: number; sentRecords: number } {
    const { size, bytes, digest } = this.#map.index;
    const { sent } = this.#channel;
    return { records: size, bytes, digest, sentBodies: sent.bodies, sentRecords: sent.records };
  }

  /** Sends the changes that are still waiting. Call it before the links close. */
  close(): void {
    this.#closed = true;
    this.#gossip.close();
    this.#flooder.close();
    this.#puller.close();
  }

  #onBody(body: Body, path: Path): void {
    if (!body.t.startsWith("state-")) return;
    this.#map.dropEnded();
    const node = path.at(-1) ?? "";
    if (body.t === "state-digest") this.#onDigest(body.digest, path);
    else if (body.t === "state-digest?") this.#onFloodedDigest(body.digest, path);
    else if (body.t === "state-changes") this.#onChanges(body);
    else if (body.t === "state-buckets") this.#puller.onBuckets(node, body);
    else if (body.t === "state-records") this.#puller.onRecords(node, body);
    else if (body.t === "state-records?") this.#sendRecords(body, path);
    else if (body.t === "state-buckets?")
      this.#channel.send(path, { t: "state-buckets", id: body.id, hashes: this.#map.index.bucketHashes() });
  }

  #onDigest(digest: string, path: Path): void {
    if (path.length === 2) this.#gossip.onDigest(path[1] ?? "", digest);
    this.#puller.onOffer({ path, digest, flooded: false });
  }

  #onFloodedDigest(digest: string, path: Path): void {
    this.#flooder.onFloodedDigest(digest);
    // If the flood came through a neighbour that keeps state, that neighbour compares, and gossips what it learns.
    if (!this.#gossip.keepsState(path[1] ?? "")) this.#puller.onOffer({ path, digest, flooded: true });
  }

  #onChanges({ records, told }: BodyOf<"state-changes">): void {
    const changes = this.#map.merge(records);
    if (told === null) this.#flooder.onFloodedChanges(records);
    if (changes.length === 0) return;
    this.#puller.onChanged();
    if (told === null) return void this.#gossip.announce();
    this.#gossip.push(changes, told);
    this.#flooder.onPushed(changes);
  }

  #sendRecords({ id, buckets, have }: BodyOf<"state-records?">, path: Path): void {
    const known = new Set(have);
    const lacking: Held[][] = [];
    let bytes = 0;
    for (const bucket of buckets) {
      if (bytes >= answerBytes) break;
      const unknown = this.#map.index.inBucket(bucket).filter(({ hash }) => !known.has(hash.toString(16)));
      lacking.push(unknown);
      for (const { record } of unknown) bytes += bytesOf(record);
    }
    const all = lacking.flat();
    const records = firstRows(this.#map, all, answerBytes);
    const done = records.length < all.length ? lacking.length - 1 : lacking.length;
    this.#channel.send(path, { t: "state-records", id, records, done });
  }
}

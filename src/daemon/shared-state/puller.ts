import type { BodyOf } from "../../protocol/wire/frames.js";
import type { Clock } from "../replication/environment.js";
import type { Path } from "../replication/relay.js";
import type { Channel } from "./channel.js";
import { Countdown } from "./countdown.js";
import { fromRow, hashOf } from "./record.js";
import type { SharedMap } from "./shared-map.js";

/** A node whose digest differs from this node's. */
export interface Offer {
  path: Path;
  digest: string;
  /** Whether the digest was flooded. Its node then expects this node's digest, if that still differs after the pull. */
  flooded: boolean;
}

interface Pull {
  offer: Offer;
  /** The id of the request that awaits its answer, and when it was sent. */
  id: number;
  askedAt: number;
  /** The buckets that differ and have not been fetched in full. */
  buckets: number[];
  /** The hashes of what the last answers held from the first of those buckets. This node may have kept none of it. */
  received: string[];
}

/** After a pull has had no answer for this long, the next one starts beside it. */
const stallMs = 1000;
const timeoutMs = 4000;
const hashesPerRequest = 1024;
const rememberedDigests = 256;
const emptyDigest = "0";

const nodeOf = ({ path }: Offer) => path.at(-1) ?? "";

/**
 * Fetches the records that another node has and this one lacks. It pulls from one node at a time, so that a wiped
 * node with many peers fetches the map once.
 */
export class Puller {
  readonly #offers = new Map<string, Offer>();
  readonly #pulls = new Map<string, Pull>();
  /** This node's own recent digests. A node that has one of them holds nothing new. */
  readonly #covered = new Set<string>();
  readonly #timer: Countdown;
  #lastId = 0;

  constructor(
    private readonly map: SharedMap,
    private readonly channel: Channel,
    private readonly clock: Clock,
    private readonly onLearned: (from: Offer) => void,
  ) {
    this.#timer = new Countdown(clock, () => this.#advance());
    this.onChanged();
  }

  get isPulling(): boolean {
    return this.#pulls.size > 0;
  }

  onChanged(): void {
    this.#covered.add(this.map.index.digest);
    for (const oldest of this.#covered) {
      if (this.#covered.size <= rememberedDigests) break;
      this.#covered.delete(oldest);
    }
  }

  onDropped(): void {
    this.#covered.clear();
  }

  onOffer(offer: Offer): void {
    // A linked node's own digest is sent only once, so a flood that came another way must not take its place.
    if (offer.flooded && this.#offers.get(nodeOf(offer))?.flooded === false) return;
    this.#offers.set(nodeOf(offer), offer);
    this.#advance();
  }

  onLinkDown(peer: string): void {
    for (const [node, { path }] of this.#offers) if (path[1] === peer) this.#offers.delete(node);
    for (const [node, { offer }] of this.#pulls) if (offer.path[1] === peer) this.#pulls.delete(node);
    this.#advance();
  }

  onBuckets(node: string, { id, hashes }: BodyOf<"state-buckets">): void {
    const pull = this.#pulls.get(node);
    if (pull?.id !== id) return;
    const own = this.map.index.bucketHashes();
    pull.buckets = [...hashes.keys()].filter((at) => hashes[at] !== own[at] && hashes[at] !== emptyDigest);
    this.#askForRecords(pull);
  }

  onRecords(node: string, { id, records, done }: BodyOf<"state-records">): void {
    const pull = this.#pulls.get(node);
    if (pull?.id !== id) return;
    if (this.map.merge(records).length > 0) this.onLearned(pull.offer);
    pull.buckets = pull.buckets.slice(done);
    const hashes = records.map((row) => hashOf(fromRow(row)).toString(16));
    pull.received = done > 0 ? hashes : [...pull.received, ...hashes];
    this.#askForRecords(pull);
  }

  close(): void {
    this.#timer.stop();
  }

  /** Ends the pulls that have timed out, and starts the next unless one is making progress. */
  #advance(): void {
    const now = this.clock.elapsed();
    let busy = false;
    for (const [node, { offer, askedAt }] of this.#pulls) {
      busy ||= now - askedAt < stallMs;
      if (now - askedAt < timeoutMs) continue;
      this.#pulls.delete(node);
      // A distant node is not asked again, because its path may be gone. The next flooded digest finds a new one.
      if (offer.path.length === 2 && !this.#offers.has(node)) this.#offers.set(node, offer);
    }
    if (!busy) this.#startNext();
    if (this.#pulls.size > 0) this.#timer.within(stallMs);
  }

  #startNext(): void {
    for (const [node, offer] of this.#offers) {
      if (this.#pulls.has(node)) continue;
      this.#offers.delete(node);
      const { digest } = offer;
      if (digest === emptyDigest || digest === this.map.index.digest || this.#covered.has(digest)) {
        this.#answerFlood(offer);
        continue;
      }
      const id = ++this.#lastId;
      this.#pulls.set(node, { offer, id, askedAt: this.clock.elapsed(), buckets: [], received: [] });
      this.channel.send(offer.path, { t: "state-buckets?", id });
      return;
    }
  }

  #askForRecords(pull: Pull): void {
    if (pull.buckets.length === 0) return void this.#finish(pull.offer);
    const have = new Set(pull.received);
    const buckets: number[] = [];
    for (const bucket of pull.buckets) {
      buckets.push(bucket);
      for (const { hash } of this.map.index.inBucket(bucket)) have.add(hash.toString(16));
      if (have.size >= hashesPerRequest) break;
    }
    pull.id = ++this.#lastId;
    pull.askedAt = this.clock.elapsed();
    this.channel.send(pull.offer.path, { t: "state-records?", id: pull.id, buckets, have: [...have] });
  }

  #finish(offer: Offer): void {
    this.#pulls.delete(nodeOf(offer));
    this.#answerFlood(offer);
    this.#advance();
  }

  #answerFlood({ path, digest, flooded }: Offer): void {
    const own = this.map.index.digest;
    if (flooded && digest !== own) this.channel.send(path, { t: "state-digest", digest: own });
  }
}

import { createHash } from "node:crypto";
import type { SharedRow } from "../../protocol/wire/shared-state.js";
import type { Clock } from "../replication/environment.js";
import { type Channel, changesBytes, firstRows } from "./channel.js";
import { Countdown } from "./countdown.js";
import type { Gossip } from "./gossip.js";
import { fromRow, hashOf } from "./record.js";
import type { Held } from "./record-index.js";
import type { SharedMap } from "./shared-map.js";

// Each node waits for between one and two times these delays, so that one of them goes first and silences the rest.
const writtenDelayMs = 200;
const pushedDelayMs = 600;
const urgentDigestDelayMs = 1000;
const digestEveryMs = 4000;

/**
 * Reaches the nodes behind relays that keep no shared state. It does nothing unless this node has a link to one.
 * Nobody sees a link between two such relays heal, so a digest is flooded every few seconds. A node that hears
 * another's flood puts off its own, as in the Trickle algorithm, so the cost does not grow with the cluster.
 */
export class Flooder {
  readonly #stretch: number;
  /** The changes that no flood is known to have carried, by their hashes. */
  readonly #unflooded = new Map<bigint, Held>();
  /** Whether the nodes behind the relays may be waiting for this node's digest. */
  #urgent = false;
  readonly #changesTimer: Countdown;
  readonly #digestTimer: Countdown;

  constructor(
    start: string,
    private readonly map: SharedMap,
    private readonly channel: Channel,
    private readonly gossip: Pick<Gossip, "hasRelay">,
    clock: Clock,
  ) {
    this.#stretch = 1 + createHash("sha256").update(start).digest().readUInt32BE() / 2 ** 32;
    this.#changesTimer = new Countdown(clock, () => this.floodChanges());
    this.#digestTimer = new Countdown(clock, () => this.#floodDigest());
  }

  onWritten(held: Held): void {
    this.#floodAfter([held], writtenDelayMs);
  }

  /** A linked node has pushed these changes. If it has a link to a relay too, its flood comes first. */
  onPushed(changes: readonly Held[]): void {
    this.#floodAfter(changes, pushedDelayMs);
  }

  onFloodedChanges(rows: readonly SharedRow[]): void {
    if (this.#unflooded.size > 0) for (const row of rows) this.#unflooded.delete(hashOf(fromRow(row)));
    this.keepAnnouncing();
  }

  onFloodedDigest(digest: string): void {
    if (digest === this.map.index.digest) this.#urgent = false;
    this.#digestTimer.stop();
    this.keepAnnouncing();
  }

  announceSoon(): void {
    this.#urgent = true;
    this.keepAnnouncing();
  }

  /** An empty map has nothing to offer, so a cluster that shares no state stays silent. */
  keepAnnouncing(): void {
    if (!this.gossip.hasRelay) this.#urgent = false;
    else if (this.#urgent) this.#digestTimer.within(urgentDigestDelayMs * this.#stretch);
    else if (this.map.index.size > 0) this.#digestTimer.within(digestEveryMs * this.#stretch);
  }

  /** Floods what is still waiting, and runs no more timers. */
  close(): void {
    this.floodChanges();
    this.#changesTimer.stop();
    this.#digestTimer.stop();
  }

  #floodAfter(changes: readonly Held[], delayMs: number): void {
    if (!this.gossip.hasRelay) return;
    for (const held of changes) this.#unflooded.set(held.hash, held);
    this.#changesTimer.within(delayMs * this.#stretch);
    this.keepAnnouncing();
  }

  /** Floods the changes that are waiting, without the usual delay. */
  floodChanges(): void {
    const changes = [...this.#unflooded.values()].filter((held) => this.map.index.isCurrent(held));
    this.#unflooded.clear();
    if (changes.length === 0 || !this.gossip.hasRelay) return;
    const records = firstRows(this.map, changes, changesBytes);
    this.channel.flood({ t: "state-changes", records, told: null });
    if (records.length < changes.length) this.announceSoon();
  }

  #floodDigest(): void {
    this.#urgent = false;
    if (!this.gossip.hasRelay) return;
    this.map.dropEnded();
    this.channel.flood({ t: "state-digest?", digest: this.map.index.digest });
    this.keepAnnouncing();
  }
}

import { maxToldNodes } from "../../protocol/wire/shared-state.js";
import type { Clock, FrameSink } from "../replication/environment.js";
import { type Channel, changesBytes, firstRows } from "./channel.js";
import { Countdown } from "./countdown.js";
import type { Held } from "./record-index.js";
import type { SharedMap } from "./shared-map.js";

interface Neighbour {
  sink: FrameSink;
  /** Whether it has sent a digest on this link. A node of release 0.1.0 never does. */
  keepsState: boolean;
  /** The last of this node's digests that the neighbour was sent, or has shown that it shares. */
  knows: string | null;
}

const pushDelayMs = 20;
/** While the map keeps changing, a link carries about as many digests as heartbeats. */
const digestDelayMs = 3000;
/** The delay of a digest that is the neighbours' only way to hear of a change. */
const urgentDigestDelayMs = 300;
const maxBacklogBytes = 256 * 1024;

/**
 * Tells the linked nodes about changes. It pushes each change at once, and follows it with a digest in case the push
 * was lost. A push names the nodes that were told, so that a full mesh carries it to each node once.
 */
export class Gossip {
  readonly #neighbours = new Map<string, Neighbour>();
  #written: Held[] = [];
  readonly #pushTimer: Countdown;
  readonly #digestTimer: Countdown;

  constructor(
    private readonly node: string,
    private readonly map: SharedMap,
    private readonly channel: Channel,
    clock: Clock,
  ) {
    this.#pushTimer = new Countdown(clock, () => this.pushWritten());
    this.#digestTimer = new Countdown(clock, () => this.#sendDigests());
  }

  /** Whether some linked node keeps no shared state, so that nodes behind it can only be reached by a flood. */
  get hasRelay(): boolean {
    for (const { keepsState } of this.#neighbours.values()) if (!keepsState) return true;
    return false;
  }

  /** The linked nodes that keep shared state. */
  get keepers(): string[] {
    return [...this.#neighbours.keys()].filter((node) => this.keepsState(node));
  }

  keepsState(node: string): boolean {
    return this.#neighbours.get(node)?.keepsState ?? false;
  }

  onLinkUp(node: string, sink: FrameSink): void {
    const neighbour = { sink, keepsState: false, knows: null };
    this.#neighbours.set(node, neighbour);
    this.map.dropEnded();
    this.#sendDigest(node, neighbour);
  }

  onLinkDown(node: string): void {
    this.#neighbours.delete(node);
  }

  /** A linked node has sent its digest. */
  onDigest(node: string, digest: string): void {
    const neighbour = this.#neighbours.get(node);
    if (!neighbour) return;
    const own = this.map.index.digest;
    if (digest === own && neighbour.knows !== null) neighbour.knows = own;
    if (!neighbour.keepsState && neighbour.knows !== own) this.announceSoon();
    neighbour.keepsState = true;
  }

  onWritten(held: Held): void {
    this.#written.push(held);
    this.#pushTimer.within(pushDelayMs);
  }

  /** Sends changes to the linked nodes that are not among `told`. */
  push(changes: readonly Held[], told: readonly string[]): void {
    const skipped = new Set(told);
    const targets: string[] = [];
    for (const [node, { keepsState, sink }] of this.#neighbours)
      if (keepsState && !skipped.has(node) && sink.backlogBytes < maxBacklogBytes) targets.push(node);
    const records = firstRows(this.map, changes, changesBytes);
    // A hub leaves its many leaves out of the list. They have no links to each other.
    const all = told.length + targets.length <= maxToldNodes ? [...told, ...targets] : [...told];
    for (const node of targets)
      this.channel.send([this.node, node], { t: "state-changes", records, told: all });
    if (records.length < changes.length) this.announceSoon();
    else this.announce();
  }

  /** Sends a digest to each linked node that may lack a change. */
  announce(): void {
    this.#digestTimer.within(digestDelayMs);
  }

  announceSoon(): void {
    this.#digestTimer.within(urgentDigestDelayMs);
  }

  /** Pushes what is still waiting, and runs no more timers. */
  close(): void {
    this.pushWritten();
    this.#pushTimer.stop();
    this.#digestTimer.stop();
  }

  /** Pushes this node's own changes without the usual delay. */
  pushWritten(): void {
    const changes = this.#written.filter((held) => this.map.index.isCurrent(held));
    this.#written = [];
    if (changes.length > 0) this.push(changes, [this.node]);
  }

  #sendDigests(): void {
    // A digest that overtook a change would start a needless pull.
    this.pushWritten();
    for (const [node, neighbour] of this.#neighbours)
      if (neighbour.keepsState || neighbour.knows === null) this.#sendDigest(node, neighbour);
  }

  #sendDigest(node: string, neighbour: Neighbour): void {
    const { digest } = this.map.index;
    if (neighbour.knows === digest) return;
    if (this.channel.send([this.node, node], { t: "state-digest", digest })) neighbour.knows = digest;
    else this.announce();
  }
}

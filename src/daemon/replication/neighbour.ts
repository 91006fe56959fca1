import type { Feed, Log } from "./catalog.js";
import type { FrameSink } from "./environment.js";
import { Positions } from "./positions.js";

/** A neighbour's standing order for one feed. */
export interface Subscription {
  readonly neighbour: Neighbour;
  readonly feed: Feed;
  readonly token: number;
}

/** What this node knows of a peer, for as long as one link to it lasts. */
export class Neighbour {
  /** Its durable head of each log. */
  readonly heads = new Positions();
  /** How far it has pruned, as far as this node has found out. */
  readonly lacks = new Positions();
  /** For this node's logs: how far its head may have jumped a gap, and so proves nothing. */
  readonly unproven = new Map<string, number>();
  /** All of its heads have come. */
  introduced = false;
  gone = false;

  /** The feeds that this node takes from it, by token. */
  readonly sources = new Map<number, Feed>();
  lastEntriesAt = 0;

  /** The feeds that it takes from this node, by token. */
  readonly subscriptions = new Map<number, Subscription>();
  /** Those that must be served from the store, in the order of their turns. */
  readonly lagging = new Set<Subscription>();
  /** How far each log has gone out under its feed's present subscription. */
  readonly sent = new Positions();
  sentBytes = 0;
  markedBytes = 0;
  takenBytes = 0;

  constructor(
    readonly node: string,
    readonly sink: FrameSink,
    readonly upAt: number,
  ) {}

  headOf(log: Log): number {
    return this.heads.get(log);
  }

  lackOf(log: Log): number {
    return this.lacks.get(log);
  }
}

export type Neighbours = ReadonlyMap<string, Neighbour>;

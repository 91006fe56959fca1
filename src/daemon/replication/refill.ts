import type { Catalog } from "./catalog.js";
import type { Committer } from "./committer.js";
import type { Clock } from "./environment.js";
import type { LinkedPeers } from "./linked-peer.js";
import type { Log } from "./log.js";

export interface RefillTuning {
  /** How long after a start the holes that no linked peer can fill are given up. */
  holeGraceMs: number;
}

const retryMs = 1500;

/**
 * Watches the holes that the store had at the start. Filling them takes no protocol of its own: a log's head stays just before
 * its first hole, so every peer sees a node that is behind. This class ends the wait if no peer is ahead.
 */
export class Refill {
  #logs: Log[];

  constructor(
    private readonly catalog: Catalog,
    private readonly peers: LinkedPeers,
    private readonly committer: Pick<Committer, "skip">,
    private readonly clock: Clock,
    tuning: RefillTuning,
  ) {
    this.#logs = [...catalog.logs.values()].filter((log) => log.hasHoles);
    if (this.#logs.length > 0) clock.after(tuning.holeGraceMs, () => this.#giveUp());
  }

  /** A log with a destination is on only one other node, so a hole in it can be filled only over a link to that node. */
  nodesWorthDialling(): string[] {
    const ends = this.#logs.flatMap(({ origin, dest }) => (dest === null ? [] : [origin, dest]));
    return [...new Set(ends)].filter((node) => node !== this.catalog.node);
  }

  /** It runs until no hole is left, because a skip may fail to commit, and a peer that was ahead may go away. */
  #giveUp(): void {
    this.#logs = this.#logs.filter((log) => log.hasHoles);
    const peers = [...this.peers.values()];
    for (const log of this.#logs) {
      if (peers.some((peer) => peer.isAhead(log))) continue;
      while (Number.isFinite(log.room)) this.committer.skip(log, log.staged + log.room);
    }
    if (this.#logs.length > 0) this.clock.after(retryMs, () => this.#giveUp());
  }
}

import type { Catalog } from "./catalog.js";
import type { LogStore } from "./environment.js";
import type { LinkedPeer, LinkedPeers } from "./linked-peer.js";
import type { Log } from "./log.js";

/** Counts this node's own messages that have yet to reach other nodes. The queue itself is the store. */
export class Outbox {
  /** For each node whose link is down, its last known heads of those logs of this node that it may lack entries of. */
  readonly #lastKnownHeads = new Map<string, WeakMap<Log, number>>();
  /** What had been delivered when the daemon started. It is the best guess for a node that has not linked since. */
  readonly #deliveredAtStart = new WeakMap<Log, number>();

  constructor(
    private readonly catalog: Catalog,
    private readonly peers: LinkedPeers,
    private readonly logStore: Pick<LogStore, "noteDelivered">,
  ) {
    for (const log of catalog.logs.values()) {
      if (log.origin === catalog.node) this.#deliveredAtStart.set(log, log.delivered);
    }
  }

  /** Takes note of a peer's head. Returns whether that delivers a message which was queued. */
  onHead(log: Log, head: number): boolean {
    if (log.origin !== this.catalog.node || !log.markDelivered(head)) return false;
    this.logStore.noteDelivered(log.id, head);
    return true;
  }

  onLinkDown(peer: LinkedPeer): void {
    if (!peer.headsComplete) return;
    const lacking = this.#logsFor(peer.node).filter((log) => log.writable || peer.headOf(log) < log.head);
    this.#lastKnownHeads.set(peer.node, new WeakMap(lacking.map((log) => [log, peer.headOf(log)])));
  }

  forgetNode(node: string): void {
    this.#lastKnownHeads.delete(node);
  }

  isQueued(log: Log, seq: number): boolean {
    const { node } = this.catalog;
    return log.origin === node && log.dest !== node && seq > log.delivered;
  }

  /** Counts the messages that a node lacks. Null stands for a peer whose name is not known yet. */
  queuedFor(node: string | null): number {
    const peer = node === null ? undefined : this.peers.get(node);
    const lastKnown = this.#lastKnownHeads.get(node ?? "");
    const headOf = (log: Log) => {
      if (peer?.headsComplete) return peer.headOf(log);
      if (!lastKnown) return this.#deliveredAtStart.get(log) ?? 0;
      // A writable log that is not listed was opened after the link went down.
      return lastKnown.get(log) ?? (log.writable ? 0 : log.head);
    };
    return this.#logsFor(node).reduce(
      (sum, log) => sum + Math.max(0, log.head - Math.max(log.floor, headOf(log))),
      0,
    );
  }

  /** The nodes for which a direct message is queued. It can only go over a direct link, so they are worth dialling. */
  nodesWithQueuedMessages(): string[] {
    const nodes = [];
    for (const { dest, logs } of this.catalog.ownFeeds) {
      if (dest !== null && logs.some((log) => this.#hasQueued(log))) nodes.push(dest);
    }
    return nodes;
  }

  /** Whether some message to a room or a person is on no other node yet. */
  get hasUnreplicatedMessages(): boolean {
    return this.#logsFor(null).some((log) => this.#hasQueued(log));
  }

  /** Whether every linked peer has on disk everything that this node could send it. */
  get peersCaughtUp(): boolean {
    for (const peer of this.peers.values()) {
      if (!peer.headsComplete) return false;
      for (const log of this.catalog.logs.values()) {
        const sendable = log.head > log.floor && this.catalog.isSharedWith(peer.node, log);
        if (sendable && peer.headOf(log) < log.head) return false;
      }
    }
    return true;
  }

  #hasQueued(log: Log): boolean {
    return log.head > log.floor && this.isQueued(log, log.head);
  }

  #logsFor(node: string | null): readonly Log[] {
    const logs = (dest: string | null) => this.catalog.findFeed(this.catalog.node, dest)?.logs ?? [];
    return node === null ? logs(null) : [...logs(null), ...logs(node)];
  }
}

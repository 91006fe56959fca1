import type { Catalog, Log } from "./catalog.js";
import type { LogStore } from "./environment.js";
import type { Neighbour, Neighbours } from "./neighbour.js";

/** What of this node's own messages has yet to reach whom. The store is the queue; this only counts. */
export class Outbox {
  /** For a node whose link is down: its last known heads of this node's logs. */
  readonly #remembered = new Map<string, Map<Log, number>>();
  /** For a node not seen since the start, what was delivered by then is the best guess. */
  readonly #atStart = new Map<Log, number>();

  constructor(
    private readonly catalog: Catalog,
    private readonly neighbours: Neighbours,
    private readonly logStore: LogStore,
  ) {
    for (const log of catalog.logs.values()) {
      if (log.origin === catalog.node) this.#atStart.set(log, log.delivered);
    }
  }

  /** Returns whether a queued message is now delivered. */
  onHead(log: Log, head: number): boolean {
    if (log.origin !== this.catalog.node || head <= log.delivered) return false;
    log.delivered = head;
    this.logStore.noteDelivered(log.id, head);
    return true;
  }

  onDown(neighbour: Neighbour): void {
    if (!neighbour.introduced) return;
    const heads = this.#logsFor(neighbour.node).map((log): [Log, number] => [log, neighbour.headOf(log)]);
    this.#remembered.set(neighbour.node, new Map(heads));
  }

  isQueued(log: Log, seq: number): boolean {
    const { node } = this.catalog;
    return log.origin === node && log.dest !== node && seq > log.delivered;
  }

  queuedFor(node: string | null): number {
    const neighbour = node === null ? undefined : this.neighbours.get(node);
    const heads = neighbour?.introduced
      ? neighbour.heads
      : (this.#remembered.get(node ?? "") ?? this.#atStart);
    return this.#logsFor(node).reduce(
      (sum, log) => sum + Math.max(0, log.head - Math.max(log.floor, heads.get(log) ?? 0)),
      0,
    );
  }

  /** The nodes that a message of their own is waiting for, and which are therefore worth dialling. */
  nodesWithQueuedMessages(): string[] {
    const nodes = [];
    for (const { origin, dest, logs } of this.catalog.feeds) {
      if (origin === this.catalog.node && dest !== null && logs.some((log) => this.#hasQueued(log)))
        nodes.push(dest);
    }
    return nodes;
  }

  /** Some message to a room or a person is on no other node. */
  get hasUnreplicatedMessages(): boolean {
    return this.#logsFor(null).some((log) => this.#hasQueued(log));
  }

  /** Every neighbour has, on disk, everything that this node could give it. */
  get peersCaughtUp(): boolean {
    for (const neighbour of this.neighbours.values()) {
      if (!neighbour.introduced) return false;
      for (const log of this.catalog.logs.values()) {
        const owed = log.head > log.floor && this.catalog.sharedWith(neighbour.node, log);
        if (owed && neighbour.headOf(log) < log.head) return false;
      }
    }
    return true;
  }

  #hasQueued(log: Log): boolean {
    return log.head > log.floor && this.isQueued(log, log.head);
  }

  #logsFor(node: string | null): Log[] {
    const logs = (dest: string | null) => this.catalog.findFeed(this.catalog.node, dest)?.logs ?? [];
    return node === null ? logs(null) : [...logs(null), ...logs(node)];
  }
}

import type { FrameOf } from "../../protocol/wire/frames.js";
import type { Catalog } from "./catalog.js";
import type { Cancel, Clock } from "./environment.js";
import type { LinkedPeer, LinkedPeers } from "./linked-peer.js";
import type { Log } from "./log.js";

export interface HeadsAnnouncerTuning {
  /** How long changes are gathered before they are announced. In a mesh, every node announces to every other. */
  headsDelayMs: number;
  /** The shorter delay for a new log, or after a quiet spell. Nodes beyond a relay request a feed only once they hear of it. */
  newLogDelayMs: number;
}

const maxLogsPerFrame = 2048;

/** Announces this node's durable heads to its peers: all of them when a link comes up, and then those that change. */
export class HeadsAnnouncer {
  readonly #changed = new Set<Log>();
  readonly #announced = new WeakSet<Log>();
  #flushedAt = Number.NEGATIVE_INFINITY;
  #timer: { cancel: Cancel; urgent: boolean } | null = null;

  constructor(
    private readonly catalog: Catalog,
    private readonly peers: LinkedPeers,
    private readonly clock: Clock,
    private readonly tuning: HeadsAnnouncerTuning,
  ) {}

  onLinkUp(peer: LinkedPeer): void {
    this.#sendHeads(peer, [...this.catalog.logs.values()], true);
  }

  onSynced(logs: readonly Log[]): void {
    const { headsDelayMs, newLogDelayMs } = this.tuning;
    let urgent = !this.#timer && this.clock.elapsed() - this.#flushedAt > headsDelayMs;
    for (const log of logs) {
      // The origin is told at once, because a sender there may be waiting for this.
      const origin = this.peers.get(log.origin);
      if (origin) this.#sendHeads(origin, [log], false);
      this.#changed.add(log);
      urgent ||= !this.#announced.has(log);
    }
    if (this.#changed.size === 0 || (this.#timer && (this.#timer.urgent || !urgent))) return;
    this.#timer?.cancel();
    this.#timer = {
      urgent,
      cancel: this.clock.after(urgent ? newLogDelayMs : headsDelayMs, () => this.#flush()),
    };
  }

  forget(log: Log): void {
    this.#changed.delete(log);
  }

  #flush(): void {
    this.#timer = null;
    this.#flushedAt = this.clock.elapsed();
    const logs = [...this.#changed];
    this.#changed.clear();
    for (const log of logs) this.#announced.add(log);
    for (const peer of this.peers.values()) {
      const unannounced = logs.filter((log) => log.origin !== peer.node);
      this.#sendHeads(peer, unannounced, false);
    }
  }

  #sendHeads(peer: LinkedPeer, logs: readonly Log[], all: boolean): void {
    let frame: FrameOf<"heads"> = { t: "heads", logs: [], known: [], all: false };
    for (const log of logs) {
      if (log.durable === 0 || !this.catalog.isSharedWith(peer.node, log)) continue;
      if (peer.headOf(log) > 0) frame.known.push([log.id, log.durable]);
      else frame.logs.push({ ...log.info, head: log.durable, floor: log.floor });
      if (log.skipped > 0 && log.origin === peer.node) {
        frame.skipped ??= [];
        frame.skipped.push([log.id, log.skipped]);
      }
      if (frame.logs.length + frame.known.length < maxLogsPerFrame) continue;
      peer.sink.send(frame);
      frame = { t: "heads", logs: [], known: [], all: false };
    }
    if (all || frame.logs.length + frame.known.length > 0) peer.sink.send({ ...frame, all });
  }
}

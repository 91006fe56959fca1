import type { FrameOf } from "../../protocol/wire/frames.js";
import type { Catalog } from "./catalog.js";
import type { LogStore, Tombstone } from "./environment.js";
import type { LinkedPeer } from "./linked-peer.js";

/** A retired log that a peer has named, and how far the peer has got with it. */
export interface RetiredLog {
  tombstone: Tombstone;
  peerHead: number;
}

/**
 * Tells peers about a retired log: once when it is retired, and again whenever a peer names it. It is in no other
 * frame, so a peer would otherwise take it that this node lacks the log, and would send its entries or report a gap.
 */
export class RetiredLogs {
  constructor(
    private readonly catalog: Catalog,
    private readonly logStore: Pick<LogStore, "findTombstone">,
  ) {}

  /** Returns null unless the log is retired and the peer may know of it. */
  find(peer: LinkedPeer, id: string): Tombstone | null {
    const tombstone = this.catalog.logs.has(id) ? null : this.logStore.findTombstone(id);
    return tombstone && this.catalog.isSharedWith(peer.node, tombstone) ? tombstone : null;
  }

  /** Only a peer that is behind gets a log in full. Nothing answers `known`, so two nodes cannot echo each other. */
  announce(peer: LinkedPeer, retired: readonly RetiredLog[]): void {
    if (retired.length === 0) return;
    const frame: Required<Omit<FrameOf<"heads">, "data">> = {
      t: "heads",
      logs: [],
      known: [],
      skipped: [],
      all: false,
    };
    for (const { tombstone, peerHead } of retired) {
      const { id, origin, head } = tombstone;
      if (peerHead < head) frame.logs.push({ ...tombstone, floor: head });
      else frame.known.push([id, head]);
      // A tombstone does not say which entries were stored, so it must not satisfy a wait.
      if (origin === peer.node) frame.skipped.push([id, head]);
    }
    peer.sink.send(frame);
  }
}

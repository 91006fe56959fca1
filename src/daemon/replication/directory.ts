import { limits } from "../../limits.js";
import type { Person } from "../../protocol/api/results.js";
import type { NodeRecord } from "../../protocol/wire/frames.js";
import type { Cancel, Clock } from "./environment.js";
import type { LinkedPeer, LinkedPeers } from "./linked-peer.js";

/** The fields of its own record that a node can change. */
export type OwnRecordFields = Pick<NodeRecord, "tcp" | "rdma" | "people">;

export interface DirectoryEvents {
  /** A node's record is new or has changed. */
  nodeUpdated(record: NodeRecord): void;
  peopleChanged(): void;
}

interface KnownRecord {
  record: NodeRecord;
  /** When the record's node made it, by this node's monotonic clock. */
  madeAt: number;
  /** Whether the people in the record count as present. */
  fresh: boolean;
  /** When some node last had a link to the record's node, as far as this node knows. */
  seenAt: number;
  /** The value of `seenAt` that was last gossiped. */
  renewedAt: number;
  /** The peer of release 0.1.0 that sent the record. It cannot say when a node was seen, so its word keeps the record. */
  keptBy: LinkedPeer | null;
}

const gossipDelayMs = 100;
/** Only a node with people present repeats its record, so that an idle cluster is silent. */
const refreshMs = 30_000;
const expiryMs = 3 * refreshMs;
/** How often a node tells the cluster that its linked peers are still there. */
export const renewalMs = 24 * 3_600_000;
const maxRecordsPerFrame = 128;
/**
 * A node that restarts with a slower clock has to overtake its own old record, which is one conflict. Only
 * another live node with the same name overtakes it in turn, and so causes a second.
 */
const conflictsForDuplicate = 2;
const conflictMemoryMs = 300_000;

/** Two runs of a daemon can reach the same version, so the start id breaks the tie alike on every node. */
function compareRecords(one: NodeRecord, other: NodeRecord): number {
  return one.version - other.version || Number(one.start > other.start) - Number(one.start < other.start);
}

/** Picks the nodes to forget when there are too many. It picks a batch, so that the sort is rarely needed. */
export function longestUnseen(nodes: Iterable<string>, unseenMs: (node: string) => number): string[] {
  const ranked = [...nodes].map((node) => ({ node, ms: unseenMs(node) })).sort((a, b) => a.ms - b.ms);
  return ranked.slice(limits.nodes - limits.nodes / 16).map(({ node }) => node);
}

/** Gossips each node's addresses and who is present on it. The highest version of a record wins. */
export class Directory {
  readonly #records = new Map<string, KnownRecord>();
  /** The nodes whose records are waiting to be gossiped, each with the peers that have the record already. */
  #pending = new Map<string, LinkedPeer[]>();
  readonly #hidden = new Set<string>();
  #ownRecord: NodeRecord;
  #cancelRefresh: Cancel | null = null;
  #cancelExpiryCheck: Cancel | null = null;
  #nameConflicts = { count: 0, at: 0 };

  constructor(
    node: string,
    start: string,
    private readonly peers: LinkedPeers,
    private readonly clock: Clock,
    private readonly events: DirectoryEvents,
  ) {
    this.#ownRecord = { node, start, version: 0, tcp: [], rdma: [], people: [], ageMs: 0 };
    this.#publish(0);
  }

  /** Whether another live node has the same name as this one. */
  get hasDuplicateName(): boolean {
    return (
      this.#nameConflicts.count >= conflictsForDuplicate &&
      this.clock.elapsed() - this.#nameConflicts.at < conflictMemoryMs
    );
  }

  get people(): Person[] {
    return [...this.#records.values()]
      .filter(({ fresh, record }) => fresh && !this.#isHidden(record.node))
      .flatMap(({ record }) => record.people.map((user) => ({ user, node: record.node })));
  }

  announce(change: Partial<OwnRecordFields>): void {
    const next = { ...this.#ownRecord, ...change };
    if (JSON.stringify(next) === JSON.stringify(this.#ownRecord)) return;
    this.#ownRecord = next;
    this.#publish(0);
    if (change.people) this.events.peopleChanged();
  }

  /** How long ago a node last had a link to any other, or null if it has no record. It is 0 only for a node that is there now. */
  unseenMs(node: string): number | null {
    if (node === this.#ownRecord.node || this.peers.has(node)) return 0;
    const known = this.#records.get(node);
    return known ? Math.max(1, Math.round(this.clock.elapsed() - known.seenAt)) : null;
  }

  /** Keeps quiet nodes from being forgotten across the cluster. Call it at least once in every `renewalMs`. */
  renew(): void {
    const now = this.clock.elapsed();
    for (const [node, known] of this.#records) {
      if (!this.peers.has(node) && !known.keptBy?.linked) continue;
      known.seenAt = now;
      if (now - known.renewedAt >= renewalMs) this.#gossipRenewal(known, []);
    }
  }

  forget(node: string): void {
    const known = this.#records.get(node);
    this.#records.delete(node);
    if (known?.fresh && known.record.people.length > 0) this.events.peopleChanged();
  }

  /** Returns 0 for a node that has no record. */
  versionOf(node: string): number {
    return this.#records.get(node)?.record.version ?? 0;
  }

  /** A hidden node's record is kept but not passed on, so that it is at hand if the node turns out to be running. */
  setHidden(node: string, hidden: boolean): void {
    if (hidden) this.#hidden.add(node);
    else this.#hidden.delete(node);
    const known = this.#records.get(node);
    if (known?.fresh && known.record.people.length > 0) this.events.peopleChanged();
    if (!known || hidden) return;
    this.#gossip(node, []);
    this.events.nodeUpdated(known.record);
  }

  onLinkUp(peer: LinkedPeer): void {
    this.#sendRecords(peer, this.#withCurrentAge(this.#records.keys()));
  }

  onLinkDown({ node }: LinkedPeer): void {
    const known = this.#records.get(node);
    if (known) known.seenAt = this.clock.elapsed();
    if (!known?.fresh) return;
    known.fresh = false;
    if (known.record.people.length > 0) this.events.peopleChanged();
  }

  onRecords(from: LinkedPeer, records: readonly NodeRecord[]): void {
    for (const record of records) {
      if (record.node === this.#ownRecord.node) {
        this.#onOwnName(record);
        continue;
      }
      const before = this.#records.get(record.node);
      const comparison = before ? compareRecords(record, before.record) : 1;
      if (comparison === 0) this.#pending.get(record.node)?.push(from);
      const seen = this.#sighting(from, record, before);
      if (before) Object.assign(before, seen);
      if (before && comparison === 0 && seen.seenAt - before.renewedAt >= renewalMs / 2)
        this.#gossipRenewal(before, [from]);
      // A record that is known already counts again only from its own node, which is then known to be back.
      if (comparison < 0 || (comparison === 0 && record.node !== from.node)) continue;
      if (!before && this.#records.size >= limits.nodes) this.#makeRoom();

      const fresh = record.ageMs < expiryMs;
      const madeAt = this.clock.elapsed() - record.ageMs;
      const renewedAt = before && comparison === 0 ? before.renewedAt : seen.seenAt;
      this.#records.set(record.node, { record, madeAt, fresh, renewedAt, ...seen });
      if (comparison > 0) this.#gossip(record.node, [from]);
      this.events.nodeUpdated(record);
      const presentBefore = before?.fresh ? before.record.people : [];
      if (String(presentBefore) !== String(fresh ? record.people : [])) this.events.peopleChanged();
      if (fresh && record.people.length > 0) this.#scheduleExpiryCheck();
    }
  }

  #isHidden(node: string): boolean {
    return this.#hidden.has(node) && !this.peers.has(node);
  }

  #sighting(
    from: LinkedPeer,
    { unseenMs, ageMs, tcp, rdma }: NodeRecord,
    before: KnownRecord | undefined,
  ): Pick<KnownRecord, "seenAt" | "keptBy"> {
    // A node that cannot be dialled is no use as a target until it links again, so it is not kept on a peer's word.
    const kept = unseenMs === undefined && tcp.length + rdma.length > 0;
    const seenAt = this.clock.elapsed() - (kept ? 0 : (unseenMs ?? ageMs));
    return {
      seenAt: Math.max(seenAt, before?.seenAt ?? seenAt),
      keptBy: kept ? from : (before?.keptBy ?? null),
    };
  }

  #gossipRenewal(known: KnownRecord, informedPeers: LinkedPeer[]): void {
    known.renewedAt = known.seenAt;
    this.#gossip(known.record.node, informedPeers);
  }

  #makeRoom(): void {
    for (const node of longestUnseen(this.#records.keys(), (node) => this.unseenMs(node) ?? 0))
      this.forget(node);
  }

  /** Overtakes a record that has this node's name but comes from another run, and counts the conflict. */
  #onOwnName(record: NodeRecord): void {
    if (record.start === this.#ownRecord.start || record.version < this.#ownRecord.version) return;
    const now = this.clock.elapsed();
    const count = now - this.#nameConflicts.at < conflictMemoryMs ? this.#nameConflicts.count : 0;
    if (count > conflictsForDuplicate) return;
    if (record.version <= this.#ownRecord.version + 1) this.#nameConflicts = { count: count + 1, at: now };
    this.#publish(record.version, 0);
  }

  /** Gossips this node's record with a new version, which is higher than `above`. */
  #publish(above: number, now = this.clock.now()): void {
    const record = { ...this.#ownRecord, version: Math.max(now, this.#ownRecord.version + 1, above + 1) };
    this.#ownRecord = record;
    const at = this.clock.elapsed();
    this.#records.set(record.node, {
      record,
      madeAt: at,
      fresh: true,
      seenAt: at,
      renewedAt: at,
      keptBy: null,
    });
    this.#gossip(record.node, []);
    this.#cancelRefresh?.();
    this.#cancelRefresh =
      record.people.length > 0 ? this.clock.after(refreshMs, () => this.#publish(0)) : null;
  }

  #scheduleExpiryCheck(): void {
    this.#cancelExpiryCheck ??= this.clock.after(refreshMs, () => {
      this.#cancelExpiryCheck = null;
      for (const known of this.#records.values()) {
        if (!known.fresh || known.record.people.length === 0 || known.record === this.#ownRecord) continue;
        known.fresh = this.clock.elapsed() - known.madeAt < expiryMs;
        if (known.fresh) this.#scheduleExpiryCheck();
        else this.events.peopleChanged();
      }
    });
  }

  #gossip(node: string, informedPeers: LinkedPeer[]): void {
    if (this.#pending.size === 0) this.clock.after(gossipDelayMs, () => this.#flush());
    this.#pending.set(node, informedPeers);
  }

  #flush(): void {
    const pending = this.#pending;
    this.#pending = new Map();
    const records = this.#withCurrentAge(pending.keys());
    for (const peer of this.peers.values()) {
      const unsent = records.filter(({ node }) => !pending.get(node)?.includes(peer));
      this.#sendRecords(peer, unsent);
    }
  }

  /** Returns the nodes' records with their ages brought up to date. An expired record stays expired. */
  #withCurrentAge(nodes: Iterable<string>): NodeRecord[] {
    const now = this.clock.elapsed();
    return [...nodes].flatMap((node) => {
      const known = this.#records.get(node);
      if (!known || this.#isHidden(node)) return [];
      const ageMs = Math.max(known.fresh ? 0 : expiryMs, Math.round(now - known.madeAt));
      return { ...known.record, ageMs, unseenMs: this.unseenMs(node) ?? 0 };
    });
  }

  #sendRecords(peer: LinkedPeer, records: NodeRecord[]): void {
    for (let first = 0; first < records.length; first += maxRecordsPerFrame) {
      peer.sink.send({ t: "nodes", records: records.slice(first, first + maxRecordsPerFrame) });
    }
  }
}

import { Heartbeats } from "../src/daemon/heartbeats/heartbeats.js";
import type { Batch, LogStore, Segment } from "../src/daemon/replication/environment.js";
import { Replica } from "../src/daemon/replication/replica.js";
import { SharedMap } from "../src/daemon/shared-state/shared-map.js";
import { SharedReplica } from "../src/daemon/shared-state/shared-replica.js";
import type { SharedStore } from "../src/daemon/shared-state/shared-store.js";
import { idFromBytes, idLength } from "../src/protocol/model/ids.js";
import type { NodeRecord } from "../src/protocol/wire/frames.js";
import type { SimCluster } from "./cluster.js";
import { DiskFullError, type Journal, SimDisk } from "./disk.js";
import { simMessenger } from "./messenger.js";
import type { LinkEnd } from "./network.js";
import { SimProcess } from "./process.js";

const epochMs = Date.UTC(2030, 0, 1);

/** One machine. Its disk and wall clock survive a crash, and each boot starts the real replication code afresh. */
export class SimNode {
  disk = new SimDisk();
  /** Counts how many times the disk has been wiped or restored from a backup. */
  diskGeneration = 0;
  #powerCuts = 0;
  clockErrorMs = 0;
  /** Until this time the store is waiting for a checkpoint, and asks for no more entries. */
  busyUntil = 0;
  people: string[] = [];
  /** It is called when subscribers would be given these entries. */
  onCommitted: (segments: readonly Segment[]) => void = () => {};
  process!: SimProcess;
  replica!: Replica;
  /** It is null on a node of release 0.1.0. */
  shared: { map: SharedMap; replica: SharedReplica; heartbeats: Heartbeats } | null = null;
  /** Until this time the node drops the bodies of the shared state, as it does on a link that has a backlog. */
  dropsBodiesUntil = 0;
  start = "";
  /** The id of the latest start of each other node that the running daemon has heard of. */
  knownStarts = new Map<string, NodeRecord["start"]>();
  readonly links = new Map<SimNode, LinkEnd>();
  sentBytes = 0;
  receivedBytes = 0;

  constructor(
    readonly name: string,
    private readonly cluster: SimCluster,
  ) {
    this.boot();
  }

  /** It changes whenever the node may have lost a commit. */
  get epoch(): string {
    return `${this.diskGeneration}.${this.#powerCuts}`;
  }

  boot(): void {
    const { scheduler, random, tuning } = this.cluster;
    const now = () => Math.floor(epochMs + scheduler.now + this.clockErrorMs);
    const process = new SimProcess(scheduler, random, now, this.cluster.maxDeferMs);
    const newId = () => idFromBytes(Uint8Array.from({ length: idLength }, () => random.int(0, 255)));
    this.process = process;
    this.start = newId();
    this.knownStarts = new Map();
    this.replica = new Replica({
      node: this.name,
      start: this.start,
      logStore: this.#logStore(),
      clock: process,
      newId,
      tuning,
      events: {
        committed: (segments) => this.onCommitted(segments),
        commitFailed: (error) => this.cluster.checker?.onCommitFailed(error),
        delivered: () => {},
        peopleChanged: () => {},
        nodeUpdated: ({ node, start }) => this.knownStarts.set(node, start),
        fetchFile: (_message, done) => process.after(random.logUniform(1, 100), done),
      },
    });
    this.shared = this.cluster.released.has(this.name) ? null : this.#startSharedState(newId);
    const address = [{ host: this.name, port: 7471 }];
    this.replica.directory.announce({ tcp: address, rdma: address, people: this.people });
  }

  /** Kills the daemon. A power cut may also lose unsynced writes, whereas kill -9 loses none. */
  crash(powerCut: boolean): void {
    if (!this.process.alive) return;
    this.process.kill();
    if (powerCut) this.#powerCuts++;
    for (const end of [...this.links.values()]) end.link.break();
    this.links.clear();
    const { journal, synced, space } = this.disk;
    const kept = powerCut ? this.cluster.random.int(synced, journal.length) : journal.length;
    // The real store syncs whatever it finds at start-up, so the writes that survive count as durable.
    this.#sync(kept);
    if (kept < journal.length) this.disk = Object.assign(new SimDisk(journal.slice(0, kept)), { space });
  }

  /** Restores a backup, or wipes the disk if the journal is empty. The daemon must be down. */
  replaceDisk(journal: Journal): void {
    this.disk = new SimDisk(journal);
    this.diskGeneration++;
    this.cluster.checker?.onDiskReplaced();
  }

  prune(keep: number): void {
    this.disk.prune(keep);
    for (const { id, floor } of this.disk.logs.values()) this.replica.onPruned(id, floor);
  }

  /** Retires every log that has nothing left. The real store first waits for `retain`, which only makes this rarer. */
  retireLogs(): void {
    const { disk, replica } = this;
    const ids = [...disk.logs.values()]
      .filter(
        ({ id, entries, damaged }) => !entries.some(Boolean) && damaged.size === 0 && replica.mayRetire(id),
      )
      .map(({ id }) => id);
    for (const id of ids) {
      this.cluster.trace(() => `${this.name} retires ${id}`);
      this.cluster.checker?.onRetired(id, disk.headOf(id));
      disk.retire(id);
    }
    replica.onLogsRetired(ids);
    replica.dropUnused((id) => disk.logs.has(id));
  }

  /** Makes some entries unreadable. The daemon does not notice until it reads them. */
  damage(): void {
    const { random, checker } = this.cluster;
    this.#sync(this.disk.journal.length);
    for (const { id, entries } of this.disk.logs.values()) {
      let damaging = false;
      for (const [seq, entry] of entries.entries()) {
        if (random.chance(0.25)) damaging = !damaging;
        if (!entry || !damaging) continue;
        this.disk.damage(id, seq);
        checker?.onDamaged(id, seq);
      }
    }
    this.#sync(this.disk.journal.length);
  }

  /** The daemon must be down. */
  repair(): void {
    this.disk.repair();
    this.#sync(this.disk.journal.length);
  }

  #sync(length: number): void {
    const { disk } = this;
    for (const write of disk.journal.slice(disk.synced, length)) {
      if (write.t === "batch") this.cluster.checker?.onDurable(this, write.batch);
    }
    disk.synced = Math.max(disk.synced, length);
  }

  #syncSoon(done: () => void): void {
    const { length } = this.disk.journal;
    this.process.after(this.cluster.random.logUniform(0.1, this.cluster.maxSyncMs), () => {
      this.#sync(length);
      done();
    });
  }

  #startSharedState(newId: () => string): SimNode["shared"] {
    const { name: node, start, disk, process: clock } = this;
    const store: SharedStore = {
      load: () => disk.loadShared(),
      write: (write) => disk.writeShared(write),
      sync: (done) => this.#syncSoon(done),
    };
    const map = new SharedMap(store, clock, this.cluster.caps);
    const { relay } = this.replica;
    const replica = new SharedReplica({ node, start, map, relay, clock });
    const heartbeats = new Heartbeats({
      node,
      map,
      sharedReplica: replica,
      relay,
      clock,
      newId,
      messenger: simMessenger(this.replica, disk, clock),
      knownNodes: () => [...this.knownStarts.keys()],
    });
    return { map, replica, heartbeats };
  }

  #logStore(): LogStore {
    const { disk, process, cluster } = this;
    return {
      load: () => disk.load(),
      read: (...range) => disk.read(...range),
      isDamaged: () => disk.isDamaged(),
      findOnce: (key, now) => disk.findOnce(key, now),
      findTombstone: (log) => disk.findTombstone(log),
      whenWritable: (done) => {
        const waitMs = this.busyUntil - cluster.scheduler.now;
        if (waitMs > 0) process.after(waitMs, done);
        else done();
      },
      noteDelivered: (log, seq) => disk.noteDelivered(log, seq),
      commit: (batch: Batch) => {
        const local = batch.skips.length === 0 && batch.segments.every(({ log }) => log.origin === this.name);
        if (disk.space === "full" || (disk.space === "nearly full" && !local)) throw new DiskFullError();
        cluster.checker?.beforeCommit(this, batch);
        return disk.commit(batch);
      },
      sync: (done) => this.#syncSoon(done),
    };
  }
}

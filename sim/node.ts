import type { Batch, LogStore } from "../src/daemon/replication/environment.js";
import { Replica } from "../src/daemon/replication/replica.js";
import { idFromBytes, idLength } from "../src/protocol/model/ids.js";
import type { NodeRecord } from "../src/protocol/wire/frames.js";
import type { SimCluster } from "./cluster.js";
import { type Journal, SimDisk } from "./disk.js";
import type { LinkEnd } from "./network.js";
import { SimProcess } from "./process.js";

const epochMs = Date.UTC(2030, 0, 1);

/** One machine. Its disk and wall clock survive a crash, and each boot starts the real replication code afresh. */
export class SimNode {
  disk = new SimDisk();
  /** Counts how many times the disk has been wiped or restored from a backup. */
  diskGeneration = 0;
  clockErrorMs = 0;
  people: string[] = [];
  process!: SimProcess;
  replica!: Replica;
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

  boot(): void {
    const { scheduler, random, tuning } = this.cluster;
    const process = new SimProcess(scheduler, random, () =>
      Math.floor(epochMs + scheduler.now + this.clockErrorMs),
    );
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
        committed: () => {},
        commitFailed: (error) => this.cluster.checker?.onCommitFailed(error),
        delivered: () => {},
        peopleChanged: () => {},
        nodeUpdated: ({ node, start }) => this.knownStarts.set(node, start),
        fetchFile: (_message, done) => process.after(random.logUniform(1, 100), done),
      },
    });
    const address = [{ host: this.name, port: 7471 }];
    this.replica.directory.announce({ tcp: address, rdma: address, people: this.people });
  }

  /** Kills the daemon. A power cut may also lose unsynced writes, whereas kill -9 loses none. */
  crash(powerCut: boolean): void {
    if (!this.process.alive) return;
    this.process.kill();
    for (const end of [...this.links.values()]) end.link.break();
    this.links.clear();
    const { journal, synced, full } = this.disk;
    const kept = powerCut ? this.cluster.random.int(synced, journal.length) : journal.length;
    // The real store syncs whatever it finds at start-up, so the writes that survive count as durable.
    this.#sync(kept);
    if (kept < journal.length) this.disk = Object.assign(new SimDisk(journal.slice(0, kept)), { full });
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

  #sync(length: number): void {
    const { disk } = this;
    for (const write of disk.journal.slice(disk.synced, length)) {
      if (write.t === "batch") this.cluster.checker?.onDurable(this, write.batch);
    }
    disk.synced = Math.max(disk.synced, length);
  }

  #logStore(): LogStore {
    const { disk, process, cluster } = this;
    return {
      load: () => disk.load(),
      read: (...range) => disk.read(...range),
      findOnce: (key, now) => disk.findOnce(key, now),
      whenWritable: (done) => done(),
      noteDelivered: (log, seq) => disk.noteDelivered(log, seq),
      commit: (batch: Batch) => {
        if (!disk.full) cluster.checker?.beforeCommit(this, batch);
        return disk.commit(batch);
      },
      sync: (done) => {
        const { length } = disk.journal;
        process.after(cluster.random.logUniform(0.1, cluster.maxSyncMs), () => {
          this.#sync(length);
          done();
        });
      },
    };
  }
}

import type { Batch, LogStore } from "../src/daemon/replication/environment.js";
import { Replica } from "../src/daemon/replication/replica.js";
import { idFromBytes, idLength } from "../src/protocol/model/ids.js";
import type { NodeRecord } from "../src/protocol/wire/frames.js";
import { Disk, type Journal } from "./disk.js";
import type { End } from "./link.js";
import { Process } from "./process.js";
import type { World } from "./world.js";

const epochMs = Date.UTC(2030, 0, 1);

/** A machine: a disk and a wall clock that last, and the real replication core, which comes and goes. */
export class SimNode {
  disk = new Disk();
  /** Rises whenever the disk is swapped for an empty or older one. */
  era = 0;
  clockErrorMs = 0;
  people: string[] = [];
  process!: Process;
  replica!: Replica;
  start = "";
  /** Which start of each node the running daemon last heard of. */
  starts = new Map<string, NodeRecord["start"]>();
  readonly links = new Map<SimNode, End>();
  sentBytes = 0;
  receivedBytes = 0;

  constructor(
    readonly name: string,
    private readonly world: World,
  ) {
    this.boot();
  }

  boot(): void {
    const { timeline, random, tuning } = this.world;
    const process = new Process(timeline, random, () =>
      Math.floor(epochMs + timeline.now + this.clockErrorMs),
    );
    const newId = () => idFromBytes(Uint8Array.from({ length: idLength }, () => random.int(0, 255)));
    this.process = process;
    this.start = newId();
    this.starts = new Map();
    this.replica = new Replica({
      node: this.name,
      start: this.start,
      logStore: this.#logStore(),
      clock: process,
      newId,
      tuning,
      events: {
        committed: () => {},
        commitFailed: (error) => this.world.witness?.onCommitFailed(error),
        delivered: () => {},
        peopleChanged: () => {},
        nodeUpdated: ({ node, start }) => this.starts.set(node, start),
        fetchFile: (_message, done) => process.after(random.scale(1, 100), done),
      },
    });
    const address = [{ host: this.name, port: 7471 }];
    this.replica.directory.announce({ tcp: address, rdma: address, people: this.people });
  }

  /** Ends the daemon. A power cut also takes some of what was not synced; kill -9 takes none. */
  crash(power: boolean): void {
    if (!this.process.alive) return;
    this.process.kill();
    for (const end of [...this.links.values()]) end.link.break();
    this.links.clear();
    const { journal, synced, full } = this.disk;
    const kept = power ? this.world.random.int(synced, journal.length) : journal.length;
    // The store syncs what it finds before it reports any of it.
    this.#sync(kept);
    if (kept < journal.length) this.disk = Object.assign(new Disk(journal.slice(0, kept)), { full });
  }

  /** Puts back a backup, or with none an empty disk, while the daemon is down. */
  replaceDisk(journal: Journal): void {
    this.disk = new Disk(journal);
    this.era++;
    this.world.witness?.onDiskReplaced();
  }

  prune(keep: number): void {
    this.disk.prune(keep);
    for (const { id, floor } of this.disk.logs.values()) this.replica.onPruned(id, floor);
  }

  #sync(length: number): void {
    const { disk } = this;
    for (const write of disk.journal.slice(disk.synced, length)) {
      if (write.t === "batch") this.world.witness?.onDurable(this, write.batch);
    }
    disk.synced = Math.max(disk.synced, length);
  }

  #logStore(): LogStore {
    const { disk, process, world } = this;
    return {
      load: () => disk.load(),
      read: (...range) => disk.read(...range),
      findOnce: (key, now) => disk.findOnce(key, now),
      noteDelivered: (log, seq) => disk.noteDelivered(log, seq),
      commit: (batch: Batch) => {
        if (!disk.full) world.witness?.beforeCommit(this, batch);
        return disk.commit(batch);
      },
      sync: (done) => {
        const { length } = disk.journal;
        process.after(world.random.scale(0.1, world.slowestSyncMs), () => {
          this.#sync(length);
          done();
        });
      },
    };
  }
}

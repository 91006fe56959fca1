import type { Batch, KeyUse, LogStore, Segment, Tombstone } from "../replication/environment.js";
import { Appender } from "./appender.js";
import type { Tables } from "./tables.js";

export interface LogStoreEvents {
  committed(bytes: number): void;
  /** Entries that a damaged peer could not supply were left for the next start. */
  postponed(): void;
  synced(): void;
  delivered(): void;
  whenWritable(done: () => void): void;
}

/** The store as replication sees it. Every entry is written through this class. */
export class SqliteLogStore implements LogStore {
  readonly #appender: Appender;

  constructor(
    private readonly tables: Tables,
    node: string,
    start: string,
    private readonly events: LogStoreEvents,
  ) {
    this.#appender = new Appender(tables, node, start);
  }

  load(): ReturnType<LogStore["load"]> {
    return { logs: this.tables.logs.stored(), highestStamp: this.tables.counters.facts.highestStamp };
  }

  commit(batch: Batch): number {
    const { clock, counters, logs, onceKeys } = this.tables;
    const firstPosition = counters.lastPosition + 1;
    let bytes = 0;
    this.#appender.inTransaction(batch.segments, () => {
      const arrived = clock.now();
      for (const segment of batch.segments) {
        bytes += this.#appender.append(segment, arrived);
        logs.holes.close(segment.log.id, segment.seq, segment.entries.length);
      }
      for (const skip of batch.skips) logs.skip(skip);
      onceKeys.add(batch.onceKeys);
    });
    this.events.committed(bytes);
    if (batch.skips.some(({ postponed }) => postponed)) this.events.postponed();
    return firstPosition;
  }

  sync(done: () => void): void {
    this.tables.transactions.sync(() => {
      done();
      this.events.synced();
    });
  }

  whenWritable(done: () => void): void {
    this.events.whenWritable(done);
  }

  read(log: string, after: number, through: number, maxBytes: number): Omit<Segment, "log"> | null {
    return this.tables.entries.segment(log, after, through, maxBytes);
  }

  isDamaged(): boolean {
    return this.tables.damage.problem !== null;
  }

  findTombstone(log: string): Tombstone | null {
    return this.tables.logs.tombstones.find(log);
  }

  findOnce(key: string, now: number): KeyUse | null {
    return this.tables.onceKeys.find(key, now);
  }

  noteDelivered(log: string, seq: number): void {
    this.tables.logs.noteDelivered(log, seq);
    this.events.delivered();
  }
}

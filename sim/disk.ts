import type { Batch, LogStore, Segment, StoredLog } from "../src/daemon/replication/environment.js";
import { type Entry, entryBytes } from "../src/protocol/model/entry.js";

type Write =
  { t: "batch"; batch: Batch } | { t: "prune"; count: number } | { t: "delivered"; log: string; seq: number };

/** Every write so far, in order. As with a write-ahead log, a crash or a backup keeps a prefix of it. */
export type Journal = readonly Write[];

interface DiskLog extends StoredLog {
  /** The index is the sequence number. Entries that were pruned or skipped leave holes. */
  entries: (Entry | undefined)[];
}

export class DiskFullError extends Error {}

/** A node's store, held in memory. It follows the rules of the real store, but uses no SQL. */
export class SimDisk implements Omit<LogStore, "sync" | "whenWritable"> {
  readonly journal: Write[] = [];
  readonly logs = new Map<string, DiskLog>();
  /** How many of the journal's writes would survive a power cut. */
  synced: number;
  full = false;
  highestStamp = 0;
  readonly #arrivals: { log: DiskLog; seq: number }[] = [];
  #pruned = 0;
  readonly #onceKeys = new Map<string, Batch["onceKeys"][number]>();

  constructor(journal: Journal = []) {
    for (const write of journal) this.#write(write);
    this.synced = journal.length;
  }

  headOf(log: string): number {
    return this.logs.get(log)?.head ?? 0;
  }

  entry(log: string, seq: number): Entry | undefined {
    return this.logs.get(log)?.entries[seq];
  }

  load(): ReturnType<LogStore["load"]> {
    return {
      logs: [...this.logs.values()].map(({ entries: _, ...log }) => log),
      highestStamp: this.highestStamp,
    };
  }

  commit({ segments, skips, onceKeys }: Batch): number {
    if (this.full) throw new DiskFullError();
    const position = this.#arrivals.length + 1;
    // The logs are copied, because replication's own objects would keep a dead process in memory.
    const info = ({ id, origin, dest, born }: Segment["log"]) => ({ id, origin, dest, born });
    const batch = {
      segments: segments.map(({ log, seq, entries }) => ({ log: info(log), seq, entries })),
      skips: skips.map((skip) => ({ ...skip, log: info(skip.log) })),
      onceKeys,
    };
    this.#write({ t: "batch", batch });
    return position;
  }

  read(log: string, after: number, through: number, maxBytes: number): Omit<Segment, "log"> | null {
    let seq = after + 1;
    while (seq <= through && !this.entry(log, seq)) seq++;
    const entries: Entry[] = [];
    for (let bytes = 0; bytes < maxBytes && seq + entries.length <= through; ) {
      const entry = this.entry(log, seq + entries.length);
      if (!entry) break;
      entries.push(entry);
      bytes += entryBytes(entry);
    }
    return entries.length > 0 ? { seq, entries } : null;
  }

  findOnce(key: string, now: number): string | null {
    const found = this.#onceKeys.get(key);
    return found && found.expires > now ? found.id : null;
  }

  noteDelivered(log: string, seq: number): void {
    if (!this.full) this.#write({ t: "delivered", log, seq });
  }

  /** Drops every entry except the `keep` that arrived last. */
  prune(keep: number): void {
    const count = this.#arrivals.length - keep;
    if (count > this.#pruned) this.#write({ t: "prune", count });
  }

  #write(write: Write): void {
    this.journal.push(write);
    if (write.t === "batch") this.#apply(write.batch);
    else if (write.t === "delivered") {
      const log = this.logs.get(write.log);
      if (log) log.delivered = write.seq;
    } else {
      for (const { log, seq } of this.#arrivals.slice(this.#pruned, write.count)) {
        log.entries[seq] = undefined;
        log.floor = seq;
      }
      this.#pruned = write.count;
    }
  }

  #apply({ segments, skips, onceKeys }: Batch): void {
    for (const { log: info, seq, entries } of segments) {
      const log = this.#advance(info, seq + entries.length - 1);
      for (const [index, entry] of entries.entries()) {
        log.entries[seq + index] = entry;
        this.#arrivals.push({ log, seq: seq + index });
        this.highestStamp = Math.max(this.highestStamp, entry.stamp);
      }
    }
    for (const { log, through } of skips) this.#advance(log, through);
    for (const once of onceKeys) this.#onceKeys.set(once.key, once);
  }

  #advance(info: Segment["log"], head: number): DiskLog {
    const log = this.logs.get(info.id) ?? { ...info, head, floor: 0, delivered: 0, entries: [] };
    this.logs.set(log.id, log);
    log.head = Math.max(log.head, head);
    return log;
  }
}

import type {
  Batch,
  Hole,
  KeyUse,
  LogStore,
  Segment,
  StoredLog,
  Tombstone,
} from "../src/daemon/replication/environment.js";
import type { SharedWrite, StoredRecord } from "../src/daemon/shared-state/shared-store.js";
import { type Entry, entryBytes } from "../src/protocol/model/entry.js";

type Write =
  | { t: "batch"; batch: Batch }
  | { t: "prune"; count: number }
  | { t: "delivered"; log: string; seq: number }
  | { t: "retire"; log: string }
  | { t: "damage"; log: string; seq: number }
  | { t: "repair" }
  | { t: "shared"; write: SharedWrite };

/** Every write so far, in order. As with a write-ahead log, a crash or a backup keeps a prefix of it. */
export type Journal = readonly Write[];

interface DiskLog extends StoredLog {
  /** The index is the sequence number. Entries that were pruned, skipped or damaged are undefined. */
  entries: (Entry | undefined)[];
  /** The entries that cannot be read, and that no repair has dealt with. */
  damaged: Set<number>;
  /** The entries that a repair found to be missing, and that have been neither refilled nor given up. */
  missing: Set<number>;
  /** The entries that a damaged peer could not supply. They count as missing from the next start on. */
  postponed: Set<number>;
}

export class DiskFullError extends Error {
  readonly code = "ENOSPC";
}

/** A node's store, held in memory. It follows the rules of the real store, but uses no SQL. */
export class SimDisk implements Omit<LogStore, "sync" | "whenWritable"> {
  readonly journal: Write[] = [];
  readonly logs = new Map<string, DiskLog>();
  readonly tombstones = new Map<string, Tombstone>();
  /** How many of the journal's writes would survive a power cut. */
  synced: number;
  /** A disk that is nearly full refuses every batch that is not just this node's own entries. */
  space: "free" | "nearly full" | "full" = "free";
  highestStamp = 0;
  readonly #arrivals: { log: DiskLog; seq: number; lost?: true }[] = [];
  #pruned = 0;
  readonly #sharedRecords = new Map<string, StoredRecord>();
  #sharedClocks: { clockMs: number; wallMs: number | null } = { clockMs: 0, wallMs: null };
  readonly #onceKeys = new Map<string, Batch["onceKeys"][number]>();

  constructor(journal: Journal = []) {
    for (const write of journal) this.#write(write);
    this.synced = journal.length;
  }

  /** The last entry before the first one that this node still has to get. */
  headOf(log: string): number {
    return this.nextWanted(log, 0) - 1;
  }

  /** The first entry after `seq` that this node has never stored or skipped, or that it has to refill. */
  nextWanted(id: string, seq: number): number {
    const log = this.logs.get(id);
    const head = log?.head ?? this.tombstones.get(id)?.head ?? 0;
    return Math.min(Math.max(seq, head) + 1, ...[...(log?.missing ?? [])].filter((missing) => missing > seq));
  }

  entry(log: string, seq: number): Entry | undefined {
    return this.logs.get(log)?.entries[seq];
  }

  load(): ReturnType<LogStore["load"]> {
    for (const { missing, postponed } of this.logs.values()) {
      for (const seq of postponed) missing.add(seq);
      postponed.clear();
    }
    return {
      logs: [...this.logs.values()].map(({ entries: _, damaged: __, postponed: ___, missing, ...log }) => ({
        ...log,
        holes: toHoles(missing),
      })),
      highestStamp: this.highestStamp,
    };
  }

  commit({ segments, skips, onceKeys }: Batch): number {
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

  isDamaged(): boolean {
    return [...this.logs.values()].some(({ damaged }) => damaged.size > 0);
  }

  findTombstone(log: string): Tombstone | null {
    return this.tombstones.get(log) ?? null;
  }

  findOnce(key: string, now: number): KeyUse | null {
    const found = this.#onceKeys.get(key);
    return found && found.expires > now ? found : null;
  }

  noteDelivered(log: string, seq: number): void {
    if (this.space !== "full") this.#write({ t: "delivered", log, seq });
  }

  loadShared(): { clockMs: number; wallMs: number | null; records: StoredRecord[] } {
    return { ...this.#sharedClocks, records: [...this.#sharedRecords.values()] };
  }

  writeShared(write: SharedWrite): void {
    if (this.space === "full" || (this.space === "nearly full" && !write.essential))
      throw new DiskFullError();
    // The map changes a record's deadline in place, which must not change what is on disk.
    const records = write.records.map(({ record, deadline }) => ({ record, deadline }));
    this.#write({ t: "shared", write: { ...write, records } });
  }

  /** Drops every entry except the `keep` that arrived last. */
  prune(keep: number): void {
    const count = this.#arrivals.length - keep;
    if (count > this.#pruned) this.#write({ t: "prune", count });
  }

  retire(log: string): void {
    this.#write({ t: "retire", log });
  }

  damage(log: string, seq: number): void {
    this.#write({ t: "damage", log, seq });
  }

  /** Turns the damaged entries into holes, as `rdma-chatd --repair` does. */
  repair(): void {
    this.#write({ t: "repair" });
  }

  #write(write: Write): void {
    this.journal.push(write);
    if (write.t === "batch") this.#apply(write.batch);
    else if (write.t === "prune") this.#prune(write.count);
    else if (write.t === "repair") this.#repair();
    else if (write.t === "shared") this.#applyShared(write.write);
    else {
      const log = this.logs.get(write.log);
      if (!log) return;
      if (write.t === "delivered") log.delivered = write.seq;
      else if (write.t === "damage") {
        log.entries[write.seq] = undefined;
        log.damaged.add(write.seq);
      } else {
        const { id, origin, dest, born, head } = log;
        this.tombstones.set(id, { id, origin, dest, born, head });
        this.logs.delete(id);
      }
    }
  }

  #applyShared({ clockMs, wallMs, dropped, records }: SharedWrite): void {
    this.#sharedClocks = { clockMs, wallMs };
    for (const { space, key } of dropped) this.#sharedRecords.delete(`${space} ${key}`);
    for (const stored of records)
      this.#sharedRecords.set(`${stored.record.space} ${stored.record.key}`, stored);
  }

  #prune(count: number): void {
    for (const { log, seq, lost } of this.#arrivals.slice(this.#pruned, count)) {
      if (lost) continue;
      log.entries[seq] = undefined;
      log.damaged.delete(seq);
      log.floor = Math.max(log.floor, seq);
    }
    this.#pruned = count;
  }

  #repair(): void {
    for (const arrival of this.#arrivals) {
      if (!arrival.log.damaged.has(arrival.seq)) continue;
      arrival.lost = true;
      arrival.log.missing.add(arrival.seq);
    }
    for (const log of this.logs.values()) log.damaged.clear();
  }

  #apply({ segments, skips, onceKeys }: Batch): void {
    for (const { log: info, seq, entries } of segments) {
      const log = this.#advance(info, seq + entries.length - 1);
      for (const [index, entry] of entries.entries()) {
        log.entries[seq + index] = entry;
        log.missing.delete(seq + index);
        log.postponed.delete(seq + index);
        this.#arrivals.push({ log, seq: seq + index });
        this.highestStamp = Math.max(this.highestStamp, entry.stamp);
      }
    }
    for (const { log: info, through, missed, postponed } of skips) {
      const log = this.#advance(info, through);
      for (let seq = through - missed + 1; seq <= through; seq++) {
        log.missing.delete(seq);
        if (postponed) log.postponed.add(seq);
        else log.postponed.delete(seq);
      }
    }
    for (const once of onceKeys) this.#onceKeys.set(once.key, once);
  }

  #advance(info: Segment["log"], head: number): DiskLog {
    const floor = this.tombstones.get(info.id)?.head ?? 0;
    const log = this.logs.get(info.id) ?? {
      ...info,
      head,
      floor,
      delivered: 0,
      entries: [],
      damaged: new Set(),
      missing: new Set(),
      postponed: new Set(),
    };
    this.tombstones.delete(log.id);
    this.logs.set(log.id, log);
    log.head = Math.max(log.head, head);
    return log;
  }
}

function toHoles(missing: ReadonlySet<number>): Hole[] {
  const holes: Hole[] = [];
  for (const seq of [...missing].sort((a, b) => a - b)) {
    const hole = holes.at(-1);
    if (hole?.last === seq - 1) hole.last = seq;
    else holes.push({ first: seq, last: seq });
  }
  return holes;
}

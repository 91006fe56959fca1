// Replication does no I/O. These interfaces are all that it knows of the outside world, and the daemon and
// the simulator each implement them.
import type { Entry, LogInfo } from "../../protocol/model/entry.js";
import type { Frame } from "../../protocol/wire/frames.js";

export type Cancel = () => void;

export interface Clock {
  /** Wall-clock milliseconds, which may be wrong and may jump. */
  now(): number;
  /** Monotonic milliseconds. */
  elapsed(): number;
  after(ms: number, run: () => void): Cancel;
  /** Runs after the input that has already arrived is handled, like `setImmediate`. This is how batches form. */
  defer(run: () => void): void;
}

export interface OnceKey {
  key: string;
  expires: number;
  /** If true, the key outlives `expires` for as long as its message is stored. */
  lasting: boolean;
  /**
   * If this is set, the key stands for a producer, whose sends count from 1. A producer does not outlive a power cut,
   * so its messages need not wait for the fsync before they go to peers.
   */
  number?: number | undefined;
}

/** The send that a once-key was used for, or the last send of a producer. */
export interface KeyUse {
  /** The id of its first message. */
  id: string;
  /** How many messages it stored. */
  messages: number;
  /** The producer's number for it, or 0. */
  number: number;
}

export type UsedKey = Omit<OnceKey, "number"> & KeyUse;

/** Consecutive entries of one log. */
export interface Segment {
  log: LogInfo;
  /** The sequence number of the first entry. */
  seq: number;
  entries: Entry[];
}

/** What one transaction writes. */
export interface Batch {
  segments: Segment[];
  /**
   * Each passes over the `missed` entries that end at `through`, which no peer can supply. If `postponed` is true they
   * are kept as a hole, so that the next start asks for them again.
   */
  skips: { log: LogInfo; through: number; missed: number; postponed: boolean }[];
  onceKeys: UsedKey[];
}

export interface StoredLog extends LogInfo {
  head: number;
  /** The entries up to here have been pruned. */
  floor: number;
  /** For this node's own logs, the last entry that some other node is known to have. */
  delivered: number;
  /** The entries at or below `head` that a repair or a damaged peer could not read, in order. */
  holes?: readonly Hole[];
}

/** The sequence numbers from `first` to `last`, including both. */
export interface Hole {
  first: number;
  last: number;
}

/** What is kept of a log that had nothing left and was retired. */
export interface Tombstone extends LogInfo {
  head: number;
}

export interface LogStore {
  /** Returns what is stored at startup, all of which must already be durable. */
  load(): { logs: StoredLog[]; highestStamp: number };
  /**
   * Writes the whole batch or none of it, and throws if nothing was written.
   * Returns the position of the first entry. The other entries take the positions after it.
   */
  commit(batch: Batch): number;
  /** Calls back once everything committed before the call would survive a power cut. */
  sync(done: () => void): void;
  /** Calls back when the store can take more entries. That is at once, unless a checkpoint has fallen behind. */
  whenWritable(done: () => void): void;
  /** Returns the first readable segment in (after, through], cut at about `maxBytes`, or null if there is none. */
  read(log: string, after: number, through: number, maxBytes: number): Omit<Segment, "log"> | null;
  /** Whether the store has met damage, so that what `read` leaves out may come back with a repair. */
  isDamaged(): boolean;
  /** A commit to a retired log removes its tombstone, and continues the log from the tombstone's head. */
  findTombstone(log: string): Tombstone | null;
  /** Returns null if the key is unused or has expired. */
  findOnce(key: string, now: number): KeyUse | null;
  /** Saves `StoredLog.delivered`. It is only a hint, so it may be lost in a crash. */
  noteDelivered(log: string, seq: number): void;
}

/** The sending half of a link. */
export interface FrameSink {
  send(frame: Frame): void;
  /** The bytes that were sent and that the transport has not taken yet. */
  readonly backlogBytes: number;
}

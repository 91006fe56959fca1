import type { Entry, LogInfo } from "../../protocol/model/entry.js";
import type { Frame } from "../../protocol/wire/frames.js";

// All that the replication core knows of the world. The daemon and the simulator each supply it.

export type Cancel = () => void;

export interface Clock {
  /** Wall-clock milliseconds, which may be wrong and may jump. */
  now(): number;
  /** Milliseconds that only go forward. */
  elapsed(): number;
  after(ms: number, run: () => void): Cancel;
  /** Runs once the input at hand is dealt with, which is what makes batches. */
  defer(run: () => void): void;
}

export interface OnceKey {
  key: string;
  expires: number;
  /** Kept past `expires` for as long as its message is stored. */
  lasting: boolean;
}

/** Consecutive entries of one log. */
export interface Segment {
  log: LogInfo;
  /** Of the first entry. */
  seq: number;
  entries: Entry[];
}

export interface Batch {
  segments: Segment[];
  /** Heads that jump over entries which no peer can supply. */
  skips: { log: LogInfo; through: number; missed: number }[];
  onceKeys: (OnceKey & { id: string })[];
}

export interface StoredLog extends LogInfo {
  head: number;
  /** Entries up to here are pruned. */
  floor: number;
  /** For this node's logs: how far some other node is known to have it. */
  delivered: number;
}

export interface LogStore {
  /** Everything that it reports is durable. */
  load(): { logs: StoredLog[]; highestStamp: number };
  /** All or nothing; throws for nothing. Returns the arrival position of the first entry. The rest follow on. */
  commit(batch: Batch): number;
  /** Calls back once everything committed before the call would survive a power cut. */
  sync(done: () => void): void;
  /** The first stored run in (after, through], cut at about `mostBytes`; null if none is stored. */
  read(log: string, after: number, through: number, mostBytes: number): Omit<Segment, "log"> | null;
  /** The id of the message that used this once-key, if the key still holds. */
  findOnce(key: string, now: number): string | null;
  /** A hint, which may be lost in a crash. */
  noteDelivered(log: string, seq: number): void;
}

export interface FrameSink {
  send(frame: Frame): void;
  /** Bytes written and not yet taken by the transport. */
  readonly backlogBytes: number;
}

import type { SharedRecord } from "./record.js";

export interface StoredRecord {
  record: SharedRecord;
  deadline: number | null;
}

/** What one transaction writes. */
export interface SharedWrite {
  /** The time that the deadlines are measured by, which the next start continues from. */
  clockMs: number;
  /** The wall clock at that time, which tells the next start how long the daemon was stopped. */
  wallMs: number;
  /** The keys to delete. They are deleted before `records` are written. */
  dropped: readonly { space: string; key: string }[];
  records: readonly StoredRecord[];
  /** Whether the write may use the space that is held back for a full disk. */
  essential: boolean;
}

/** The disk as the shared map sees it. The daemon and the simulator each implement it. */
export interface SharedStore {
  load(): { clockMs: number; wallMs: number | null; records: StoredRecord[] };
  /** Writes everything or nothing, and throws if nothing was written. */
  write(write: SharedWrite): void;
  /** Calls back once everything written before the call would survive a power cut. */
  sync(done: () => void): void;
}

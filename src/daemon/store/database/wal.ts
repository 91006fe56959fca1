import { closeSync, fdatasync, fstatSync, fsyncSync, openSync, readSync, writeSync } from "node:fs";
import { dirname } from "node:path";
import { syncFolder } from "../../system/sync-folder.js";
import { PageCleaner } from "./page-cleaner.js";
import type { Db } from "./schema.js";

const walHeaderBytes = 32;
const frameHeaderBytes = 24;

export type CheckpointMode = "RESTART" | "TRUNCATE";

/** SQLite's write-ahead log: how large it is, syncing it, and copying it into the database. */
export class Wal {
  readonly pageBytes: number;
  readonly #fd: number;
  readonly #cleaner: PageCleaner;
  readonly #progress;
  /** How many frames are in use, or null if a commit has changed that. */
  #frames: number | null = null;

  constructor(private readonly db: Db) {
    this.pageBytes = db.pragma("page_size", { simple: true }) as number;
    this.#fd = openSync(`${db.name}-wal`, "r+");
    this.#cleaner = new PageCleaner(db, this.pageBytes);
    this.#progress = db.prepare<[], { log: number; checkpointed: number }>(
      "PRAGMA main.wal_checkpoint(NOOP)",
    );
    this.#makeDurable();
  }

  /** The bytes that were written since the WAL was last started afresh. */
  get bytes(): number {
    return this.#frameCount * this.#frameBytes;
  }

  /** The bytes that no checkpoint has copied yet. */
  get uncopiedBytes(): number {
    const { log = 0, checkpointed = 0 } = this.#progress.get() ?? {};
    return (log - checkpointed) * this.#frameBytes;
  }

  /** The size of the file, which SQLite keeps so that it can write over it. */
  get fileBytes(): number {
    return fstatSync(this.#fd).size;
  }

  /** How much the database's file will grow at the next checkpoint. */
  get pendingGrowthBytes(): number {
    const pages = this.db.pragma("page_count", { simple: true }) as number;
    return Math.max(0, pages * this.pageBytes - this.#cleaner.fileBytes);
  }

  /** `removedRows` says that SQLite may have moved other rows, and so left copies of them behind. */
  onCommitted(removedRows: boolean): void {
    this.#frames = null;
    if (!removedRows) return;
    const last = this.#frameCount - 1;
    for (let frame = last; frame >= 0; frame--) {
      const { page, endsCommit } = this.#readFrameHeader(frame);
      if (endsCommit && frame < last) break;
      this.#cleaner.add(page);
    }
  }

  sync(done: (error: Error | null) => void): void {
    fdatasync(this.#fd, done);
  }

  /** Copies all that is left, on this thread. Returns false, without waiting, if a reader still needs the WAL. */
  checkpoint(mode: CheckpointMode): boolean {
    const { db } = this;
    db.pragma("busy_timeout = 0");
    try {
      if (db.pragma(`main.wal_checkpoint(${mode})`, { simple: true }) !== 0) return false;
    } finally {
      db.pragma("busy_timeout = 2000");
    }
    this.#frames = 0;
    this.#cleaner.clean();
    return true;
  }

  /** Like `checkpoint`, for callers that can do without it, and that will meet a failing disk soon enough. */
  tryToEmpty(): boolean {
    try {
      return this.checkpoint("TRUNCATE");
    } catch {
      return false;
    }
  }

  /** Call this after closing the database. */
  close(): void {
    closeSync(this.#fd);
    this.#cleaner.close();
  }

  get #frameBytes(): number {
    return frameHeaderBytes + this.pageBytes;
  }

  get #frameCount(): number {
    this.#frames ??= Math.max(0, this.#progress.get()?.log ?? 0);
    return this.#frames;
  }

  #readFrameHeader(frame: number): { page: number; endsCommit: boolean } {
    const header = Buffer.alloc(8);
    readSync(this.#fd, header, 0, header.length, walHeaderBytes + frame * this.#frameBytes);
    return { page: header.readUInt32BE(0), endsCommit: header.readUInt32BE(4) !== 0 };
  }

  /**
   * After a failed fsync the kernel still serves the pages, but will never write them, and a later fsync succeeds.
   * So whatever the last run left in the WAL is written again before anything is acknowledged on top of it.
   */
  #makeDurable(): void {
    for (let frame = 0; frame < this.#frameCount; frame++)
      this.#cleaner.add(this.#readFrameHeader(frame).page);
    if (!this.tryToEmpty()) {
      const chunk = Buffer.alloc(1024 * 1024);
      for (let at = 0; at < this.fileBytes; at += chunk.length)
        writeSync(this.#fd, chunk, 0, readSync(this.#fd, chunk, 0, chunk.length, at), at);
    }
    fsyncSync(this.#fd);
    syncFolder(dirname(this.db.name));
  }
}

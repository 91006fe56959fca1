import { rmSync, statfsSync, statSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import type { Db } from "./schema.js";
import type { Wal } from "./wal.js";

const KiB = 1024;
const MiB = 1024 * KiB;
/** The space that a file holds back for deleting and pruning, in case another program fills the partition. */
const reserveBytes = 2 * MiB;
/** Nothing may grow into this much free space, so that the WAL can always take one of the largest messages. */
const workingBytes = 2 * MiB;
/** A commit writes a page of each table and index that it touches, however small it is. */
const commitBytes = 128 * KiB;
/** With this much to spare, the disk cannot fill before the next look. */
const plentyBytes = 512 * MiB;
const lookEveryMs = 100;
const tightBytes = 64 * MiB;

const reserveFile = "reserve";

function freeBytesIn(folder: string): number {
  const { bavail, bsize } = statfsSync(folder);
  return bavail * bsize;
}

/** Whether the partition is so full that opening the store may fail, since SQLite has to create its WAL files. */
export function isTooFullToOpen(folder: string): boolean {
  return freeBytesIn(folder) < workingBytes / 2;
}

export function removeReserve(folder: string): void {
  rmSync(join(folder, reserveFile), { force: true });
}

/** Keeps enough of the partition free for the store to delete, prune and checkpoint, which all need room. */
export class DiskSpace {
  readonly #folder: string;
  readonly #reservePath: string;
  #hasReserve: boolean;
  #plentyUntil = 0;

  constructor(
    private readonly db: Db,
    private readonly wal: Wal,
  ) {
    this.#folder = dirname(db.name);
    this.#reservePath = join(this.#folder, reserveFile);
    this.#hasReserve = statSync(this.#reservePath, { throwIfNoEntry: false })?.size === reserveBytes;
    this.#restoreReserve();
  }

  /** Whether the WAL could use up the free space, so that it may have to be emptied at any moment. */
  get isTight(): boolean {
    return !this.#hasPlenty() && this.#spareBytes() < tightBytes;
  }

  /** Whether a file beside the database may grow by this much. A negative size stands for a file that would go. */
  hasRoomFor(bytes: number): boolean {
    return this.#spareBytes() - bytes >= workingBytes + (this.#hasReserve ? 0 : reserveBytes);
  }

  /** Whether the store may take new entries of this size. Call it outside a transaction. */
  hasRoomForEntries(bytes: number): boolean {
    if (!this.#hasReserve && !(this.wal.tryToEmpty() && this.#restoreReserve())) return false;
    if (this.#hasPlenty()) return true;
    const written = commitBytes + 1.25 * bytes;
    const freePages = this.db.pragma("freelist_count", { simple: true }) as number;
    const growth = Math.max(0, written - freePages * this.wal.pageBytes);
    if (growth > 0 && this.#spareBytes() + this.wal.fileBytes - growth < workingBytes) return false;
    return this.makeRoomInWal(written, growth);
  }

  /** Empties the WAL if it would otherwise take the space that its own checkpoint needs. Returns whether it fits now. */
  makeRoomInWal(written = workingBytes / 2, growth = 0): boolean {
    const { wal } = this;
    const fits = () => this.#spareBytes() >= growth + Math.max(0, wal.bytes + written - wal.fileBytes);
    return this.#hasPlenty() || fits() || (wal.tryToEmpty() && fits());
  }

  /** Called when the disk has refused a write that would free space. Returns whether there is more room now. */
  releaseReserve(): boolean {
    if (!this.#hasReserve) return false;
    this.#hasReserve = false;
    this.#plentyUntil = 0;
    removeReserve(this.#folder);
    this.wal.tryToEmpty();
    return true;
  }

  #restoreReserve(): boolean {
    if (this.#hasReserve || !this.hasRoomFor(0)) return this.#hasReserve;
    try {
      writeFileSync(this.#reservePath, Buffer.alloc(reserveBytes), { mode: 0o600 });
      this.#hasReserve = true;
    } catch {
      // A quota does not show in the free space.
      removeReserve(this.#folder);
    }
    return this.#hasReserve;
  }

  #hasPlenty(): boolean {
    const now = performance.now();
    if (now >= this.#plentyUntil && freeBytesIn(this.#folder) >= plentyBytes)
      this.#plentyUntil = now + lookEveryMs;
    return now < this.#plentyUntil;
  }

  #spareBytes(): number {
    return freeBytesIn(this.#folder) - this.wal.pendingGrowthBytes;
  }
}

import { ChatError } from "../../errors.js";
import { fileCost } from "../../protocol/model/file-cost.js";
import { formatBytes } from "../../text/units.js";
import { BlobFolder } from "./blob-folder.js";
import { BlobWriter } from "./blob-writer.js";
import { readAt } from "./read-at.js";

/** What the store knows about the entries that refer to a file. */
export interface FileReferences {
  /** Whether any stored entry names the file. */
  isNamed(sha256: string): boolean;
  /** Whether the file was sent from this node, which may then have the only copy. */
  isOwned(sha256: string): boolean;
}

export interface BlobStoreOptions {
  folder: string;
  maxBytes: number;
  attachments: FileReferences;
  /**
   * Whether the partition can spare this many more bytes. The number is negative when the question is whether
   * removing that much would be enough.
   */
  hasRoomFor(bytes: number): boolean;
  /** Resolves once everything that the store has committed would survive a power cut. */
  syncStore(): Promise<void>;
}

const uploadPrefix = "upload-";

/** The name of a file while it is being fetched. */
export const partialName = (sha256: string) => `${sha256}.part`;
/** The name of a file while it is being uploaded, when its hash is not known yet. */
export const uploadName = (id: string) => `${uploadPrefix}${id}`;
/** Returns the hash in the name of a complete or partly fetched file. */
const hashIn = (name: string) => name.slice(0, 64);

/** Keeps the contents of attached files, each under its SHA-256, within a limit on the disk space that they take. */
export class BlobStore {
  readonly maxBytes: number;
  readonly #folder: BlobFolder;
  readonly #references: FileReferences;
  readonly #hasRoomFor: (bytes: number) => boolean;
  /** The size of each file by name. An unfinished file counts at its reserved size. */
  readonly #sizes = new Map<string, number>();
  /** The cost of each unpinned copy of another node's file, least recently used first. */
  readonly #evictable = new Map<string, number>();
  /** How many users each pinned hash has. A pinned file is kept even if no entry names it. */
  readonly #pins = new Map<string, number>();
  #bytes = 0;
  #evictableBytes = 0;

  constructor({ folder, maxBytes, attachments, hasRoomFor, syncStore }: BlobStoreOptions) {
    this.maxBytes = maxBytes;
    this.#references = attachments;
    this.#hasRoomFor = hasRoomFor;
    this.#folder = new BlobFolder(folder, syncStore);
    for (const { name, size } of this.#folder.list()) {
      this.#setSize(name, size);
      if (name.startsWith(uploadPrefix)) this.remove(name);
      else this.#review(name);
    }
    // The limit may have been lowered since the last run.
    const limit = maxBytes - this.#folder.ownBytes;
    this.#evictUntil(() => this.#bytes <= limit);
  }

  /** What the files count against `retain-files`, including those that are still being written. */
  get bytes(): number {
    return this.#bytes;
  }

  /** The hash and size of each file that has been written in full. */
  get complete(): [string, number][] {
    return [...this.#sizes].filter(([name]) => /^[0-9a-f]{64}$/.test(name));
  }

  has(name: string): boolean {
    return this.#sizes.has(name);
  }

  /** Keeps the file until the returned function is called. */
  pin(sha256: string): () => void {
    this.#pins.set(sha256, (this.#pins.get(sha256) ?? 0) + 1);
    this.#setEvictable(sha256, false);
    this.#setEvictable(partialName(sha256), false);
    return () => {
      const remaining = (this.#pins.get(sha256) ?? 1) - 1;
      if (remaining > 0) this.#pins.set(sha256, remaining);
      else this.#pins.delete(sha256);
      this.release(sha256);
    };
  }

  /** Removes the file, unless it is pinned or an entry still names it. */
  release(sha256: string): void {
    if (this.#pins.has(sha256)) return;
    this.#review(sha256);
    this.#review(partialName(sha256));
  }

  /** Reserves space for a pinned file or an upload. To make room, it evicts copies of other nodes' files. */
  reserve(name: string, size: number): void {
    const growth = fileCost(size) - this.#costOf(name);
    const limit = this.maxBytes - this.#folder.ownBytes - growth;
    if (this.#bytes - this.#evictableBytes > limit || !this.#evictUntil(() => this.#bytes <= limit)) {
      throw new ChatError(
        "limit",
        `This node keeps at most ${formatBytes(this.maxBytes)} of files, and has no room for ${formatBytes(size)} more. Delete old messages with files, or raise retain-files.`,
      );
    }
    this.#requireRoom(growth);
    this.#setSize(name, size);
  }

  /** Evicts copies of other nodes' files until the partition has room, unless that cannot help. Returns whether it has. */
  makeRoom(bytes: number): boolean {
    const fitsAfterFreeing = (more: number) => this.#hasRoomFor(bytes - this.#folder.freeingBytes - more);
    return fitsAfterFreeing(this.#evictableBytes) && this.#evictUntil(() => fitsAfterFreeing(0));
  }

  /** Opens a file for which space has been reserved, once the files that made way for it are gone. */
  async openToWrite(name: string, flags: string): Promise<BlobWriter> {
    await this.#folder.settled();
    // Each write checks the partition again, because others may have filled it since the space was reserved.
    return new BlobWriter(await this.#folder.open(name, flags), async (bytes) => {
      this.#requireRoom(bytes);
      await this.#folder.settled();
    });
  }

  async read(sha256: string, offset: number, length: number): Promise<Buffer> {
    const size = this.#sizes.get(sha256);
    if (size === undefined) throw new ChatError("not_found", "The file is not on this node. Fetch it first.");
    if (this.#evictable.has(sha256)) this.#setEvictable(sha256, true);
    const handle = await this.#folder.open(sha256, "r");
    try {
      return await readAt(handle, offset, Math.max(0, Math.min(length, size - offset)));
    } finally {
      await handle.close();
    }
  }

  /** Renames a finished file to its hash, durably. The caller must have pinned the hash and synced the contents. */
  async commit(name: string, sha256: string, size: number): Promise<void> {
    try {
      await this.#folder.rename(name, sha256);
    } catch (error) {
      // The rename may have happened, and only the sync have failed.
      if (!this.has(sha256) && this.#pins.get(sha256) === 1) this.#folder.remove(sha256, 0);
      throw error;
    }
    this.#setSize(name, null);
    this.#setSize(sha256, size);
  }

  remove(name: string): void {
    if (!this.has(name)) return;
    this.#folder.remove(name, this.#costOf(name));
    this.#setEvictable(name, false);
    this.#setSize(name, null);
  }

  #requireRoom(bytes: number): void {
    if (this.makeRoom(bytes)) return;
    throw new ChatError(
      "storage",
      "The daemon's disk is too full for this file, so it was not stored. Free some space, or delete old messages with files. The daemon does not need a restart.",
    );
  }

  /** Returns whether `isEnough` holds in the end. */
  #evictUntil(isEnough: () => boolean): boolean {
    if (isEnough()) return true;
    for (const name of this.#evictable.keys()) {
      // A node that refills from its peers may have learnt since then that it sent this file itself.
      if (this.#holderOf(name) === "this node") this.#setEvictable(name, false);
      else this.remove(name);
      if (isEnough()) return true;
    }
    return false;
  }

  /** Removes an unpinned file if no entry names it, and otherwise notes whether it may be evicted. */
  #review(name: string): void {
    if (!this.has(name)) return;
    const holder = this.#holderOf(name);
    if (holder === "nobody") this.remove(name);
    else this.#setEvictable(name, holder === "other nodes");
  }

  #holderOf(name: string): "this node" | "other nodes" | "nobody" {
    const sha256 = hashIn(name);
    try {
      if (this.#references.isOwned(sha256)) return "this node";
      return this.#references.isNamed(sha256) ? "other nodes" : "nobody";
    } catch {
      // A damaged store cannot say, and this may be the only copy.
      return "this node";
    }
  }

  #costOf(name: string): number {
    const size = this.#sizes.get(name);
    return size === undefined ? 0 : fileCost(size);
  }

  /** An evictable file becomes the most recently used. */
  #setEvictable(name: string, evictable: boolean): void {
    this.#evictableBytes -= this.#evictable.get(name) ?? 0;
    this.#evictable.delete(name);
    if (!evictable) return;
    this.#evictable.set(name, this.#costOf(name));
    this.#evictableBytes += this.#costOf(name);
  }

  #setSize(name: string, size: number | null): void {
    this.#bytes -= this.#costOf(name);
    if (size === null) this.#sizes.delete(name);
    else this.#sizes.set(name, size);
    this.#bytes += this.#costOf(name);
  }
}

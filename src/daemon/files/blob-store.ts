import { mkdirSync, readdirSync, statSync } from "node:fs";
import { type FileHandle, open, rename, rm } from "node:fs/promises";
import { join } from "node:path";
import { ChatError } from "../../errors.js";
import { formatBytes } from "../../text/units.js";

/** What the store knows about the entries that refer to a file. */
export interface FileReferences {
  /** Whether any stored entry names the file. */
  isNamed(sha256: string): boolean;
  /** Whether the file was sent from this node, which may then have the only copy. */
  isOwned(sha256: string): boolean;
}

const uploadPrefix = "upload-";

/** The name of a file while it is being fetched. */
export const partialName = (sha256: string) => `${sha256}.part`;
/** The name of a file while it is being uploaded, when its hash is not known yet. */
export const uploadName = (id: string) => `${uploadPrefix}${id}`;
/** Returns the hash in the name of a complete or partly fetched file. */
const hashIn = (name: string) => name.slice(0, 64);

/** Keeps the contents of attached files in a folder, each under its SHA-256, within a limit on their total size. */
export class BlobStore {
  /** The size of each file by name, least recently used first. An unfinished file counts at its reserved size. */
  readonly #sizes = new Map<string, number>();
  /** How many users each pinned hash has. A pinned file is kept even if no entry names it. */
  readonly #pins = new Map<string, number>();
  /** Renames and removals run in order, so that a file is never put in place while its old copy is being removed. */
  #changes: Promise<unknown> = Promise.resolve();
  #bytes = 0;

  constructor(
    private readonly folder: string,
    readonly maxBytes: number,
    private readonly references: FileReferences,
  ) {
    mkdirSync(folder, { recursive: true, mode: 0o700 });
    const found = readdirSync(folder).map((name) => ({ name, stat: statSync(join(folder, name)) }));
    for (const { name, stat } of found.sort((a, b) => a.stat.mtimeMs - b.stat.mtimeMs)) {
      this.#setSize(name, stat.size);
      if (!references.isNamed(hashIn(name))) this.remove(name);
    }
  }

  get bytes(): number {
    return this.#bytes;
  }

  has(name: string): boolean {
    return this.#sizes.has(name);
  }

  /** Keeps the file until the returned function is called. */
  pin(sha256: string): () => void {
    this.#pins.set(sha256, (this.#pins.get(sha256) ?? 0) + 1);
    return () => {
      const remaining = (this.#pins.get(sha256) ?? 1) - 1;
      if (remaining > 0) this.#pins.set(sha256, remaining);
      else this.#pins.delete(sha256);
      this.release(sha256);
    };
  }

  /** Removes the file, unless it is pinned or an entry still names it. */
  release(sha256: string): void {
    if (this.#pins.has(sha256) || this.references.isNamed(sha256)) return;
    this.remove(sha256);
    this.remove(partialName(sha256));
  }

  /** Reserves space for a file that is being written. To make room, it evicts copies of other nodes' files. */
  reserve(name: string, size: number): void {
    const excessBytes = () => this.#bytes - (this.#sizes.get(name) ?? 0) + size - this.maxBytes;
    const evictable =
      excessBytes() > 0
        ? [...this.#sizes].filter(([other]) => other !== name && this.#isEvictable(other))
        : [];
    if (evictable.reduce((sum, [, bytes]) => sum + bytes, 0) < excessBytes()) {
      throw new ChatError(
        "limit",
        `This node keeps at most ${formatBytes(this.maxBytes)} of files, and has no room for ${formatBytes(size)} more. Delete old messages with files, or raise retain-files.`,
      );
    }
    for (const [other] of evictable) if (excessBytes() > 0) this.remove(other);
    this.#setSize(name, size);
  }

  async open(name: string, flags: string): Promise<FileHandle> {
    await this.#changes;
    return open(join(this.folder, name), flags, 0o600);
  }

  async read(sha256: string, offset: number, length: number): Promise<Buffer> {
    const size = this.#sizes.get(sha256);
    if (size === undefined) throw new ChatError("not_found", "The file is not on this node. Fetch it first.");
    // Setting the size again marks the file as the most recently used.
    this.#setSize(sha256, size);
    const buffer = Buffer.allocUnsafe(Math.max(0, Math.min(length, size - offset)));
    const handle = await this.open(sha256, "r");
    try {
      return buffer.subarray(0, (await handle.read(buffer, 0, buffer.length, offset)).bytesRead);
    } finally {
      await handle.close();
    }
  }

  /** Renames a finished file to its hash, durably. The caller must have synced the contents. */
  async commit(name: string, sha256: string, size: number): Promise<void> {
    await this.#enqueueChange(async () => {
      await rename(join(this.folder, name), join(this.folder, sha256));
      const folder = await open(this.folder, "r");
      await folder.sync().finally(() => folder.close());
    });
    this.#setSize(name, null);
    this.#setSize(sha256, size);
  }

  remove(name: string): void {
    if (!this.#sizes.has(name)) return;
    this.#setSize(name, null);
    // A file that cannot be removed now is found again when the daemon next starts.
    this.#enqueueChange(() => rm(join(this.folder, name), { force: true })).catch(() => {});
  }

  #enqueueChange(run: () => Promise<void>): Promise<void> {
    const done = this.#changes.then(run);
    this.#changes = done.catch(() => {});
    return done;
  }

  #isEvictable(name: string): boolean {
    const sha256 = hashIn(name);
    return !name.startsWith(uploadPrefix) && !this.#pins.has(sha256) && !this.references.isOwned(sha256);
  }

  #setSize(name: string, size: number | null): void {
    this.#bytes += (size ?? 0) - (this.#sizes.get(name) ?? 0);
    this.#sizes.delete(name);
    if (size !== null) this.#sizes.set(name, size);
  }
}

import { mkdirSync, readdirSync, statSync } from "node:fs";
import { type FileHandle, open, rename, rm } from "node:fs/promises";
import { dirname, join } from "node:path";
import { syncFolder } from "../system/sync-folder.js";

/** The folder that holds the blobs. It puts the changes to the folder in an order that is safe against a power cut. */
export class BlobFolder {
  /** Renames and removals run in order, so that a file is never put in place while its old copy is being removed. */
  #changes: Promise<unknown> = Promise.resolve();
  /** The names that the next batch of removals takes, with the space that each frees. */
  readonly #nextRemovals = new Map<string, number>();
  #freeingBytes = 0;

  constructor(
    private readonly path: string,
    private readonly syncStore: () => Promise<void>,
  ) {
    mkdirSync(path, { recursive: true, mode: 0o700 });
    // The folder may be new, and a killed daemon may have left a rename in the page cache.
    syncFolder(path);
    syncFolder(dirname(path));
  }

  /** The space that the folder itself takes. On ext4 it does not shrink when files are removed. */
  get ownBytes(): number {
    return statSync(this.path).blocks * 512;
  }

  /** The space that the removals in progress are about to free. */
  get freeingBytes(): number {
    return this.#freeingBytes;
  }

  /** Lists the files, oldest first. */
  list(): { name: string; size: number }[] {
    return readdirSync(this.path)
      .map((name) => {
        const { size, mtimeMs } = statSync(join(this.path, name));
        return { name, size, mtimeMs };
      })
      .sort((a, b) => a.mtimeMs - b.mtimeMs);
  }

  /** Resolves once the renames and removals that have been asked for are done. */
  async settled(): Promise<void> {
    await this.#changes;
  }

  open(name: string, flags: string): Promise<FileHandle> {
    return open(join(this.path, name), flags, 0o600);
  }

  /** Resolves once the new name would survive a power cut. */
  async rename(from: string, to: string): Promise<void> {
    await this.#enqueue(() => rename(join(this.path, from), join(this.path, to)));
    const folder = await open(this.path, "r");
    await folder.sync().finally(() => folder.close());
  }

  remove(name: string, bytes: number): void {
    if (this.#nextRemovals.size === 0) void this.#enqueue(() => this.#removeBatch());
    this.#nextRemovals.set(name, (this.#nextRemovals.get(name) ?? 0) + bytes);
    this.#freeingBytes += bytes;
  }

  async #removeBatch(): Promise<void> {
    const batch = [...this.#nextRemovals];
    this.#nextRemovals.clear();
    // Otherwise a power cut could undo a delete, and bring back a message whose file is gone.
    await this.syncStore();
    for (const [name, bytes] of batch) {
      // A file that cannot be removed now is found again when the daemon next starts.
      await rm(join(this.path, name), { force: true }).catch(() => {});
      this.#freeingBytes -= bytes;
    }
  }

  #enqueue(run: () => Promise<void>): Promise<void> {
    const done = this.#changes.then(run);
    this.#changes = done.catch(() => {});
    return done;
  }
}

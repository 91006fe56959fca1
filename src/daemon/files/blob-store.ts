import { mkdirSync, readdirSync, statSync } from "node:fs";
import { type FileHandle, open, rename, rm } from "node:fs/promises";
import { join } from "node:path";
import { ChatError } from "../../errors.js";
import { formatBytes } from "../../text/units.js";

/** What the store knows about the entries that refer to a file. */
export interface FileReferences {
  isNamed(sha256: string): boolean;
  isOwned(sha256: string): boolean;
}

export const partOf = (sha256: string) => `${sha256}.part`;

/** The folder of files, each named by its SHA-256, and the space that they may take. */
export class BlobStore {
  /** Whole files and unfinished ones, least recently used first. */
  readonly #sizes = new Map<string, number>();
  /** Hashes and uploads that are in use, whatever the store says. */
  readonly #pins = new Map<string, number>();
  /** So that a file is never put in place while its old copy is still being removed. */
  #changes: Promise<unknown> = Promise.resolve();
  bytes = 0;

  constructor(
    private readonly folder: string,
    readonly mostBytes: number,
    private readonly attachments: FileReferences,
  ) {
    mkdirSync(folder, { recursive: true, mode: 0o700 });
    const found = readdirSync(folder).map((name) => ({ name, stat: statSync(join(folder, name)) }));
    for (const { name, stat } of found.sort((a, b) => a.stat.mtimeMs - b.stat.mtimeMs)) {
      this.#set(name, stat.size);
      if (!attachments.isNamed(name.slice(0, 64))) this.remove(name);
    }
  }

  has(name: string): boolean {
    return this.#sizes.has(name);
  }

  /** Keeps the file until the returned function is called. */
  pin(sha256: string): () => void {
    this.#pins.set(sha256, (this.#pins.get(sha256) ?? 0) + 1);
    return () => {
      const left = (this.#pins.get(sha256) ?? 1) - 1;
      if (left > 0) this.#pins.set(sha256, left);
      else this.#pins.delete(sha256);
      this.release(sha256);
    };
  }

  /** Removes the file if nothing names it any more. */
  release(sha256: string): void {
    if (this.#pins.has(sha256) || this.attachments.isNamed(sha256)) return;
    this.remove(sha256);
    this.remove(partOf(sha256));
  }

  /** Books space for a file that is being written. Copies of other nodes' files make way. */
  reserve(name: string, size: number): void {
    const needed = () => this.bytes - (this.#sizes.get(name) ?? 0) + size - this.mostBytes;
    const spare =
      needed() > 0 ? [...this.#sizes].filter(([other]) => other !== name && this.#isSpare(other)) : [];
    if (spare.reduce((sum, [, bytes]) => sum + bytes, 0) < needed()) {
      throw new ChatError(
        "limit",
        `This node's ${formatBytes(this.mostBytes)} for files has no room for ${formatBytes(size)} more. Delete old messages with files, or raise retain-files.`,
      );
    }
    for (const [other] of spare) if (needed() > 0) this.remove(other);
    this.#set(name, size);
  }

  async open(name: string, flags: string): Promise<FileHandle> {
    await this.#changes;
    return open(join(this.folder, name), flags, 0o600);
  }

  async read(sha256: string, offset: number, length: number): Promise<Buffer> {
    const size = this.#sizes.get(sha256);
    if (size === undefined) throw new ChatError("not_found", "The file is not on this node. Fetch it first.");
    this.#set(sha256, size);
    const buffer = Buffer.allocUnsafe(Math.max(0, Math.min(length, size - offset)));
    const handle = await this.open(sha256, "r");
    try {
      return buffer.subarray(0, (await handle.read(buffer, 0, buffer.length, offset)).bytesRead);
    } finally {
      await handle.close();
    }
  }

  /** Gives a finished, synced file its lasting name. */
  async place(name: string, sha256: string, size: number): Promise<void> {
    await this.#change(async () => {
      await rename(join(this.folder, name), join(this.folder, sha256));
      const folder = await open(this.folder, "r");
      await folder.sync().finally(() => folder.close());
    });
    this.#set(name, null);
    this.#set(sha256, size);
  }

  remove(name: string): void {
    if (!this.#sizes.has(name)) return;
    this.#set(name, null);
    // What cannot be removed now is found again at the next start.
    this.#change(() => rm(join(this.folder, name), { force: true })).catch(() => {});
  }

  #change(run: () => Promise<void>): Promise<void> {
    const done = this.#changes.then(run);
    this.#changes = done.catch(() => {});
    return done;
  }

  #isSpare(name: string): boolean {
    const sha256 = name.slice(0, 64);
    return !name.startsWith("upload-") && !this.#pins.has(sha256) && !this.attachments.isOwned(sha256);
  }

  #set(name: string, size: number | null): void {
    this.bytes += (size ?? 0) - (this.#sizes.get(name) ?? 0);
    this.#sizes.delete(name);
    if (size !== null) this.#sizes.set(name, size);
  }
}

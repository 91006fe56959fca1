import assert from "node:assert";
import { createHash } from "node:crypto";
import type { FileHandle } from "node:fs/promises";
import { ChatError, storageError } from "../../errors.js";
import { limits } from "../../limits.js";
import { formatBytes } from "../../text/units.js";
import { newId } from "../system/new-id.js";
import { type BlobStore, uploadName } from "./blob-store.js";

export interface FileUsage {
  /** The total size of the stored files that a user has sent from this node. */
  bytesOf(user: string): number;
}

export interface FinishedUpload {
  size: number;
  sha256: string;
  /** Call this once a message names the file, or once it is clear that none will. */
  unpin(): void;
}

/** One file that a client is uploading. */
export class Upload {
  readonly id = newId();
  #size = 0;
  #reservedBytes = 0;
  readonly #name = uploadName(this.id);
  readonly #hash = createHash("sha256");
  #handle: Promise<FileHandle> | undefined;
  #busy = false;
  #ended = false;

  constructor(
    readonly user: string,
    private readonly blobs: BlobStore,
    private readonly uploads: Uploads,
  ) {}

  get size(): number {
    return this.#size;
  }

  get reservedBytes(): number {
    return this.#reservedBytes;
  }

  reserve(size: number): void {
    if (size < this.#reservedBytes) return;
    this.uploads.checkQuota(this, size);
    this.blobs.reserve(this.#name, size);
    this.#reservedBytes = size;
  }

  /** A failed write ends the upload, so that a later write cannot leave a hole in the file. */
  write(data: Buffer): Promise<void> {
    return this.#runOrAbort(async (handle) => {
      this.reserve(this.#size + data.length);
      this.#hash.update(data);
      await handle.writeFile(data);
      this.#size += data.length;
    });
  }

  finish(): Promise<FinishedUpload> {
    return this.#runOrAbort(async (handle) => {
      await handle.datasync();
      const sha256 = this.#hash.digest("hex");
      const unpin = this.blobs.pin(sha256);
      try {
        await this.blobs.commit(this.#name, sha256, this.#size);
      } catch (error) {
        unpin();
        throw error;
      }
      this.abort();
      return { size: this.#size, sha256, unpin };
    });
  }

  abort(): void {
    if (this.#ended) return;
    this.#ended = true;
    this.uploads.forget(this);
    void (this.#handle ?? Promise.resolve(null))
      .then((handle) => handle?.close())
      .catch(() => {})
      .then(() => this.blobs.remove(this.#name));
  }

  async #runOrAbort<T>(use: (handle: FileHandle) => Promise<T>): Promise<T> {
    assert(!this.#busy, "An upload's writes, and its finish, must run one at a time.");
    this.#busy = true;
    try {
      if (this.#ended) throw new ChatError("not_found", "That upload has ended.");
      this.#handle ??= this.blobs.open(this.#name, "wx");
      return await use(await this.#handle);
    } catch (error) {
      this.abort();
      throw storageError(error);
    } finally {
      this.#busy = false;
    }
  }
}

/** Tracks the uploads in progress, and keeps each user within their share of the space for files. */
export class Uploads {
  readonly #open = new Set<Upload>();

  constructor(
    private readonly blobs: BlobStore,
    private readonly usage: FileUsage,
  ) {}

  open(user: string, size: number): Upload {
    if (this.#uploadsOf(user).length >= limits.uploadsPerUser) {
      throw new ChatError(
        "limit",
        `You already have ${limits.uploadsPerUser} uploads in progress. Wait for one to finish.`,
      );
    }
    const upload = new Upload(user, this.blobs, this);
    upload.reserve(size);
    this.#open.add(upload);
    return upload;
  }

  forget(upload: Upload): void {
    this.#open.delete(upload);
  }

  checkQuota(upload: Upload, size: number): void {
    if (size > limits.fileBytes) {
      throw new ChatError("too_large", `A file can be at most ${formatBytes(limits.fileBytes)}.`);
    }
    const otherUploadBytes = this.#uploadsOf(upload.user).reduce(
      (sum, other) => sum + (other === upload ? 0 : other.reservedBytes),
      0,
    );
    const share = (this.blobs.maxBytes * limits.userSharePercent) / 100;
    if (this.usage.bytesOf(upload.user) + otherUploadBytes + size <= share) return;
    throw new ChatError(
      "limit",
      `This would take your files past your share of ${formatBytes(share)} on this node. Delete old messages with files, or ask for a higher retain-files.`,
    );
  }

  #uploadsOf(user: string): Upload[] {
    return [...this.#open].filter((upload) => upload.user === user);
  }
}

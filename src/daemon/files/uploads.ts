import { createHash } from "node:crypto";
import type { FileHandle } from "node:fs/promises";
import { ChatError, storageError } from "../../errors.js";
import { limits } from "../../limits.js";
import { formatBytes } from "../../text/units.js";
import { newId } from "../system/new-id.js";
import type { BlobStore } from "./blob-store.js";

export interface FileUsage {
  bytesOf(user: string): number;
}

export interface Finished {
  size: number;
  sha256: string;
  /** To be called once a message names the file, or never will. */
  unpin(): void;
}

/** One file on its way from a client. Its calls come one at a time. */
export class Upload {
  readonly id = newId();
  size = 0;
  reserved = 0;
  readonly #name = `upload-${this.id}`;
  readonly #hash = createHash("sha256");
  #handle: Promise<FileHandle> | undefined;
  #ended = false;

  constructor(
    readonly user: string,
    private readonly blobs: BlobStore,
    private readonly uploads: Uploads,
  ) {}

  reserve(size: number): void {
    if (size < this.reserved) return;
    this.uploads.checkRoom(this, size);
    this.blobs.reserve(this.#name, size);
    this.reserved = size;
  }

  /** A failed write ends the upload, so that no later one can leave a hole in the file. */
  write(data: Buffer): Promise<void> {
    return this.#orAbort(async (handle) => {
      this.reserve(this.size + data.length);
      this.#hash.update(data);
      await handle.writeFile(data);
      this.size += data.length;
    });
  }

  finish(): Promise<Finished> {
    return this.#orAbort(async (handle) => {
      await handle.datasync();
      const sha256 = this.#hash.digest("hex");
      const unpin = this.blobs.pin(sha256);
      try {
        await this.blobs.place(this.#name, sha256, this.size);
      } catch (error) {
        unpin();
        throw error;
      }
      this.abort();
      return { size: this.size, sha256, unpin };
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

  async #orAbort<T>(use: (handle: FileHandle) => Promise<T>): Promise<T> {
    try {
      if (this.#ended) throw new ChatError("not_found", "That upload has ended.");
      this.#handle ??= this.blobs.open(this.#name, "wx");
      return await use(await this.#handle);
    } catch (error) {
      this.abort();
      throw storageError(error);
    }
  }
}

/** The uploads under way, and each user's share of the space for files. */
export class Uploads {
  readonly #open = new Set<Upload>();

  constructor(
    private readonly blobs: BlobStore,
    private readonly attachments: FileUsage,
  ) {}

  open(user: string, size: number): Upload {
    if (this.#of(user).length >= limits.uploadsPerUser) {
      throw new ChatError("limit", `You have ${limits.uploadsPerUser} uploads under way. Let one finish.`);
    }
    const upload = new Upload(user, this.blobs, this);
    upload.reserve(size);
    this.#open.add(upload);
    return upload;
  }

  forget(upload: Upload): void {
    this.#open.delete(upload);
  }

  checkRoom(upload: Upload, size: number): void {
    if (size > limits.fileBytes) {
      throw new ChatError("too_large", `A file may have at most ${formatBytes(limits.fileBytes)}.`);
    }
    const others = this.#of(upload.user).reduce(
      (sum, other) => sum + (other === upload ? 0 : other.reserved),
      0,
    );
    const share = (this.blobs.mostBytes * limits.userSharePercent) / 100;
    if (this.attachments.bytesOf(upload.user) + others + size <= share) return;
    throw new ChatError(
      "limit",
      `This would take your files past your share of ${formatBytes(share)} on this node. Delete old messages with files, or ask for a higher retain-files.`,
    );
  }

  #of(user: string): Upload[] {
    return [...this.#open].filter((upload) => upload.user === user);
  }
}

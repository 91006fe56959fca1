import { createHash } from "node:crypto";
import { ChatError, storageError } from "../../errors.js";
import { limits } from "../../limits.js";
import { lengthOf } from "../../protocol/api/raw-bytes.js";
import { formatBytes } from "../../text/units.js";
import { newId } from "../system/new-id.js";
import { type BlobStore, uploadName } from "./blob-store.js";
import type { BlobWriter } from "./blob-writer.js";
import type { Shares } from "./shares.js";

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
  #reservedSize = -1;
  readonly #name = uploadName(this.id);
  readonly #hash = createHash("sha256");
  #writer: Promise<BlobWriter> | undefined;
  /** The writes and the finish run one at a time, in order. */
  #lastStep: Promise<unknown> = Promise.resolve();
  #ended = false;

  constructor(
    readonly user: string,
    private readonly blobs: BlobStore,
    private readonly shares: Shares,
    private readonly onEnded: () => void,
  ) {}

  reserve(size: number): void {
    if (size <= this.#reservedSize) return;
    if (size > limits.fileBytes) {
      throw new ChatError("too_large", `A file can be at most ${formatBytes(limits.fileBytes)}.`);
    }
    this.shares.check(this.user, size, this);
    this.blobs.reserve(this.#name, size);
    this.shares.charge(this.user, size, this);
    this.#reservedSize = size;
  }

  /** Resolves with the size so far. A failed write ends the upload, so that a later one cannot leave a hole in the file. */
  write(pieces: readonly Buffer[]): Promise<number> {
    const size = this.#size + lengthOf(pieces);
    this.reserve(size);
    this.#size = size;
    // This runs while the disk takes the write before it.
    for (const piece of pieces) this.#hash.update(piece);
    return this.#runOrAbort(async (writer) => {
      await writer.append(pieces);
      return size;
    });
  }

  finish(): Promise<FinishedUpload> {
    return this.#runOrAbort(async (writer) => {
      await writer.sync();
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
    this.shares.refund(this.user, this);
    this.onEnded();
    void (this.#writer ?? Promise.resolve(null))
      .then((writer) => writer?.close())
      .catch(() => {})
      .then(() => this.blobs.remove(this.#name));
  }

  #runOrAbort<T>(use: (writer: BlobWriter) => Promise<T>): Promise<T> {
    const step = this.#lastStep.then(() => this.#run(use));
    this.#lastStep = step.catch(() => {});
    return step;
  }

  async #run<T>(use: (writer: BlobWriter) => Promise<T>): Promise<T> {
    try {
      if (!this.#ended) this.#writer ??= this.blobs.openToWrite(this.#name, "wx");
      const writer = await this.#writer;
      // The connection may have closed while the file was being opened.
      if (this.#ended || !writer) throw new ChatError("not_found", "That upload has ended.");
      return await use(writer);
    } catch (error) {
      this.abort();
      throw storageError(error);
    }
  }
}

/** Opens uploads, and limits how many each user has in progress. */
export class Uploads {
  readonly #countByUser = new Map<string, number>();

  constructor(
    private readonly blobs: BlobStore,
    private readonly shares: Shares,
  ) {}

  open(user: string, size: number): Upload {
    if ((this.#countByUser.get(user) ?? 0) >= limits.uploadsPerUser) {
      throw new ChatError(
        "limit",
        `You already have ${limits.uploadsPerUser} uploads in progress. Wait for one to finish.`,
      );
    }
    const upload = new Upload(user, this.blobs, this.shares, () => this.#count(user, -1));
    upload.reserve(size);
    this.#count(user, 1);
    return upload;
  }

  #count(user: string, change: number): void {
    const count = (this.#countByUser.get(user) ?? 0) + change;
    if (count > 0) this.#countByUser.set(user, count);
    else this.#countByUser.delete(user);
  }
}

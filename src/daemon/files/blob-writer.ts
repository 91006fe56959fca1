import type { FileHandle } from "node:fs/promises";
import { lengthOf } from "../../protocol/api/raw-bytes.js";
import { readAt } from "./read-at.js";

const syncEveryBytes = 16 * 1024 * 1024;

/** Appends to a file, and syncs it as it grows, so that the disk works while more bytes arrive. */
export class BlobWriter {
  #unsyncedBytes = 0;
  #syncing: Promise<void> | undefined;
  /** A later fsync would succeed although these bytes were lost, so the failure has to be kept. */
  #syncFailure: { error: unknown } | undefined;

  /** `makeRoom` rejects if the partition cannot take that many bytes. */
  constructor(
    private readonly handle: FileHandle,
    private readonly makeRoom: (bytes: number) => Promise<void>,
  ) {}

  /** Yields what an earlier attempt left in the file. */
  existing(): AsyncIterable<Buffer> {
    return this.handle.createReadStream({ start: 0, autoClose: false, highWaterMark: 1 << 20 });
  }

  read(offset: number, length: number): Promise<Buffer> {
    return readAt(this.handle, offset, length);
  }

  async append(pieces: readonly Buffer[]): Promise<void> {
    const bytes = lengthOf(pieces);
    await this.makeRoom(bytes);
    const { bytesWritten } = await this.handle.writev(pieces);
    // After a short write, the next one gives the reason.
    if (bytesWritten < bytes) await this.handle.writeFile(Buffer.concat(pieces).subarray(bytesWritten));
    this.#unsyncedBytes += bytes;
    if (this.#unsyncedBytes >= syncEveryBytes) this.#syncing ??= this.#syncSoFar();
  }

  async sync(): Promise<void> {
    await this.#syncing;
    if (this.#syncFailure) throw this.#syncFailure.error;
    await this.handle.datasync();
  }

  close(): Promise<void> {
    return this.handle.close();
  }

  async #syncSoFar(): Promise<void> {
    this.#unsyncedBytes = 0;
    await this.handle.datasync().catch((error: unknown) => {
      this.#syncFailure = { error };
    });
    this.#syncing = undefined;
  }
}

import type { FileHandle } from "node:fs/promises";
import { ChatError } from "../../errors.js";
import type { BlobStore } from "../files/blob-store.js";
import { readAt } from "../files/read-at.js";
import type { Store } from "../store/store.js";
import { isRootOrSelf } from "../system/host.js";
import { blobPart, chunkBytes, databasePart, encode, encodedBytes, type Part } from "./format.js";

export interface BackupServices {
  node: string;
  store: Pick<Store, "snapshot">;
  blobs: Pick<BlobStore, "complete" | "pin" | "read">;
}

/** A backup holds everybody's direct messages, so it is only for those who can read the state folder anyway. */
export function checkOwnsState(uid: number): void {
  if (isRootOrSelf(uid)) return;
  throw new ChatError(
    "forbidden",
    "Only root and the daemon's own user may take a backup, because it holds direct messages.",
  );
}

/** A copy of the state at one moment, which a client reads from start to end. Its files are kept until it is closed. */
export class Backup {
  readonly #closing = new AbortController();
  readonly #unpins: (() => void)[] = [];
  #database: FileHandle | undefined;
  #pieces: AsyncGenerator<Buffer> | undefined;

  constructor(private readonly services: BackupServices) {}

  /** Makes the copy, and returns its size. */
  async open(): Promise<number> {
    const { node, store, blobs } = this.services;
    const { signal } = this.#closing;
    const files: Part[] = [];
    let time = "";
    const database = await store.snapshot(signal, () => {
      signal.throwIfAborted();
      time = new Date().toISOString();
      for (const [sha256, size] of blobs.complete) {
        this.#unpins.push(blobs.pin(sha256));
        files.push({
          name: blobPart(sha256),
          size,
          read: (offset, length) => blobs.read(sha256, offset, length),
        });
      }
    });
    this.#database = database;
    if (signal.aborted) this.close();
    signal.throwIfAborted();
    const read = (offset: number, length: number) => readAt(database, offset, length);
    const parts = [{ name: databasePart, size: (await database.stat()).size, read }, ...files];
    this.#pieces = encode({ node, time }, parts);
    return encodedBytes({ node, time }, parts);
  }

  /** Returns the next bytes. Calls must not overlap. */
  async read(): Promise<{ data: Buffer; end: boolean }> {
    const pieces: Buffer[] = [];
    for (let bytes = 0; bytes < chunkBytes; ) {
      const next = await this.#pieces?.next();
      if (!next || next.done) return { data: Buffer.concat(pieces), end: true };
      pieces.push(next.value);
      bytes += next.value.length;
    }
    return { data: Buffer.concat(pieces), end: false };
  }

  close(): void {
    this.#closing.abort();
    for (const unpin of this.#unpins.splice(0)) unpin();
    // The file was only read, so a failure to close it loses nothing.
    this.#database?.close().catch(() => {});
  }
}

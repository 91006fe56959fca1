import { closeSync, existsSync, fstatSync, openSync, readSync } from "node:fs";

// The layouts here are from SQLite's description of its file format.
export const pageBytes = 4096;
const walHeaderBytes = 32;
const frameHeaderBytes = 24;

function read(fd: number, offset: number, length: number): Buffer {
  const bytes = Buffer.alloc(length);
  readSync(fd, bytes, 0, length, offset);
  return bytes;
}

/** Reads a database's pages without SQLite, each in its last committed state. No connection to it may be open. */
export class RawPages {
  readonly count: number;
  readonly #fd: number;
  readonly #walFd: number | null;
  readonly #offsetsInWal = new Map<number, number>();

  constructor(path: string) {
    this.#fd = openSync(path, "r");
    this.#walFd = existsSync(`${path}-wal`) ? openSync(`${path}-wal`, "r") : null;
    const pagesInWal = this.#walFd === null ? 0 : this.#indexWal(this.#walFd);
    this.count = pagesInWal || Math.floor(fstatSync(this.#fd).size / pageBytes);
  }

  page(number: number): Buffer {
    const offset = this.#offsetsInWal.get(number);
    return offset === undefined || this.#walFd === null
      ? read(this.#fd, (number - 1) * pageBytes, pageBytes)
      : read(this.#walFd, offset, pageBytes);
  }

  close(): void {
    closeSync(this.#fd);
    if (this.#walFd !== null) closeSync(this.#walFd);
  }

  /** Returns the database's size in pages after the WAL's last commit, or 0 if it has none. */
  #indexWal(fd: number): number {
    const salt = read(fd, 16, 8);
    const frameBytes = frameHeaderBytes + pageBytes;
    const uncommitted = new Map<number, number>();
    let count = 0;
    for (let at = walHeaderBytes, { size } = fstatSync(fd); at + frameBytes <= size; at += frameBytes) {
      const header = read(fd, at, frameHeaderBytes);
      if (!header.subarray(8, 16).equals(salt)) break;
      uncommitted.set(header.readUInt32BE(0), at + frameHeaderBytes);
      if (header.readUInt32BE(4) === 0) continue;
      count = header.readUInt32BE(4);
      for (const [page, offset] of uncommitted) this.#offsetsInWal.set(page, offset);
      uncommitted.clear();
    }
    return count;
  }
}

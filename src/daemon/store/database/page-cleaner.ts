import { closeSync, fstatSync, openSync, readSync, writeSync } from "node:fs";
import type { Db } from "./schema.js";

// These are from "B-tree Pages" in SQLite's description of its file format.
const tableLeaf = 0x0d;
const leafHeaderBytes = 8;
/** A page that is not in a b-tree starts with a page number, which looks like a leaf's type from this number on. */
const ambiguousPages = tableLeaf * 2 ** 24;

/**
 * Zeroes the unused space in the middle of pages. When SQLite removes a row it may repack the neighbouring rows, and
 * even `secure_delete` then leaves their old bytes there, where they would outlive a later delete of those rows.
 * SQLite never reads that space, and has no statement that clears it.
 */
export class PageCleaner {
  readonly #pages = new Set<number>();
  /** Closing any descriptor of the database drops SQLite's locks on it, so this stays open as long as they must. */
  readonly #fd: number;

  constructor(
    private readonly db: Db,
    private readonly pageBytes: number,
  ) {
    this.#fd = openSync(db.name, "r+");
  }

  get fileBytes(): number {
    return fstatSync(this.#fd).size;
  }

  add(page: number): void {
    this.#pages.add(page);
  }

  /** Call this only directly after a complete checkpoint. Until the next commit, nothing else can write the file. */
  clean(): void {
    if (this.#pages.size === 0 || this.fileBytes / this.pageBytes >= ambiguousPages) return;
    const [page, zeros] = [Buffer.alloc(this.pageBytes), Buffer.alloc(this.pageBytes)];
    for (const number of this.#pages) {
      const offset = (number - 1) * this.pageBytes;
      if (readSync(this.#fd, page, 0, page.length, offset) < page.length || page[0] !== tableLeaf) continue;
      const start = leafHeaderBytes + 2 * page.readUInt16BE(3);
      const end = page.readUInt16BE(5);
      if (start < end && end <= page.length && page.compare(zeros, start, end, start, end) !== 0)
        writeSync(this.#fd, zeros, start, end - start, offset + start);
    }
    this.#pages.clear();
    // The cached pages still hold the old bytes, and would bring them back.
    this.db.pragma("shrink_memory");
  }

  close(): void {
    closeSync(this.#fd);
  }
}

import { randomInt } from "node:crypto";

const smallestSize = 1024;

/**
 * A hash table from once-keys to the rows that may hold them. A B-tree on disk would write a page for each key,
 * since hashes fall anywhere in it. This holds only fingerprints, so the caller has to check each row.
 */
export class KeyIndex {
  /** It is secret, so that nobody can choose keys which all want the same slot. */
  readonly #seed = randomInt(2 ** 32) | 0;
  #fingerprints = new Int32Array(smallestSize);
  /** Rows count from 1, so 0 marks a free slot. */
  #rows = new Float64Array(smallestSize);
  #count = 0;

  /** Returns every row that holds the key, and very rarely another. */
  candidates(key: string): number[] {
    const fingerprint = this.#fingerprintOf(key);
    const mask = this.#rows.length - 1;
    const rows: number[] = [];
    for (let slot = fingerprint & mask; this.#rows[slot] !== 0; slot = (slot + 1) & mask)
      if (this.#fingerprints[slot] === fingerprint) rows.push(this.#rows[slot] as number);
    return rows;
  }

  add(key: string, row: number): void {
    if (++this.#count > 0.7 * this.#rows.length) this.#resize(2 * this.#rows.length);
    this.#place(this.#fingerprintOf(key), row);
  }

  remove(key: string, row: number): void {
    const fingerprint = this.#fingerprintOf(key);
    const mask = this.#rows.length - 1;
    let slot = fingerprint & mask;
    for (; this.#rows[slot] !== row || this.#fingerprints[slot] !== fingerprint; slot = (slot + 1) & mask)
      if (this.#rows[slot] === 0) return;
    this.#rows[slot] = 0;
    // A search stops at a free slot, so the rest of the run has to be placed again.
    for (slot = (slot + 1) & mask; this.#rows[slot] !== 0; slot = (slot + 1) & mask) {
      const moved = this.#rows[slot] as number;
      this.#rows[slot] = 0;
      this.#place(this.#fingerprints[slot] as number, moved);
    }
    if (--this.#count < this.#rows.length / 8 && this.#rows.length > smallestSize)
      this.#resize(this.#rows.length / 2);
  }

  #place(fingerprint: number, row: number): void {
    const mask = this.#rows.length - 1;
    let slot = fingerprint & mask;
    while (this.#rows[slot] !== 0) slot = (slot + 1) & mask;
    this.#fingerprints[slot] = fingerprint;
    this.#rows[slot] = row;
  }

  #resize(size: number): void {
    const [fingerprints, rows] = [this.#fingerprints, this.#rows];
    this.#fingerprints = new Int32Array(size);
    this.#rows = new Float64Array(size);
    for (let slot = 0; slot < rows.length; slot++)
      if (rows[slot] !== 0) this.#place(fingerprints[slot] as number, rows[slot] as number);
  }

  #fingerprintOf(key: string): number {
    let mixed = this.#seed;
    for (let at = 0; at < key.length; at++) {
      mixed = Math.imul(mixed ^ key.charCodeAt(at), 0x9e3779b1);
      mixed ^= mixed >>> 15;
    }
    return mixed;
  }
}

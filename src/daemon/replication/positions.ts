import type { Log } from "./catalog.js";

/** A sequence number for each log, 0 until set. A hub holds links times logs of them, so each is 8 bytes. */
export class Positions {
  #values = new Float64Array(0);

  get({ index }: Log): number {
    return this.#values[index] ?? 0;
  }

  set({ index }: Log, seq: number): void {
    if (index >= this.#values.length) {
      if (seq === 0) return;
      const grown = new Float64Array(Math.ceil(1.25 * index) + 8);
      grown.set(this.#values);
      this.#values = grown;
    }
    this.#values[index] = seq;
  }
}

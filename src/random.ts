/** All of a run's randomness comes from here, so the same seed gives the same run. The generator is SplitMix32. */
export class Random {
  #state: number;

  constructor(seed: number) {
    this.#state = seed;
    this.#state = this.fraction() * 2 ** 32;
  }

  /** Returns a number that is at least 0 and less than 1. */
  fraction(): number {
    this.#state = (this.#state + 0x9e3779b9) | 0;
    let bits = Math.imul(this.#state ^ (this.#state >>> 16), 0x21f0aaad);
    bits = Math.imul(bits ^ (bits >>> 15), 0x735a2d97);
    return ((bits ^ (bits >>> 15)) >>> 0) / 2 ** 32;
  }

  chance(probability: number): boolean {
    return this.fraction() < probability;
  }

  /** Returns an integer from `min` to `max`, inclusive. */
  int(min: number, max: number): number {
    return min + Math.floor(this.fraction() * (max - min + 1));
  }

  /** Makes every order of magnitude equally likely, so that a run has both close races and long delays. */
  logUniform(min: number, max: number): number {
    return min * (max / min) ** this.fraction();
  }

  pick<T>(choices: readonly T[]): T {
    return choices[this.int(0, choices.length - 1)] as T;
  }
}

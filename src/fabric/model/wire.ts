// The sizes of packets, how long they take, and how a switch tells flows apart.

export const pauseFrameBytes = 43;
export const plainSizes = { headerBytes: 48, ackBytes: 60 };
export const firstSourcePort = 10_000;

/** Time is in whole nanoseconds, so this rounds down, and a whole result loses one. The reference does the same. */
export function sendingNs(bytes: number, rate: number): number {
  // The result fits in 31 bits. Saying so keeps every time in the model a small integer, which V8 need not box.
  return (Math.ceil((bytes * 8e9) / rate) - 1) | 0;
}

export const addressOf = (host: number) => 0x0b000001 + 256 * host;

const rotateLeft = (value: number, bits: number) => (value << bits) | (value >>> (32 - bits));

/** The 32-bit MurmurHash3 of little-endian words. */
export function murmur3(words: readonly number[], seed: number): number {
  let hash = seed;
  for (const word of words) {
    hash ^= Math.imul(rotateLeft(Math.imul(word, 0xcc9e2d51), 15), 0x1b873593);
    hash = (Math.imul(rotateLeft(hash, 13), 5) + 0xe6546b64) | 0;
  }
  hash ^= 4 * words.length;
  hash = Math.imul(hash ^ (hash >>> 16), 0x85ebca6b);
  hash = Math.imul(hash ^ (hash >>> 13), 0xc2b2ae35);
  return (hash ^ (hash >>> 16)) >>> 0;
}

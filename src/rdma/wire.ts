// The encoding of the stream protocol: its private data and the header of each SEND. docs/library.md has the
// layout.

const MAGIC = 0x52444353;
export const VERSION = 1;
const OFFER_BYTES = 12;

export const HEADER_BYTES = 4;
/** The message uses a credit. Only such a message may carry bytes. */
export const DATA = 1;
/** No DATA follows. */
export const END = 2;
/** The other side's END has arrived, and with it all that it wrote. */
export const END_SEEN = 4;

/**
 * Slots reserved for messages without DATA, which cost no credit. Two are for messages that return credits.
 * Two are enough because each returns at least half the window, and the other side cannot spend those credits
 * before it has reposted the slot. One is for END_SEEN, and one for the fence that comes last.
 */
export const SPARE_SLOTS = 4;

export const MIN_SLOTS = 8;
export const MAX_SLOTS = 1024;
export const MIN_SLOT_BYTES = 64;
export const MAX_SLOT_BYTES = 2 ** 20;
export const MIN_RING_BYTES = 8 * 1024;
export const MAX_RING_BYTES = 16 * 2 ** 20;

/** The receive ring of one side. */
export interface Geometry {
  slots: number;
  slotBytes: number;
}

export const REFUSALS = ["version", "memlock", "busy"] as const;
export type Refusal = (typeof REFUSALS)[number];

export type Greeting =
  | { kind: "offer"; version: number; geometry: Geometry }
  | { kind: "refusal"; reason: Refusal }
  | { kind: "foreign" };

function encodeGreeting(refusal: number, { slots, slotBytes }: Geometry): Buffer {
  const data = Buffer.alloc(OFFER_BYTES);
  data.writeUInt32BE(MAGIC, 0);
  data.writeUInt8(VERSION, 4);
  data.writeUInt8(refusal, 5);
  data.writeUInt16BE(slots, 6);
  data.writeUInt32BE(slotBytes, 8);
  return data;
}

export function encodeOffer(geometry: Geometry): Buffer {
  return encodeGreeting(0, geometry);
}

export function encodeRefusal(reason: Refusal): Buffer {
  return encodeGreeting(REFUSALS.indexOf(reason) + 1, { slots: 0, slotBytes: 0 });
}

/** Private data may be absent, padded with zeros, or another program's. */
export function parseGreeting(data: Buffer): Greeting {
  if (data.length < OFFER_BYTES || data.readUInt32BE(0) !== MAGIC) return { kind: "foreign" };
  const refusal = data.readUInt8(5);
  if (refusal !== 0) return { kind: "refusal", reason: REFUSALS[refusal - 1] ?? "busy" };
  const version = data.readUInt8(4);
  const slots = data.readUInt16BE(6);
  const slotBytes = data.readUInt32BE(8);
  const valid =
    version > 0 &&
    slots >= MIN_SLOTS &&
    slots <= MAX_SLOTS &&
    slotBytes >= MIN_SLOT_BYTES &&
    slotBytes <= MAX_SLOT_BYTES;
  return valid ? { kind: "offer", version, geometry: { slots, slotBytes } } : { kind: "foreign" };
}

export function writeHeader(memory: Uint8Array, at: number, flags: number, credits: number): void {
  memory[at] = flags;
  memory[at + 1] = 0;
  memory[at + 2] = credits >> 8;
  memory[at + 3] = credits;
}

/**
 * Parses the header of a message of `length` bytes. Returns it packed in a number, which saves an allocation,
 * or -1 if it is malformed.
 */
export function parseHeader(memory: Uint8Array, at: number, length: number): number {
  if (length < HEADER_BYTES || at + length > memory.length) return -1;
  const flags = memory[at] as number;
  if (flags > (DATA | END | END_SEEN) || memory[at + 1] !== 0) return -1;
  if (!(flags & DATA) && (flags & END || length > HEADER_BYTES)) return -1;
  return (flags << 16) | ((memory[at + 2] as number) << 8) | (memory[at + 3] as number);
}

export const flagsOf = (header: number) => header >> 16;
export const creditsOf = (header: number) => header & 0xffff;

/** Divides a ring into 16 slots, or into more once each is 64 KiB. Slots of whole KiB fill RoCE's packets. */
export function geometryOf(ringSizeBytes: number): Geometry {
  const unit = ringSizeBytes < 16 * 1024 ? 512 : 1024;
  const slotBytes = Math.min(64 * 1024, Math.floor(ringSizeBytes / 16 / unit) * unit);
  return { slots: Math.floor(ringSizeBytes / slotBytes / 16) * 16, slotBytes };
}

/**
 * A connection pins two rings, in whole pages. 64 of them take at most three quarters of the limit, and each
 * leaves at least two pages for its queues.
 */
export function defaultRingBytes(memlockBytes: number, pageBytes: number): number {
  const share = memlockBytes / 64;
  const pages = Math.max(1, Math.floor(Math.min(share * 0.75, share - 2 * pageBytes) / pageBytes));
  return Math.max(MIN_RING_BYTES, Math.min(256 * 1024, (pages * pageBytes) / 2));
}

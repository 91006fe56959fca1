// A file passes through in large buffers. Making a new one for each chunk costs page faults, and makes V8 run a full
// collection after every few megabytes.
import { limits } from "./limits.js";

const pooledBytes = limits.fileChunkBytes / 2 + 16 * 1024;
const smallestPooled = 64 * 1024;
const mostSpare = 16;

const lent = new WeakSet<ArrayBufferLike>();
/** These are weak, so that an idle daemon gives the memory back. */
const spare: WeakRef<ArrayBufferLike>[] = [];

/** The buffer holds old bytes. It need not be given back. */
export function borrowBuffer(bytes: number): Buffer {
  if (bytes < smallestPooled || bytes > pooledBytes) return Buffer.allocUnsafe(bytes);
  let memory: ArrayBufferLike | undefined;
  while (!memory && spare.length > 0) memory = spare.pop()?.deref();
  memory ??= Buffer.allocUnsafeSlow(pooledBytes).buffer;
  lent.add(memory);
  return Buffer.from(memory, 0, bytes);
}

/** Nothing may use the buffer, or any other part of the one that was borrowed, afterwards. Other buffers are ignored. */
export function returnBuffer({ buffer }: Buffer): void {
  if (lent.delete(buffer) && spare.length < mostSpare) spare.push(new WeakRef(buffer));
}

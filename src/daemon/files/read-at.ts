import type { FileHandle } from "node:fs/promises";
import { borrowBuffer } from "../../buffer-pool.js";

/** Reads part of a file into a borrowed buffer. */
export async function readAt(handle: FileHandle, offset: number, length: number): Promise<Buffer> {
  const buffer = borrowBuffer(length);
  const { bytesRead } = await handle.read(buffer, 0, length, offset);
  return buffer.subarray(0, bytesRead);
}

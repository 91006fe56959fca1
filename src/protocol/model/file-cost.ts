const blockBytes = 4096;
/** A directory entry takes 80 bytes for our longest name, and a folder's blocks may be less than half full. */
const directoryEntryBytes = 256;
/** A large file also needs blocks that list where its data is. */
const bytesPerMapBlock = 1024 * 1024;

/** Returns how much a file of this size counts against `retain-files`, which is at least what it takes on disk. */
export function fileCost(size: number): number {
  const blocks = Math.max(1, Math.ceil(size / blockBytes)) + Math.floor(size / bytesPerMapBlock);
  return blocks * blockBytes + directoryEntryBytes;
}

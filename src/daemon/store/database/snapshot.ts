import { readdirSync, rmSync } from "node:fs";
import { type FileHandle, open, rm } from "node:fs/promises";
import { dirname, join } from "node:path";
import { ChatError } from "../../../errors.js";
import { formatBytes } from "../../../text/units.js";
import { newId } from "../../system/new-id.js";
import type { Database } from "./transactions.js";

const snapshotPrefix = "snapshot-";

/** One turn of the event loop copies this much, which takes about a millisecond. */
const stepBytes = 512 * 1024;
/** SQLite syncs the copy on the main thread when it is complete, so by then little of it may be left to write. */
const maxUnsyncedBytes = 16 * 1024 * 1024;

/** Removes what a daemon that was killed during a backup has left behind. */
export function removeSnapshots(folder: string): void {
  for (const name of readdirSync(folder)) if (name.startsWith(snapshotPrefix)) rmSync(join(folder, name));
}

function checkRoom({ disk }: Database, bytes: number): void {
  if (disk.hasRoomFor(bytes)) return;
  throw new ChatError(
    "storage",
    `A backup needs ${formatBytes(bytes)} more on the daemon's disk, for a temporary copy of the store. Free that much, or stop the daemon and copy its state folder.`,
  );
}

/**
 * Copies the database a step at a time, and returns the copy as an open file that has no name. `onComplete` is called
 * before any commit that the copy lacks.
 *
 * The copy is made through the connection that writes, because SQLite then applies each commit to both. A connection
 * of its own would have to hold one transaction open throughout, which would stop checkpoints, and so all writers.
 */
export async function takeSnapshot(
  database: Database,
  signal: AbortSignal,
  onComplete: () => void,
): Promise<FileHandle> {
  const { db, wal } = database;
  const path = join(dirname(db.name), `${snapshotPrefix}${newId()}.db`);
  const file = await open(path, "w+", 0o600);
  let [copiedBytes, syncedBytes, syncing] = [0, 0, false];
  let syncError: unknown;

  async function sync(): Promise<void> {
    const through = copiedBytes;
    syncing = true;
    await file.datasync().catch((error) => (syncError = error));
    [syncedBytes, syncing] = [through, false];
  }

  function progress({ remainingPages }: { remainingPages: number }): number {
    signal.throwIfAborted();
    if (syncError) throw syncError;
    const unsyncedBytes = copiedBytes - syncedBytes;
    if (!syncing && unsyncedBytes >= maxUnsyncedBytes / 2) void sync();
    if (unsyncedBytes >= maxUnsyncedBytes) return 0;
    checkRoom(database, remainingPages * wal.pageBytes);
    copiedBytes += stepBytes;
    return stepBytes / wal.pageBytes;
  }

  try {
    await db.backup(path, { progress });
    onComplete();
    return file;
  } catch (error) {
    await file.close();
    throw error;
  } finally {
    await rm(path, { force: true });
  }
}

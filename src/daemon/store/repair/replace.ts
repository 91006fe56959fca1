// Puts another database in the place of the store's, for a repair or a restore. The caller holds the folder's lock.
import {
  chownSync,
  existsSync,
  linkSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  renameSync,
  rmSync,
  statSync,
} from "node:fs";
import { join } from "node:path";
import { syncFolder } from "../../system/sync-folder.js";
import { acknowledgedFile } from "../database/acknowledged.js";
import { epochFile } from "../database/epoch.js";

export const databaseFile = "messages.db";

/** Links the database into a new folder. The files go there too, because the daemon removes those that no entry names. */
export function keepAside(stateDir: string, reason: "damaged" | "replaced"): string {
  const aside = mkdtempSync(join(stateDir, `${reason}-${new Date().toISOString().slice(0, 10)}-`));
  mkdirSync(join(aside, "files"), { mode: 0o700 });
  const files = existsSync(join(stateDir, "files")) ? readdirSync(join(stateDir, "files")) : [];
  for (const name of [databaseFile, `${databaseFile}-wal`, ...files.map((file) => join("files", file))]) {
    if (existsSync(join(stateDir, name))) linkSync(join(stateDir, name), join(aside, name));
  }
  for (const folder of [join(aside, "files"), aside]) {
    giveToOwnerOf(stateDir, folder);
    syncFolder(folder);
  }
  syncFolder(stateDir);
  return aside;
}

export function putInPlace(database: string, stateDir: string): void {
  for (const path of [database, join(stateDir, "lock")]) giveToOwnerOf(stateDir, path);
  for (const name of readdirSync(stateDir)) {
    // The old WAL would corrupt the new database. The search index is built again.
    const isNote = name === acknowledgedFile || name === epochFile;
    if (name.startsWith(`${databaseFile}-`) || name.startsWith("search") || isNote)
      rmSync(join(stateDir, name), { recursive: true });
  }
  syncFolder(stateDir);
  renameSync(database, join(stateDir, databaseFile));
  syncFolder(stateDir);
}

/** Root may replace the service's store, which must still belong to the service afterwards. */
export function giveToOwnerOf(folder: string, path: string): void {
  const { uid, gid } = statSync(folder);
  if (process.getuid?.() === 0) chownSync(path, uid, gid);
}

import { closeSync, fsyncSync, openSync } from "node:fs";

/** Makes the names in a folder survive a power cut. Syncing a file does not do that for its name. */
export function syncFolder(path: string): void {
  const folder = openSync(path, "r");
  try {
    fsyncSync(folder);
  } finally {
    closeSync(folder);
  }
}

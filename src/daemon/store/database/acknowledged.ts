import { closeSync, constants, existsSync, openSync, readFileSync, writeSync } from "node:fs";
import { join } from "node:path";

export const acknowledgedFile = "acknowledged";

/** Returns the position that the last run noted, or 0 if there is no note. */
export function readAcknowledged(folder: string): number {
  const path = join(folder, acknowledgedFile);
  return Number((existsSync(path) && /^\d{16}\n$/.exec(readFileSync(path, "latin1"))?.[0]) || 0);
}

/**
 * Notes the last durable position outside the database, which shows when the database has lost entries. The note is
 * written after the store's fsync and has none of its own, so a power cut can leave it behind but never ahead.
 */
export class AcknowledgedNote {
  /** The position that the last run noted. */
  readonly previous: number;
  readonly #fd: number;

  constructor(folder: string) {
    this.#fd = openSync(join(folder, acknowledgedFile), constants.O_RDWR | constants.O_CREAT, 0o600);
    this.previous = readAcknowledged(folder);
  }

  write(position: number): void {
    try {
      writeSync(this.#fd, `${String(position).padStart(16, "0")}\n`, 0);
    } catch {
      // The entries are safe whether or not the note is written.
    }
  }

  close(): void {
    closeSync(this.#fd);
  }
}

import { randomBytes } from "node:crypto";
import { closeSync, fsyncSync, mkdirSync, openSync, rmSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { usageError } from "../../command-line.js";
import { codeOf } from "../../errors.js";
import { quoted } from "../../text/display.js";
import { fileError } from "../../text/files.js";

const keyBytes = 32;

/** Creates a cluster key that only its owner can read. It never overwrites a file. */
export function writeNewKey(path: string): void {
  let fd: number | undefined;
  try {
    mkdirSync(dirname(path), { recursive: true, mode: 0o755 });
    fd = openSync(path, "wx", 0o600);
    writeFileSync(fd, `${randomBytes(keyBytes).toString("base64")}\n`);
    fsyncSync(fd);
    closeSync(fd);
  } catch (error) {
    if (fd !== undefined) rmSync(path, { force: true });
    if (codeOf(error) !== "EEXIST") throw fileError("write", path, error);
    throw usageError(`${quoted(path)} exists already, and a key is never overwritten. Name another file.`);
  }
}

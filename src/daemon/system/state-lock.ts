import { closeSync, constants, ftruncateSync, openSync, readFileSync, writeSync } from "node:fs";
import { join } from "node:path";
import { ChatError, messageOf } from "../../errors.js";
import { escapeControls } from "../../text/display.js";
import type { Settings } from "../config/settings.js";
import { tryLock } from "./host.js";

function openLockFile(path: string): number {
  try {
    return openSync(path, constants.O_RDWR | constants.O_CREAT, 0o600);
  } catch (error) {
    throw new ChatError("storage", `Cannot use ${path}: ${messageOf(error)}.`);
  }
}

/** Makes this the state's one daemon, until the returned function is called or the process ends in any way. */
export function lockState({ stateDir, socket, node }: Settings): () => void {
  const fd = openLockFile(join(stateDir, "lock"));
  if (!tryLock(fd)) {
    const holder = escapeControls(readFileSync(fd, "utf8").trim().slice(0, 300)) || "just starting";
    closeSync(fd);
    throw new ChatError(
      "forbidden",
      `Another rdma-chatd (${holder}) is already using ${stateDir}. Stop it, or choose another --state-dir.`,
    );
  }
  try {
    ftruncateSync(fd, writeSync(fd, `pid ${process.pid}, node ${node}, socket ${socket}\n`, 0));
  } catch {
    // On a full disk the lock holds all the same.
  }
  return () => closeSync(fd);
}

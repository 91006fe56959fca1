import { closeSync, constants, ftruncateSync, openSync, readFileSync, writeSync } from "node:fs";
import { join } from "node:path";
import { ChatError, messageOf } from "../../errors.js";
import { escapeControls } from "../../text/display.js";
import { tryLock } from "./host.js";

/** The node and socket are written into the lock file, so that a second daemon can name the first. */
interface LockOwner {
  stateDir: string;
  node: string;
  socket: string;
}

function openLockFile(path: string): number {
  try {
    return openSync(path, constants.O_RDWR | constants.O_CREAT, 0o600);
  } catch (error) {
    throw new ChatError("storage", `Cannot use ${path}: ${messageOf(error)}.`);
  }
}

/** Keeps other daemons out of the state folder, until the returned function is called or the process ends. */
export function lockState(
  { stateDir, socket, node }: LockOwner,
  remedy = "Stop it, or choose another --state-dir.",
): () => void {
  const fd = openLockFile(join(stateDir, "lock"));
  if (!tryLock(fd)) {
    const holder = escapeControls(readFileSync(fd, "utf8").trim().slice(0, 300)) || "just starting";
    closeSync(fd);
    throw new ChatError(
      "forbidden",
      `Another rdma-chatd (${holder}) is already using ${stateDir}. ${remedy}`,
    );
  }
  try {
    ftruncateSync(fd, writeSync(fd, `pid ${process.pid}, node ${node}, socket ${socket}\n`, 0));
  } catch {
    // The disk may be full. The lock still holds without the description.
  }
  return () => closeSync(fd);
}

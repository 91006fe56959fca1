import {
  closeSync,
  existsSync,
  fsyncSync,
  mkdirSync,
  openSync,
  readdirSync,
  renameSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import { ChatError } from "../../errors.js";
import { quoted } from "../../text/display.js";
import { fileError } from "../../text/files.js";
import type { Settings } from "../config/settings.js";
import { openDatabase } from "../store/database/schema.js";
import { giveToOwnerOf, keepAside, putInPlace } from "../store/repair/replace.js";
import { lockState } from "../system/state-lock.js";
import { syncFolder } from "../system/sync-folder.js";
import { BackupReader, databasePart } from "./format.js";
import { keepRevocations } from "./revocations.js";

function attempt<T>(verb: "read" | "write", path: string, work: () => T): T {
  try {
    return work();
  } catch (error) {
    throw fileError(verb, path, error);
  }
}

function unpack(backup: BackupReader, folder: string): void {
  mkdirSync(join(folder, "files"), { recursive: true, mode: 0o700 });
  for (const { name, chunks } of backup.parts()) {
    const fd = openSync(join(folder, name), "w", 0o600);
    try {
      for (const chunk of chunks) writeFileSync(fd, chunk);
      fsyncSync(fd);
    } finally {
      closeSync(fd);
    }
  }
}

/** The daemon removes the old files that the restored store does not name. */
function moveFiles(from: string, stateDir: string): void {
  const folder = join(stateDir, "files");
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  giveToOwnerOf(stateDir, folder);
  for (const name of readdirSync(from)) {
    giveToOwnerOf(stateDir, join(from, name));
    renameSync(join(from, name), join(folder, name));
  }
  syncFolder(folder);
}

/** The present store is not touched until the whole backup has been unpacked and checked. Returns where it was kept. */
function replaceStore(backup: BackupReader, stateDir: string): string | null {
  const workFolder = join(stateDir, "restoring");
  const restored = join(workFolder, databasePart);
  rmSync(workFolder, { recursive: true, force: true });
  try {
    unpack(backup, workFolder);
    // This refuses a store from a later release.
    const db = openDatabase(restored);
    try {
      keepRevocations(join(stateDir, databasePart), db);
    } finally {
      db.close();
    }
    const aside = existsSync(join(stateDir, databasePart)) ? keepAside(stateDir, "replaced") : null;
    moveFiles(join(workFolder, "files"), stateDir);
    putInPlace(restored, stateDir);
    return aside;
  } finally {
    rmSync(workFolder, { recursive: true, force: true });
  }
}

/** Carries out `rdma-chatd --restore`, and returns what to tell the operator. */
export function restore(settings: Settings, file: string): string {
  const { node, stateDir } = settings;
  const backup = attempt("read", file, () => new BackupReader(openSync(file, "r"), quoted(file)));
  const { origin } = backup;
  // A store holds the messages that are addressed to its node, and the logs that only that node may continue.
  if (origin.node !== node) {
    throw new ChatError(
      "invalid",
      `${quoted(file)} is a backup of ${origin.node}, and this node is ${node}. Restore it on ${origin.node}, or with --name ${origin.node} on the machine that takes its place.`,
    );
  }
  attempt("write", stateDir, () => mkdirSync(stateDir, { recursive: true, mode: 0o700 }));
  const unlock = lockState(settings, "Stop it before you restore a backup.");
  try {
    const aside = attempt("write", stateDir, () => replaceStore(backup, stateDir));
    const done = `The backup from ${origin.time} is now in ${stateDir}. Start the daemon, and it gets newer messages from its peers.`;
    return aside
      ? `${done} The previous store is in ${aside}, which you can remove when you no longer need it.`
      : done;
  } finally {
    unlock();
  }
}

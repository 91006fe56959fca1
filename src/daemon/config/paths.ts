import { chmodSync, existsSync, lstatSync, mkdirSync, statSync } from "node:fs";
import { basename, dirname } from "node:path";
import { serviceSocket, serviceStateDir, socketIn, userStateDir } from "../../protocol/api/default-paths.js";
import { escapeControls } from "../../text/display.js";
import { syncFolder } from "../system/sync-folder.js";
import { configError, describeSystemError } from "./errors.js";
import type { Values } from "./options.js";
import type { Settings } from "./settings.js";

export type DaemonPaths = Pick<Settings, "stateDir" | "socket" | "socketOpen">;

/** The size of sun_path, without its NUL. A longer path would be truncated silently. */
const maxSocketPathBytes = 107;

const ownUid = process.geteuid?.() ?? 0;

/** Jobs and shells inherit systemd's variables from slurmd or sshd, so only a folder with our name counts. */
function unitFolder(variable: string | undefined): string | undefined {
  return variable?.split(":").find((path) => basename(path).startsWith("rdma-chat"));
}

export function choosePaths(values: Partial<Values>, uid = ownUid, env = process.env): DaemonPaths {
  // systemd 239 sets neither of its variables, so the unit sets one of our own.
  const runtimeDir = unitFolder(env.RUNTIME_DIRECTORY ?? env.RDMA_CHAT_RUNTIME_DIRECTORY);
  const isService = runtimeDir !== undefined && !runtimeDir.startsWith("/run/user/");
  const socketOpen = isService || uid === 0;
  const unitState = isService ? unitFolder(env.STATE_DIRECTORY) : undefined;
  const stateDir = values["state-dir"] ?? unitState ?? (socketOpen ? serviceStateDir : userStateDir(uid));
  const socketOutsideService = socketOpen && !values["state-dir"] ? serviceSocket : socketIn(stateDir);
  const socket = values.socket ?? (isService ? socketIn(runtimeDir) : socketOutsideService);
  if (Buffer.byteLength(socket) > maxSocketPathBytes) {
    throw configError(
      `The socket's path ${escapeControls(socket)} is over ${maxSocketPathBytes} bytes. Give a shorter one with --socket.`,
    );
  }
  return { stateDir, socket, socketOpen };
}

function withPathError<T>(verb: string, path: string, action: () => T): T {
  try {
    return action();
  } catch (error) {
    throw configError(`Cannot ${verb} ${escapeControls(path)}: ${describeSystemError(error)}.`);
  }
}

/** Throws if the state folder or the socket's path already exists and is not safe to use. It writes nothing. */
export function checkPaths({ stateDir, socket }: DaemonPaths, { anyOwner = false } = {}): void {
  const statIfExists = (path: string, stat: typeof statSync) =>
    withPathError("use", path, () => stat(path, { throwIfNoEntry: false }));
  // Any user could create a symbolic link under the default name in /var/tmp, so links there are not followed.
  const state = statIfExists(stateDir, stateDir === userStateDir(ownUid) ? lstatSync : statSync);
  const folder = `The state folder ${escapeControls(stateDir)}`;
  if (state && !state.isDirectory()) {
    throw configError(
      `${folder} is a ${state.isSymbolicLink() ? "link" : "file"}. Name a folder with --state-dir.`,
    );
  }
  if (state && state.uid !== ownUid && !anyOwner) {
    throw configError(
      `${folder} belongs to uid ${state.uid}, not to this user (${ownUid}). Name another with --state-dir.`,
    );
  }
  if (state && state.mode & 0o002) {
    throw configError(
      `${folder} can be written by every user. Run chmod o-w on it, or name another with --state-dir.`,
    );
  }
  if (statIfExists(socket, lstatSync)?.isSocket() === false) {
    throw configError(
      `${escapeControls(socket)} exists and is not a socket. Name another path with --socket.`,
    );
  }
}

function makeFolder(path: string, mode: number, parentMode: number): void {
  withPathError("make the folder", path, () => {
    const missing = [];
    for (let folder = path; !existsSync(folder); folder = dirname(folder)) missing.push(folder);
    mkdirSync(dirname(path), { recursive: true, mode: parentMode });
    mkdirSync(path, { recursive: true, mode });
    // A power cut that lost a new state folder would lose every message in it.
    for (const folder of missing) syncFolder(dirname(folder));
  });
}

/** Creates the folders, and sets the umask so that every file this process creates afterwards is private. */
export function preparePaths(paths: DaemonPaths): void {
  const { stateDir, socket, socketOpen } = paths;
  checkPaths(paths);
  // Other users must be able to reach an open socket, whatever umask the daemon was started with.
  process.umask(0o022);
  const folderMode = socketOpen ? 0o755 : 0o700;
  makeFolder(stateDir, socketOpen && socket.startsWith(`${stateDir}/`) ? 0o711 : 0o700, folderMode);
  makeFolder(dirname(socket), folderMode, folderMode);
  process.umask(0o077);
  // Check again, because another user may have created the folder since the first check.
  checkPaths(paths);
  if (stateDir === userStateDir(ownUid)) chmodSync(stateDir, 0o700);
}

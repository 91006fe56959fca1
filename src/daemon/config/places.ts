import { chmodSync, lstatSync, mkdirSync, statSync } from "node:fs";
import { basename, dirname } from "node:path";
import { ChatError } from "../../errors.js";
import { serviceSocket, serviceStateDir, socketIn, userStateDir } from "../../protocol/api/default-paths.js";
import { escapeControls } from "../../text/display.js";
import type { Values } from "./options.js";
import type { Settings } from "./settings.js";
import { reasonOf } from "./text-file.js";

export type Places = Pick<Settings, "stateDir" | "socket" | "socketOpen">;

/** sun_path, less its NUL. A longer path would be cut short without a word. */
const socketPathBytes = 107;

export const ownUid = process.geteuid?.() ?? 0;

function refuse(message: string): never {
  throw new ChatError("invalid", message);
}

/** Jobs and shells inherit these variables from slurmd's or sshd's unit, so the name has to be ours. */
function unitFolder(variable: string | undefined): string | undefined {
  return variable?.split(":").find((path) => basename(path).startsWith("rdma-chat"));
}

export function choosePlaces(values: Partial<Values>, uid = ownUid, env = process.env): Places {
  const runtimeDir = unitFolder(env.RUNTIME_DIRECTORY);
  const isService = runtimeDir !== undefined && !runtimeDir.startsWith("/run/user/");
  const socketOpen = isService || uid === 0;
  const unitState = isService ? unitFolder(env.STATE_DIRECTORY) : undefined;
  const stateDir = values["state-dir"] ?? unitState ?? (socketOpen ? serviceStateDir : userStateDir(uid));
  const byHand = socketOpen && !values["state-dir"] ? serviceSocket : socketIn(stateDir);
  const socket = values.socket ?? (isService ? socketIn(runtimeDir) : byHand);
  if (Buffer.byteLength(socket) > socketPathBytes) {
    refuse(
      `The socket's path ${escapeControls(socket)} is over ${socketPathBytes} bytes. Give a shorter one with --socket.`,
    );
  }
  return { stateDir, socket, socketOpen };
}

function attempt<T>(doing: string, path: string, action: () => T): T {
  try {
    return action();
  } catch (error) {
    return refuse(`Cannot ${doing} ${escapeControls(path)}: ${reasonOf(error)}.`);
  }
}

/** Refuses places that are there already and unfit. Changes nothing. */
export function checkPlaces({ stateDir, socket }: Places): void {
  const look = (path: string, stat: typeof statSync) =>
    attempt("use", path, () => stat(path, { throwIfNoEntry: false }));
  // Anyone can plant a link under the default name in /var/tmp.
  const state = look(stateDir, stateDir === userStateDir(ownUid) ? lstatSync : statSync);
  const folder = `The state folder ${escapeControls(stateDir)}`;
  if (state && !state.isDirectory()) {
    refuse(`${folder} is a ${state.isSymbolicLink() ? "link" : "file"}. Name a folder with --state-dir.`);
  }
  if (state && state.uid !== ownUid) {
    refuse(
      `${folder} belongs to uid ${state.uid}, not to this user (${ownUid}). Name another with --state-dir.`,
    );
  }
  if (state && state.mode & 0o002) {
    refuse(`${folder} can be written by every user. Run chmod o-w on it, or name another with --state-dir.`);
  }
  if (look(socket, lstatSync)?.isSocket() === false) {
    refuse(`${escapeControls(socket)} exists and is not a socket. Name another path with --socket.`);
  }
}

function makeFolder(path: string, mode: number, parentMode: number): void {
  attempt("make the folder", path, () => {
    mkdirSync(dirname(path), { recursive: true, mode: parentMode });
    mkdirSync(path, { recursive: true, mode });
  });
}

/** Makes the folders. From here on, whatever this process creates is private. */
export function preparePlaces(places: Places): void {
  const { stateDir, socket, socketOpen } = places;
  checkPlaces(places);
  // Others have to pass through to an open socket, whatever the caller's umask.
  process.umask(0o022);
  const passable = socketOpen ? 0o755 : 0o700;
  makeFolder(stateDir, socketOpen && socket.startsWith(`${stateDir}/`) ? 0o711 : 0o700, passable);
  makeFolder(dirname(socket), passable, passable);
  process.umask(0o077);
  // Again: somebody else may have made the folder first.
  checkPlaces(places);
  if (stateDir === userStateDir(ownUid)) chmodSync(stateDir, 0o700);
}

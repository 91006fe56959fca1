import { lstatSync } from "node:fs";
import { createConnection, type Socket } from "node:net";
import { ChatError, codeOf, messageOf } from "../errors.js";
import { serviceSocket, socketIn, userStateDir } from "../protocol/api/default-paths.js";
import { escapeControls } from "../text/display.js";

/** The size of sun_path, less its NUL. Node would cut a longer path short, and reach another socket. */
const pathBytes = 107;
const busyPatienceMs = 10_000;

/** Anyone can make a folder of the expected name under /var/tmp, and listen in it. */
export function isPrivateFolder(path: string, uid: number): boolean {
  try {
    const stats = lstatSync(path);
    return stats.isDirectory() && stats.uid === uid && (stats.mode & 0o022) === 0;
  } catch {
    return false;
  }
}

/** The sockets to try, in order. One that was asked for has no fallback. */
export function socketsToTry(asked: string | undefined, folderOf = userStateDir): string[] {
  if (asked === "") throw new ChatError("invalid", "The socket's path is empty.");
  const named = asked ?? process.env.RDMA_CHAT_SOCKET;
  if (named) return [named];
  const uid = process.geteuid?.() ?? 0;
  return isPrivateFolder(folderOf(uid), uid) ? [socketIn(folderOf(uid)), serviceSocket] : [serviceSocket];
}

async function open(path: string): Promise<Socket> {
  if (Buffer.byteLength(path) > pathBytes) throw new Error(`its path is longer than ${pathBytes} bytes`);
  const deadline = Date.now() + busyPatienceMs;
  for (;;) {
    try {
      return await new Promise((resolve, reject) => {
        const socket: Socket = createConnection({ path }, () => resolve(socket)).once("error", reject);
      });
    } catch (error) {
      // A full backlog: every rank of a job may call at the same instant.
      if (codeOf(error) !== "EAGAIN" || Date.now() > deadline) throw error;
      await new Promise((resolve) => setTimeout(resolve, 10 + Math.random() * 90));
    }
  }
}

const reasons: Record<string, string> = {
  ENOENT: "no such socket",
  ENOTDIR: "no such socket",
  ECONNREFUSED: "nothing listens there",
  EACCES: "this user may not open it",
  EAGAIN: "it takes no new connections",
};

/** Connects to the first of the paths that answers. */
export async function dial(paths: string[]): Promise<{ socket: Socket; path: string }> {
  const failures: string[] = [];
  for (const path of paths) {
    try {
      return { socket: await open(path), path };
    } catch (error) {
      failures.push(
        `${escapeControls(path)} (${reasons[codeOf(error) ?? ""] ?? escapeControls(messageOf(error))})`,
      );
    }
  }
  throw new ChatError(
    "no_daemon",
    `No daemon answers on ${failures.join(" or ")}.\nStart one with \`rdma-chatd --detach\`, or name its socket with --socket or RDMA_CHAT_SOCKET.`,
  );
}

import { lstatSync } from "node:fs";
import { createConnection, type Socket } from "node:net";
import { ChatError, codeOf, messageOf } from "../errors.js";
import { serviceSocket, socketIn, userStateDir } from "../protocol/api/default-paths.js";
import { escapeControls } from "../text/display.js";

/** The size of sun_path, without its NUL. Node would truncate a longer path, and so reach another socket. */
const maxPathBytes = 107;
const backlogRetryMs = 10_000;

/** Any user could create a folder of the expected name under /var/tmp and listen in it, so check whose it is. */
export function isPrivateFolder(path: string, uid: number): boolean {
  try {
    const stats = lstatSync(path);
    return stats.isDirectory() && stats.uid === uid && (stats.mode & 0o022) === 0;
  } catch {
    return false;
  }
}

/** Lists the sockets to try, in order. If the user named a socket, there is no fallback. */
export function socketsToTry(requested: string | undefined, folderOf = userStateDir): string[] {
  if (requested === "") throw new ChatError("invalid", "The socket's path is empty.");
  const named = requested ?? process.env.RDMA_CHAT_SOCKET;
  if (named) return [named];
  const uid = process.geteuid?.() ?? 0;
  return isPrivateFolder(folderOf(uid), uid) ? [socketIn(folderOf(uid)), serviceSocket] : [serviceSocket];
}

async function open(path: string): Promise<Socket> {
  if (Buffer.byteLength(path) > maxPathBytes)
    throw new Error(`its path is longer than ${maxPathBytes} bytes`);
  const deadline = Date.now() + backlogRetryMs;
  for (;;) {
    try {
      return await new Promise((resolve, reject) => {
        const socket: Socket = createConnection({ path }, () => resolve(socket)).once("error", reject);
      });
    } catch (error) {
      // EAGAIN means that the listen backlog is full, which happens when every rank of a job calls at once.
      if (codeOf(error) !== "EAGAIN" || Date.now() > deadline) throw error;
      await new Promise((resolve) => setTimeout(resolve, 10 + Math.random() * 90));
    }
  }
}

const connectErrors: Record<string, string> = {
  ENOENT: "no such socket",
  ENOTDIR: "no such socket",
  ECONNREFUSED: "nothing listens there",
  EACCES: "this user may not open it",
  EAGAIN: "it is not accepting new connections",
};

/** Connects to the first of the paths that answers. */
export async function dial(paths: string[]): Promise<{ socket: Socket; path: string }> {
  const failures: string[] = [];
  for (const path of paths) {
    try {
      return { socket: await open(path), path };
    } catch (error) {
      failures.push(
        `${escapeControls(path)} (${connectErrors[codeOf(error) ?? ""] ?? escapeControls(messageOf(error))})`,
      );
    }
  }
  throw new ChatError(
    "no_daemon",
    `No daemon answers on ${failures.join(" or ")}.\nStart one with \`rdma-chatd --detach\`, or name its socket with --socket or RDMA_CHAT_SOCKET.`,
  );
}

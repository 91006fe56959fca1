import { lstatSync } from "node:fs";
import { createConnection, type Socket } from "node:net";
import { ChatError, codeOf, messageOf } from "../errors.js";
import { serviceSocket, socketIn, userStateDir } from "../protocol/api/default-paths.js";
import { escapeControls } from "../text/display.js";
import type { ConnectOptions } from "./client.js";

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

/** Returns the servers to use, or null if the client is to use a socket. An option wins over the environment. */
export function serversToTry(options: ConnectOptions): string | readonly string[] | null {
  const { socket, server, token, tokenFile } = options;
  const { RDMA_CHAT_SOCKET, RDMA_CHAT_SERVER } = process.env;
  // A socket ignores the token, and gives the caller all of the user's rights. That must not happen by mistake.
  if ((token ?? tokenFile) !== undefined && server === undefined && !RDMA_CHAT_SERVER)
    throw new ChatError("invalid", "A token is for a server. Name one with --server or RDMA_CHAT_SERVER.");
  if (socket !== undefined) return null;
  if (server !== undefined) return server;
  return RDMA_CHAT_SOCKET ? null : RDMA_CHAT_SERVER || null;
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

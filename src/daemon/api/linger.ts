import type { Socket } from "node:net";
import { limits } from "../../limits.js";
import { smallBytes } from "./user-budget.js";

const lingerMs = 1000;

/**
 * Ends the socket, and destroys it a moment later. Otherwise the client's next write could fail before it has read the
 * reason, and TLS would drop what it has yet to encrypt.
 */
export function closeAfterLinger(socket: Socket, user: { lingering: number }): void {
  if (socket.destroyed) return;
  socket.removeAllListeners("data").end();
  // A user who connects in a loop must not use up the daemon's file descriptors.
  if (user.lingering >= limits.clientsPerUser) {
    socket.destroy();
    return;
  }
  user.lingering++;
  const timer = setTimeout(() => socket.destroy(), lingerMs).unref();
  const maxBytesRead = socket.bytesRead + smallBytes;
  socket.on("data", () => socket.bytesRead > maxBytesRead && socket.pause()).resume();
  socket.once("close", () => {
    clearTimeout(timer);
    user.lingering--;
  });
}

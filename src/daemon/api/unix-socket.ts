// What the API needs from a socket beyond Node's public interface. Only `removeStaleSocket` needs a unix socket.
import { once } from "node:events";
import { lstatSync, rmSync } from "node:fs";
import { connect, type Socket } from "node:net";
import { ChatError, codeOf } from "../../errors.js";

type WriteCallback = (error?: Error | null) => void;

interface Handle {
  fd: number;
  bytesWritten: number;
  writeQueueSize: number;
}

/** A socket that has been destroyed has no handle. */
const handleOf = (socket: Socket) => (socket as unknown as { _handle: Handle | null })._handle;

/** Node has no public way to get a socket's file descriptor. */
export function descriptorOf(socket: Socket): number {
  return handleOf(socket)?.fd ?? -1;
}

/** The bytes that have passed in either direction. Node's own counters do not move until a whole write has ended. */
export function bytesMoved(socket: Socket): number {
  const handle = handleOf(socket);
  return socket.bytesRead + (handle ? handle.bytesWritten - handle.writeQueueSize : 0);
}

/** Removes the socket that a killed daemon left behind. Throws if the path is anything else. */
export async function removeStaleSocket(path: string): Promise<void> {
  const found = lstatSync(path, { throwIfNoEntry: false });
  if (!found) return;
  if (!found.isSocket())
    throw new ChatError("invalid", `${path} exists and is not a socket. Choose another --socket.`);
  const probe = connect(path);
  const inUse = await once(probe, "connect").then(
    () => true,
    (error) => codeOf(error) !== "ECONNREFUSED",
  );
  probe.destroy();
  if (inUse) {
    throw new ChatError(
      "forbidden",
      `Another daemon already answers on ${path}. Stop it, or choose another --socket.`,
    );
  }
  rmSync(path, { force: true });
}

/**
 * Calls back when a write fails because the client has disconnected, and keeps the socket readable.
 * Node would close it instead, and so drop the requests that the client sent before it left.
 */
export function onWriteFailure(socket: Socket, failed: () => void): void {
  const hideError =
    (done: WriteCallback): WriteCallback =>
    (error) => {
      if (error) failed();
      done();
    };
  const write = socket._write.bind(socket);
  const writev = socket._writev?.bind(socket);
  socket._write = (chunk, encoding, done) => write(chunk, encoding, hideError(done));
  if (writev) socket._writev = (chunks, done) => writev(chunks, hideError(done));
}

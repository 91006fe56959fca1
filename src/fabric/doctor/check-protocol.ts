// The exchange between `doctor` and a daemon: 8 bytes each way, then 64 KiB each way. It needs no key and
// reveals nothing.
import type { Duplex } from "node:stream";
import { createServer, type Server, type Socket } from "../../rdma/index.js";

export const CHECK_GREETING = Buffer.from("RDMACHT?");
/**
 * This fills many packets of the largest MTU. It is sent both ways, since a wrong MTU may affect only one.
 */
export const FILLER_BYTES = 65_536;
const MAX_CLIENTS = 64;
const CLIENT_TIMEOUT_MS = 60_000;

/** Answers a stream whose greeting has been read. `rest` is what was read beyond it. */
export function answerCheck(stream: Duplex, rest: Buffer = Buffer.alloc(0)): void {
  let remainingBytes = FILLER_BYTES;
  const consume = (chunk: Buffer) => {
    if (remainingBytes < chunk.length) stream.destroy();
    remainingBytes -= chunk.length;
    if (remainingBytes === 0 && chunk.length > 0) stream.end(Buffer.alloc(FILLER_BYTES));
  };
  stream.on("error", () => stream.destroy()).write(CHECK_GREETING);
  consume(rest);
  stream.on("data", consume).resume();
}

/**
 * Reads at least `size` bytes. Gives "ended" if the other side closes first, or "silent" if the time runs
 * out.
 */
export function readReply(
  socket: Socket,
  size: number,
  timeoutMs: number,
): Promise<Buffer | "ended" | "silent"> {
  return new Promise((resolve, reject) => {
    const chunks: Buffer[] = [];
    const settle = (action: () => void) => {
      clearTimeout(timer);
      socket.pause().off("data", onData).off("end", onEnd).off("error", onError);
      action();
    };
    const onData = (chunk: Buffer) => {
      chunks.push(chunk);
      const all = Buffer.concat(chunks);
      if (all.length >= size) settle(() => resolve(all));
    };
    const onEnd = () => settle(() => resolve("ended"));
    const onError = (error: Error) => settle(() => reject(error));
    const timer = setTimeout(() => settle(() => resolve("silent")), timeoutMs);
    socket.on("data", onData).on("end", onEnd).on("error", onError).resume();
    if (socket.errored) onError(socket.errored);
  });
}

export const isGreeting = (reply: Buffer | string) =>
  typeof reply !== "string" && reply.equals(CHECK_GREETING);

/** Answers checks as a daemon does. The caller makes it listen. */
export function createCheckServer(onCheck?: (socket: Socket) => void, tos?: number): Server {
  const server = createServer({ tos }, async (socket) => {
    socket.on("error", () => {}).setTimeout(CLIENT_TIMEOUT_MS, () => socket.destroy());
    const greeting = await readReply(socket, CHECK_GREETING.length, CLIENT_TIMEOUT_MS).catch(() => "ended");
    if (!isGreeting(greeting)) return void socket.destroy();
    answerCheck(socket);
    onCheck?.(socket);
  });
  server.maxConnections = MAX_CLIENTS;
  return server;
}

import { once } from "node:events";
import { createServer, type ListenOptions, type Server } from "node:net";
import { codeOf } from "./errors.js";

/** Holds an address with a server that hangs up on every caller. Returns null if the address is in use. */
export async function tryListen(address: ListenOptions): Promise<Server | null> {
  const server = createServer((socket) => socket.destroy());
  try {
    await once(server.listen(address), "listening");
  } catch (error) {
    if (codeOf(error) === "EADDRINUSE") return null;
    throw error;
  }
  return server;
}

import { once } from "node:events";
import { createServer, type Socket } from "node:net";
import { Session } from "./session.js";

/**
 * Listens on the unix socket `path`, and joins each caller to a run of `command`, whose first byte is dropped.
 * Returns what ends that.
 */
export async function startRelay(path: string, command: string[]): Promise<() => void> {
  const callers = new Set<Socket>();
  const server = createServer({ allowHalfOpen: true }, (caller) => {
    const session = new Session(command);
    callers.add(caller);
    // Either end may go first; the other learns of it from the close.
    caller.on("error", () => {});
    caller.pipe(session.stdin);
    session.stderr.resume();
    session.stdout.once("data", (first: Buffer) => {
      caller.write(first.subarray(1));
      session.stdout.pipe(caller);
    });
    session.stdout.on("end", () => caller.destroySoon());
    caller.on("close", () => {
      callers.delete(caller);
      session.stdout.unpipe(caller).resume();
      session.kill();
    });
  });
  await once(server.listen(path), "listening");
  return () => {
    server.close();
    for (const caller of callers) caller.destroy();
  };
}

import { spawn } from "node:child_process";
import { once } from "node:events";
import { createServer, type Socket } from "node:net";

/** Listens on the unix socket `path`, and joins each caller to a run of `command`. Returns what ends that. */
export async function startRelay(path: string, [program, ...words]: string[]): Promise<() => void> {
  const callers = new Set<Socket>();
  const server = createServer({ allowHalfOpen: true }, (caller) => {
    const child = spawn(program ?? "", words, { stdio: ["pipe", "pipe", "ignore"] });
    callers.add(caller);
    // Either end may go first; the other learns of it from the close.
    caller.on("error", () => {});
    child.stdin.on("error", () => {});
    caller.pipe(child.stdin);
    child.stdout.pipe(caller);
    child.on("close", () => caller.destroySoon());
    caller.on("close", () => {
      callers.delete(caller);
      child.kill();
    });
  });
  await once(server.listen(path), "listening");
  return () => {
    server.close();
    for (const caller of callers) caller.destroy();
  };
}

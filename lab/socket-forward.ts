import { once } from "node:events";
import { createServer, type Socket } from "node:net";
import { SshSession } from "./ssh-session.js";

/**
 * Listens on the unix socket `path`, and connects each client to a new run of `command`. The first byte
 * that the command prints only shows that it has started, and is dropped. Returns a function that stops listening.
 */
export async function forwardSocket(path: string, command: string[]): Promise<() => void> {
  const clients = new Set<Socket>();
  const server = createServer({ allowHalfOpen: true }, (client) => {
    const session = new SshSession(command);
    clients.add(client);
    // Either end may close first, and the close event then tells the other.
    client.on("error", () => {});
    client.pipe(session.stdin);
    session.stderr.resume();
    session.stdout.once("data", (first: Buffer) => {
      client.write(first.subarray(1));
      session.stdout.pipe(client);
    });
    session.stdout.on("end", () => client.destroySoon());
    client.on("close", () => {
      clients.delete(client);
      session.stdout.unpipe(client).resume();
      session.kill();
    });
  });
  await once(server.listen(path), "listening");
  return () => {
    server.close();
    for (const client of clients) client.destroy();
  };
}

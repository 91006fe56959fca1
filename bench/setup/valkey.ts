import { existsSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import type { Machine } from "./machine.js";
import type { Server } from "./nats.js";

/** `npm run bench` puts this link in place, if it can get Valkey. */
const program = fileURLToPath(new URL("../../../build/valkey-server", import.meta.url));

export const hasValkey = existsSync(program);

/** Starts a primary that syncs every write, and a replica that keeps nothing on disk. Clients use unix sockets. */
export async function startValkey(machine: Machine): Promise<Server[]> {
  const port = await machine.newPort();
  const start = async (settings: string[], ready: string) => {
    const folder = machine.newFolder();
    const address = join(folder, "valkey.sock");
    const common = [`dir "${folder}"`, `unixsocket "${address}"`, "bind 127.0.0.1", 'save ""'];
    const files = { "valkey.conf": [...common, ...settings].join("\n") };
    const server = await machine.start([program, join(folder, "valkey.conf")], folder, files);
    await server.waitFor(new RegExp(ready));
    return { address, pid: server.pid };
  };
  const durable = ["appendonly yes", "appendfsync always", "auto-aof-rewrite-percentage 0"];
  return [
    await start(
      [`port ${port}`, ...durable, "repl-diskless-sync-delay 0"],
      "Ready to accept connections unix",
    ),
    await start(["port 0", `replicaof 127.0.0.1 ${port}`], "sync: Finished with success"),
  ];
}

// Runs many whole daemons in one process, since a guest would take minutes to start a process for each.
// Arguments: how many, a folder for their state, the cluster key, and the hub's address and port.
import { mkdirSync } from "node:fs";
import pino from "pino";
import { startDaemon } from "../../../dist/src/daemon/daemon.js";

const [count, dir, key, host, port] = process.argv.slice(2);
const log = pino({ level: "warn" });

for (let index = 1; index <= Number(count); index++) {
  const node = `leaf${index}`;
  mkdirSync(`${dir}/${node}`);
  await startDaemon(
    {
      node,
      listen: [],
      peers: [{ host, port: Number(port) }],
      discover: false,
      security: { mode: "key", keys: [Buffer.from(key, "base64")] },
      transport: "rdma",
      tos: null,
      stateDir: `${dir}/${node}`,
      socket: `${dir}/${node}/daemon.sock`,
      socketOpen: false,
      retainMs: 86_400_000,
      retainBytes: 2 ** 30,
      retainFileBytes: 2 ** 30,
      importUsers: [],
      remoteClients: false,
      adminGroup: null,
      rateLimit: null,
    },
    log.child({ node }),
  );
}
console.log("all started");

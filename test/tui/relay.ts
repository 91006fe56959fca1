import { createConnection, createServer } from "node:net";
import { join } from "node:path";
import { cleanUp, tempDir } from "../support/cluster.js";

/** Returns a socket that passes requests on to the node. `onConnection` decides which answers come back. */
export function startRelay(node, onConnection) {
  const socket = join(tempDir(), "relay.sock");
  const relay = createServer((ui) => {
    const daemon = createConnection(node.socket);
    for (const end of [ui, daemon]) end.on("error", () => {});
    ui.pipe(daemon);
    onConnection(ui, daemon);
  }).listen(socket);
  cleanUp(() => void relay.close());
  return socket;
}

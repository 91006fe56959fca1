import { once } from "node:events";
import { createConnection, createServer, type Socket } from "node:net";
import { cleanUp, type TestNode } from "./cluster.js";

/** A TCP path to a node, which a test can cut and mend. Give its address as another node's only peer. */
export async function cableTo(node: TestNode) {
  const sockets = new Set<Socket>();
  let isCut = false;
  const server = createServer((near) => {
    if (isCut) return void near.destroy();
    const far = createConnection(node.port, "127.0.0.1");
    for (const [from, to] of [
      [near, far],
      [far, near],
    ]) {
      sockets.add(from);
      from.on("error", () => {}).on("close", () => to.destroy());
      from.pipe(to);
    }
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  const cut = () => {
    isCut = true;
    for (const socket of sockets) socket.destroy();
  };
  cleanUp(() => {
    cut();
    server.close();
  });
  const mend = () => {
    isCut = false;
  };
  return { address: `127.0.0.1:${server.address().port}`, cut, mend };
}

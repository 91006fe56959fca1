import { join } from "node:path";
import { formatHostPort } from "../../src/text/host-port.js";
import type { Machine } from "./machine.js";

export interface Server {
  address: string;
  pid: number;
}

/** A cluster with JetStream on disk, and every other setting at its default. Clients connect from the same machine. */
export async function startNats(machines: Machine[]): Promise<Server[]> {
  const routes: string[] = [];
  for (const machine of machines) {
    routes.push(formatHostPort({ host: machine.guest.address, port: await machine.newPort() }));
  }
  const starts = machines.map(async (machine, index) => {
    const folder = machine.newFolder();
    const address = `127.0.0.1:${await machine.newPort()}`;
    const config = {
      server_name: `nats${index + 1}`,
      listen: address,
      jetstream: { store_dir: folder },
      cluster: {
        name: "bench",
        listen: routes[index],
        routes: routes.toSpliced(index, 1).map((route) => `nats://${route}`),
      },
    };
    const files = { "nats.conf": JSON.stringify(config, null, 1) };
    const server = await machine.start(["nats-server", "--config", join(folder, "nats.conf")], folder, files);
    await server.waitFor(/JetStream cluster (new )?metadata leader|Self is new JetStream cluster/);
    return { address, pid: server.pid };
  });
  return Promise.all(starts);
}

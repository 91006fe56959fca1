import { cableTo } from "../support/cable.js";
import { Cluster, until } from "../support/cluster.js";
import { uids } from "../support/name-service.js";

export const connectAs = (node, ...users: string[]) =>
  Promise.all(users.map((user) => node.connect({ user: uids[user] })));

export const roomOf = async (client, name: string) =>
  (await client.call("rooms", {})).rooms.find((room) => room.name === name);

export const untilRoom = (client, name: string, wanted: object) =>
  until(
    async () => {
      const room = await roomOf(client, name);
      return Object.entries(wanted).every(([field, value]) => room?.[field] === value) && room;
    },
    `${name} to have ${JSON.stringify(wanted)}`,
  );

export const untilStored = (client, id: string, wanted = (_message) => true) =>
  until(
    () =>
      client.call("message", { id }).then(
        (message) => wanted(message) && message,
        () => null,
      ),
    `${id} with ${wanted}`,
  );

export const mentionsOf = async (client, params = {}) =>
  (await client.call("mentions", params)).messages.map(({ text }) => text);

export async function readAll(client, to: string) {
  await client.call("mark", { to, read: (await client.call("status", {})).cursor });
}

/** node1 and node2 are linked. node3 reaches them only through a cable to node1. */
export async function startWithCable(options = {}, names = ["node1", "node2", "node3"]) {
  const cluster = new Cluster(options);
  const first = await cluster.add({ name: names[0] });
  const cable = await cableTo(first);
  const [second, third] = await Promise.all([
    cluster.add({ name: names[1], peers: [first] }),
    cluster.add({ name: names[2], peers: [cable.address], args: ["--no-listen"] }),
  ]);
  await first.waitForLinks(second, third);
  return { nodes: [first, second, third], cable };
}

import { expect } from "vitest";
import { Cluster, type NodeOptions, until } from "../support/cluster.js";
import { listen, numbered, sendAll } from "./probes.js";
import { countRows, makeHoles } from "./stored-logs.js";

/** Makes holes at the start, middle and end of a node's own log and of its peer's, and checks that the peer fills them. */
export async function expectRefill(peerOptions: NodeOptions): Promise<void> {
  const cluster = new Cluster();
  const peer = await cluster.add({ name: "peer", ...peerOptions });
  const node = await cluster.add({ name: "repaired", peers: [peer] });
  await cluster.waitForLinks();
  const logs = [
    await sendAll(node, "#ops", numbered("own", 30)),
    await sendAll(peer, "#ops", numbered("other", 30)),
    await sendAll(node, "peer:", numbered("direct", 30)),
  ];
  const listed = async (node) => (await node.history()).map(({ id, text }) => `${id} ${text}`);
  await until(async () => (await listed(node)).length === 90 && (await listed(peer)).length === 90);
  const before = await listed(node);
  await node.stop();
  const runs = logs.flatMap((log) => [log.slice(0, 3), log.slice(10, 11), log.slice(25)]);
  makeHoles(node, runs);

  node.setPeers([]);
  await peer.stop();
  await node.start();
  expect(await listed(node)).toHaveLength(90 - runs.flat().length);
  const arrived = await listen(await node.connect());
  await peer.start();
  node.setPeers([peer]);
  await node.reload();
  await until(() => countRows(node, "holes") === 0 && arrived.length >= runs.flat().length);
  const idsOf = (messages) => messages.map(({ id }) => id).sort();
  expect(idsOf(arrived)).toEqual(idsOf(runs.flat()));
  expect(await listed(node)).toEqual(before);

  const { id } = await node.call("send", { to: "#ops", text: "afterwards", wait: ["peer"] });
  expect(await listed(peer)).toEqual([...before, `${id} afterwards`]);
  for (const each of [node, peer]) expect((await each.call("status", {})).gaps).toEqual([]);
}

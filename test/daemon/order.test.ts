import { expect, test } from "vitest";
import { startCluster, startNode, until } from "../support/cluster.js";
import { listen, numbered, sendAll } from "./probes.js";

const byOrder = (a, b) => (a.order < b.order ? -1 : 1);
const idsAndOrders = (messages) => messages.map(({ id, order }) => ({ id, order }));

test("sorting by order gives history's order on every node, however the messages arrived", async () => {
  const { nodes } = await startCluster(3, { topology: "none" });
  const live = await Promise.all(nodes.map(async (node) => listen(await node.connect())));
  // The nodes are not linked yet, so each receives the others' messages after its own.
  const sent = [];
  for (const round of numbered("round", 3)) {
    for (const node of nodes) sent.push(...(await sendAll(node, "#ops", numbered(round, 10))));
  }
  nodes[0].setPeers(nodes.slice(1));
  await nodes[0].reload();
  await until(() => live.every((messages) => messages.length === sent.length));

  const expected = idsAndOrders(sent.sort(byOrder));
  expect(new Set(sent.map(({ order }) => order)).size).toBe(sent.length);
  for (const [index, node] of nodes.entries()) {
    expect(idsAndOrders(await node.history("#ops"))).toEqual(expected);
    expect(idsAndOrders(live[index])).not.toEqual(expected);
    expect(idsAndOrders(live[index].sort(byOrder))).toEqual(expected);
    const replayed = await listen(await node.connect(), { oldest: true });
    await until(() => replayed.length === sent.length);
    expect(idsAndOrders(replayed.sort(byOrder))).toEqual(expected);
  }
});

test("an edit or a delete has its own order, and the message keeps its original's", async () => {
  const node = await startNode();
  const send = () => node.call("send", { to: "#ops", text: "first", once: "key" });
  const original = await send();
  const imported = await node.call("import", { to: "#ops", from: "ci", via: "east", key: "1", text: "far" });
  const edit = await node.call("send", { to: "#ops", text: "edited", replace: original.id });
  expect(await send()).toMatchObject({ duplicate: true, order: original.order });
  expect(await node.call("message", { id: edit.id })).toMatchObject({
    text: "edited",
    order: original.order,
  });
  const deletion = await node.call("delete", { id: original.id });

  expect(original.order < imported.order && imported.order < edit.order).toBe(true);
  expect(edit.order < deletion.order).toBe(true);
  expect(idsAndOrders(await node.history("#ops"))).toEqual(idsAndOrders([original, imported]));
});

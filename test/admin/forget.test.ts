import { expect, test } from "vitest";
import { expectFailure, jsonLines } from "../cli/shell.js";
import { codeOf, untilPeer } from "../daemon/probes.js";
import { startCluster, until } from "../support/cluster.js";

const nodesOf = async (node) => (await node.call("nodes", {})).nodes;
const peersOf = async (node) => (await node.call("peers", {})).peers.map((peer) => peer.node);
const untilNodes = (node, names: string) =>
  until(async () => String(await nodesOf(node)) === names, `${names} on ${node.name}`);

test("every node drops a forgotten node and its queue, keeps its room messages, and takes it back if it returns", async () => {
  const cluster = await startCluster(3, { topology: "star", names: ["hub", "leaf", "old"] });
  const [hub, leaf, old] = cluster.nodes;
  await untilNodes(leaf, "hub,leaf,old");
  await old.call("send", { to: "#ops", text: "from old", wait: 2 });
  await hub.call("send", { to: "old:", text: "delivered", wait: true });
  await old.stop();
  const queued = await hub.send("old:", "queued on the hub");
  await leaf.send("old:", "queued on the leaf");
  await untilPeer(hub, ({ node, state }) => node === "old" && state !== "up");

  expect(jsonLines(await hub.run(["admin", "forget", "old", "--json"]))).toEqual([
    { node: "old", dropped: 1, configured: false },
  ]);
  await until(async () => (await leaf.history("old:"))[0].deletedBy === "root@hub");
  expect(await hub.texts("old:")).toEqual(["delivered", ""]);
  expect(await hub.call("delivery", { ids: [queued.id] })).toEqual({ queued: [] });
  for (const restarted of [false, true]) {
    if (restarted) await Promise.all([hub.restart(), leaf.restart()]).then(() => hub.waitForLinks(leaf));
    for (const node of [hub, leaf]) {
      expect(await nodesOf(node)).toEqual(["hub", "leaf"]);
      expect(await peersOf(node)).not.toContain("old");
      expect(await node.texts("#ops")).toEqual(["from old"]);
      await expect(node.send("old:", "more")).rejects.toMatchObject({ code: "unknown_node" });
    }
  }
  expect(
    (await hub.run(["__complete", "send", ""])).stdout.split("\n").filter((word) => word.endsWith(":")),
  ).toEqual(["hub:", "leaf:"]);
  expect(await hub.call("admin.forget", { nodes: ["old"] })).toMatchObject({ nodes: [{ dropped: 0 }] });

  await old.start();
  for (const node of [hub, leaf]) await untilNodes(node, "hub,leaf,old");
  await leaf.call("send", { to: "old:", text: "welcome back", wait: true });
  expect((await old.texts("old:")).filter(Boolean)).toEqual(["delivered", "welcome back"]);
});

test("a node that joins later does not hear of a forgotten one", async () => {
  const cluster = await startCluster(2, { topology: "star" });
  const [hub, old] = cluster.nodes;
  await old.kill();
  await untilPeer(hub, ({ state }) => state === "down");
  await hub.call("admin.forget", { nodes: ["node2"] });
  const newcomer = await cluster.add({ peers: [hub] });
  await until(async () => (await newcomer.call("admin.log", {})).actions.length === 1);
  await untilNodes(newcomer, "node1,node3");
});

test("it refuses this node, a linked node and an unknown one, and warns of one in the settings", async () => {
  const [a, b, c] = (await startCluster(3)).nodes;
  await c.stop();
  await untilPeer(a, ({ node, state }) => node === "node3" && state !== "up");
  await a.send("node3:", "queued");
  expectFailure(
    await a.run(["admin", "forget", "node[2-3]"]),
    1,
    /node2 is still running, so no node was forgotten/,
  );
  expect(await codeOf(a.call("admin.forget", { nodes: ["node3", "node1"] }))).toBe("invalid");
  expect(await codeOf(a.call("admin.forget", { nodes: ["node3", "node9"] }))).toBe("unknown_node");
  expect(await a.texts()).toEqual(["queued"]);

  expect(await a.run(["admin", "forget", "node3"])).toMatchObject({
    status: 0,
    stdout: "Forgot node3, and erased 1 message that this node had queued for it.\n",
    stderr: expect.stringContaining("peer settings still name node3"),
  });
  expect(await untilPeer(a, ({ node }) => node === "node3")).toMatchObject({ queued: 0 });
  expect(await codeOf(a.send("node3:", "more"))).toBe("unknown_node");
  a.setPeers([b]);
  await a.reload();
  expect(await peersOf(a)).toEqual(["node2"]);
});

test("a node that is running behind a hub is known again at once", async () => {
  const [, leaf] = (await startCluster(3, { topology: "star" })).nodes;
  await untilNodes(leaf, "node1,node2,node3");
  await leaf.call("admin.forget", { nodes: ["node3"] });
  await untilNodes(leaf, "node1,node2,node3");
  await leaf.call("send", { to: "node3:", text: "still there", wait: true });
});

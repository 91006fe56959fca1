import { userInfo } from "node:os";
import { expect, test } from "vitest";
import { peerSchema, statusSchema } from "../../src/protocol/api/results.js";
import { messageSchema } from "../../src/protocol/model/message.js";
import { Cluster, startCluster, startNode, until } from "../support/cluster.js";
import { codeOf, listen, numbered, sendAll, untilPeer, untilTexts } from "./probes.js";

const me = userInfo().username;

test("three nodes end with the same room in the same order", async () => {
  const { nodes } = await startCluster(3);
  await Promise.all(nodes.map((node) => sendAll(node, "#ops", numbered(node.name, 200))));
  for (const node of nodes) await until(async () => (await node.history("#ops")).length === 600);
  const [first, ...rest] = await Promise.all(nodes.map((node) => node.texts("#ops")));
  for (const texts of rest) expect(texts).toEqual(first);
  expect(first.filter((text) => text.startsWith("node2"))).toEqual(numbered("node2", 200));

  const [a] = nodes;
  const sent = await a.call("send", { to: "OPS", text: "x".repeat(1024 * 1024), level: "warn", wait: true });
  expect(messageSchema.strict().parse(sent)).toMatchObject({
    from: `${me}@node1`,
    to: "#ops",
    level: "warn",
  });
  for (const node of nodes) expect((await node.call("message", { id: sent.id })).text).toBe(sent.text);
  expect(statusSchema.strict().parse(await a.call("status", {}))).toMatchObject({
    peers: { up: 2, total: 2 },
    store: { messages: 601 },
  });
  const peer = await untilPeer(a, ({ node, rttUs, queued }) => node === "node2" && rttUs > 0 && queued === 0);
  expect(peerSchema.strict().parse(peer)).toMatchObject({
    transport: "tcp",
    address: nodes[1].address,
    error: null,
  });
});

test("a message is relayed along a chain, outlives its sender, and can be waited for beyond the neighbours", async () => {
  const [a, b, c] = (await startCluster(3, { topology: "chain" })).nodes;
  await until(async () => (await a.call("nodes", {})).nodes.includes("node3"));
  await a.call("send", { to: "#ops", text: "far", wait: ["node3"] });
  expect(await c.texts("#ops")).toEqual(["far"]);

  await c.stop();
  await a.call("send", { to: "#ops", text: "last words", wait: true });
  await a.kill();
  await c.start();
  await untilTexts(c, "#ops", ["far", "last words"]);
  expect((await b.call("who", {})).people).toEqual([]);
});

test("a message for one node makes its own link, and is stored on its two ends only", async () => {
  const [hub, b, c] = (await startCluster(3, { topology: "star" })).nodes;
  await until(async () => (await b.call("nodes", {})).nodes.includes("node3"));
  await b.call("send", { to: "node3:", text: "between us", wait: true });
  await b.call("send", { to: "#ops", text: "for all", wait: 2 });
  expect(await c.texts()).toEqual(["between us", "for all"]);
  expect((await hub.call("status", {})).store.messages).toBe(1);
  expect(await codeOf(b.call("send", { to: "node3:", text: "x", wait: ["node1"] }))).toBe("invalid");
});

test("a message for a node that is down shows as queued, also after a restart, until it arrives", async () => {
  const [a, b] = (await startCluster(2)).nodes;
  await a.call("send", { to: "node2:", text: "first", wait: true });
  await b.stop();
  const error = await a
    .call("send", { to: "node2:", text: "later", wait: true, timeoutMs: 50 })
    .catch((e) => e);
  expect(error).toMatchObject({ code: "timeout", data: { missing: ["node2"] } });
  const { id } = error.data.message;
  await a.restart();
  expect(await a.call("delivery", { ids: [id] })).toEqual({ queued: [id] });
  await untilPeer(a, ({ node, queued, state }) => node === "node2" && queued === 1 && state === "down");
  await b.start();
  expect(await a.call("wait", { id })).toEqual({ nodes: ["node2"] });
  expect(await a.call("delivery", { ids: [id] })).toEqual({ queued: [] });
  expect(await b.texts("node1:")).toEqual(["first", "later"]);
});

test("with no link up, a wait ends with the first node to come", async () => {
  const cluster = new Cluster();
  const a = await cluster.add();
  const sending = a.call("send", { to: "#ops", text: "anyone?", wait: true });
  const b = await cluster.add({ peers: [a] });
  await sending;
  expect(await b.texts("#ops")).toEqual(["anyone?"]);
});

test("who lists the people with a subscription, on every node, until they leave", async () => {
  const [a, , c] = (await startCluster(3, { topology: "chain" })).nodes;
  await listen(await c.connect(), { present: false });
  const client = await a.connect();
  await listen(client);
  const people = async () => (await c.call("who", {})).people;
  await until(async () => (await people()).length > 0);
  expect(await people()).toEqual([{ user: me, node: "node1" }]);
  client.close();
  await until(async () => (await people()).length === 0);
});

test("a once-key gives the first message back: in one batch, after a crash, and only for its target", async () => {
  const node = await startNode();
  const send = (to, text) => node.call("send", { to, text, once: "job-7" });
  const [first, second] = await Promise.all([send("#ops", "one"), send("#ops", "two")]);
  expect(second).toEqual({ ...first, duplicate: true });
  await node.kill();
  await node.start();
  expect(await send("ops", "three")).toEqual({ ...first, duplicate: true });
  expect((await send("#dev", "four")).duplicate).toBeUndefined();
  const brief = () => node.call("send", { to: "#ops", text: "brief", once: "line", keepOnceMs: 1 });
  await brief();
  await until(async () => !(await brief()).duplicate);
  expect(await node.texts("#ops")).toEqual(["one", "brief", "brief"]);
});

test("a target that looks like a typing mistake is refused with a suggestion", async () => {
  const node = await new Cluster().add({ name: "login", peers: ["localhost:1"] });
  const refusal = (to) => node.send(to, "secret").catch((error) => error);
  expect(await refusal("logni:")).toMatchObject({ code: "unknown_node", data: { suggestion: "login" } });
  expect(await refusal("daemon")).toMatchObject({
    code: "ambiguous_target",
    data: { suggestion: "@daemon" },
  });
  expect(await refusal("LOGIN")).toMatchObject({ code: "ambiguous_target", data: { suggestion: "login:" } });
  for (const [to, suggestion] of [
    ["login:/tmp/x", "login:"],
    ["login.cluster.example", "login:"],
    ["ops,dev", undefined],
    ["@daemon,@bin", undefined],
    ["@Daemon", "@daemon"],
    ["Daemon@login", "daemon@login"],
    ["@login", "login:"],
    ["@daemon@login", "daemon@login"],
  ]) {
    const { code, data } = await refusal(to);
    expect([code, data.suggestion], to).toEqual(["ambiguous_target", suggestion]);
  }
  await expect(node.call("ping", { node: "login" })).rejects.toThrow(/is this node/);
  expect(await node.texts()).toEqual([]);
  await node.send("localhost:", "configured, though never seen");
  for (const to of ["#daemon", "#ops,dev", "v1.2", "@Elsewhere", "@someone@corp.example"])
    await node.send(to, "meant");
  expect((await node.send("daemon", "now a room")).to).toBe("#daemon");
});

test("sends keep their order when the first must look up a new room's name", async () => {
  const node = await startNode();
  await sendAll(node, "fresh", numbered("line", 50));
  expect(await node.texts("#fresh")).toEqual(numbered("line", 50));
});

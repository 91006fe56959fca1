import { rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { consumerName } from "../../src/integrations/nats/subjects.js";
import { freePort, startCluster, startNode, until } from "../support/cluster.js";
import { arrival, NatsServer, outsider, spawnBridge, startBridge, startNats } from "./nats.js";

const local = (name: string) => startNode({ name, keys: "local" });

async function twoClusters(rooms = ["ops"], config = "") {
  const [server, east, west] = await Promise.all([startNats(config), local("e1"), local("w1")]);
  const bridges = await Promise.all([
    startBridge(east, server.url, ["east", ...rooms]),
    startBridge(west, server.url, ["west", ...rooms]),
  ]);
  return { server, east, west, bridges, ...(await outsider(server)) };
}

test("messages, edits, deletes and files' names cross once; other rooms and direct messages stay", async () => {
  const { east, west, stored } = await twoClusters();
  const { user } = await east.call("status", {});
  for (const to of [`@${user}`, "e1:", "#private"]) await east.send(to, "secret");
  const sent = await east.call("send", { to: "#ops", text: "10%", level: "warn" });
  const imported = await arrival(west, "10%");
  expect(imported).toMatchObject({
    from: sent.from,
    to: "#ops",
    level: "warn",
    time: sent.time,
    via: "east",
  });

  await east.call("send", { to: "#ops", text: "90%", replace: sent.id });
  expect((await arrival(west, "90%")).id).toBe(imported.id);
  const client = await west.connect();
  await client.send("#ops", "results", {
    file: { upload: await client.upload([Buffer.alloc(2048)]), name: "run.csv" },
  });
  expect((await arrival(east, "results\n[file: run.csv, 2 KiB]")).file).toBeUndefined();
  await east.call("delete", { id: sent.id });
  await until(async () => (await west.call("message", { id: imported.id })).deleted);

  await arrival(east, (await west.send("#ops", "last")).text);
  expect(await stored()).toMatchObject([
    { subject: "rdma-chat.ops.east", id: sent.id, text: "10%" },
    { subject: "rdma-chat.ops.east", replaces: sent.id, text: "90%" },
    { subject: "rdma-chat.ops.west", text: "results", file: { name: "run.csv", size: 2048 } },
    { subject: "rdma-chat.ops.east", replaces: sent.id, deleted: true },
    { subject: "rdma-chat.ops.west", text: "last" },
  ]);
  expect(await west.texts()).not.toContain("secret");
});

test("rooms named like wildcards are just rooms", async () => {
  const rooms = ["#*", "#>", "#a.b", "#a", "#grüße"];
  const { east, west } = await twoClusters(rooms);
  for (const room of rooms) await east.send(room, `in ${room}`);
  for (const room of rooms) await arrival(west, `in ${room}`);
  for (const room of rooms) expect(await west.texts(room)).toEqual([`in ${room}`]);
});

test("any NATS program can post; what is malformed is logged and skipped", async () => {
  const { west, bridges, post, manager } = await twoClusters(["ops"], "max_payload: 16MB");
  const bad = [
    "",
    "swordfish",
    "null",
    `${"[".repeat(1e6)}`,
    { text: 7 },
    { text: "" },
    { text: "x", level: "loud" },
    { text: "x", time: "yesterday" },
    { text: "x", from: "two words" },
    { deleted: true },
    { text: "x".repeat(2 ** 20 + 1) },
    { text: "x", padding: "x".repeat(9e6) },
  ];
  for (const payload of bad) await post("rdma-chat.ops.ci", payload);
  await post("rdma-chat.ops.CI", { text: "x" });
  for (const _ of [1, 2]) await post("rdma-chat.ops.ci", { text: "twice" });
  for (const _ of [1, 2]) await post("rdma-chat.ops.ci", { id: "7", text: "once" });
  const { seq } = await post("rdma-chat.ops.ci", { from: "jenkins", text: "built", level: null, later: 1 });

  expect(await arrival(west, "built")).toMatchObject({ via: "ci", from: expect.stringMatching(/^jenkins/) });
  expect(await west.texts()).toEqual(["twice", "twice", "once", "built"]);
  const name = consumerName({ stream: "rdma-chat", cluster: "west", room: "#ops" });
  await until(async () => (await manager.consumers.info("rdma-chat", name)).ack_floor.stream_seq === seq);
  const skipped = bridges[1].json.filter(({ event }) => event === "skipped").map(({ sequence }) => sequence);
  expect(skipped.toSorted((a, b) => a - b)).toEqual(
    Array.from({ length: bad.length + 1 }, (_, at) => at + 1),
  );
  expect(bridges[1].stdout).not.toContain("swordfish");
});

test("an edit that comes before its original is the text that stays visible", async () => {
  const { west, post } = await twoClusters();
  await post("rdma-chat.ops.ci", { id: "b", replaces: "a", text: "90%" });
  await post("rdma-chat.ops.ci", { id: "a", text: "10%" });
  await post("rdma-chat.ops.ci", { from: "other", replaces: "a", text: "not mine to edit" });
  await post("rdma-chat.ops.ci", { text: "end" });
  await arrival(west, "end");
  expect(await west.texts()).toEqual(["90%", "end"]);
});

test("a message too large for the server crosses shortened, and says so", async () => {
  const { east, west, stored } = await twoClusters(["ops"], "max_payload: 8KB");
  await east.send("#ops", "😀".repeat(262_144));
  await arrival(west, (await east.send("#ops", "next")).text);
  expect((await west.texts())[0]).toMatch(/^(😀){1900,}\n\[shortened from 1 MiB\]$/u);
  expect((await stored())[0]).toMatchObject({ shortened: true });
});

test("nothing is acknowledged before the daemon has it, and what a killed bridge left unacknowledged comes first", async () => {
  const { server, west, bridges, post, manager } = await twoClusters();
  const name = consumerName({ stream: "rdma-chat", cluster: "west", room: "#ops" });
  const consumer = () => manager.consumers.info("rdma-chat", name);
  await until(async () => (await consumer()).num_waiting > 0);
  west.freeze();
  for (const text of ["1", "2"]) await post("rdma-chat.ops.ci", { text });
  await until(async () => (await consumer()).num_ack_pending === 2);
  await Promise.all([bridges[1].kill(), west.kill()]);
  expect((await consumer()).ack_floor.stream_seq).toBe(0);
  await post("rdma-chat.ops.ci", { text: "3" });
  await startBridge(await west.start(), server.url, ["west", "ops"]);
  await arrival(west, "3");
  expect(await west.texts()).toEqual(["1", "2", "3"]);
});

test("deliveries that are lost while the bridge runs are fetched again, in order", async () => {
  const { server, west, bridges, post, manager } = await twoClusters();
  const name = consumerName({ stream: "rdma-chat", cluster: "west", room: "#ops" });
  await until(async () => (await manager.consumers.info("rdma-chat", name)).num_waiting > 0);
  // The server takes turns between waiting readers, so this one gets every other message and drops it.
  const { nats } = await outsider(server);
  const astray = nats.subscribe("astray");
  nats.publish(`$JS.API.CONSUMER.MSG.NEXT.rdma-chat.${name}`, "3", { reply: "astray" });
  await nats.flush();
  const texts = Array.from({ length: 10 }, (_, at) => `m${at}`);
  for (const text of texts) await post("rdma-chat.ops.ci", { text });
  await arrival(west, "m9");
  expect([astray.getReceived(), await west.texts()]).toEqual([3, texts]);
  expect(bridges[1].stdout).not.toContain("retrying");
});

test("it waits for a late server, shares what was stored, and refills a server that lost everything", async () => {
  const server = new NatsServer(await freePort());
  const [east, west] = await Promise.all([local("e1"), local("w1")]);
  await east.send("#ops", "early");
  await east.call("delete", { id: (await east.send("#ops", "regret")).id });
  const bridge = spawnBridge(east, server.url, ["east", "ops"]);
  await bridge.waitFor(/Cannot reach NATS at 127.0.0.1:\d+, and will keep trying: connection refused/);
  await startBridge(west, (await server.start()).url, ["west", "ops"]);
  await arrival(west, "early");
  await server.kill();
  rmSync(join(server.dir, "jetstream"), { recursive: true });
  await east.send("#ops", "late");
  await server.start();
  await arrival(west, "late");
  expect(await west.texts()).toEqual(["early", "late"]);
  bridge.signal("SIGTERM");
  expect((await bridge.exited).status).toBe(0);
});

test("a second node may not share the same room, but may take over", async () => {
  const [server, west, { nodes }] = await Promise.all([startNats(), local("w1"), startCluster(2)]);
  const [one, two] = nodes;
  await startBridge(west, server.url, ["west", "ops"]);
  const first = await startBridge(one, server.url, ["east", "ops"]);
  await arrival(west, (await two.send("#ops", "out")).text);
  await arrival(two, (await west.send("#ops", "in")).text);
  const { manager } = await outsider(server);
  const consumer = () =>
    manager.consumers.info("rdma-chat", consumerName({ stream: "rdma-chat", cluster: "east", room: "#ops" }));
  await until(async () => (await consumer()).ack_floor.stream_seq === 2);
  const refused = await spawnBridge(two, server.url, ["east", "ops"]).exited;
  expect(refused).toMatchObject({ status: 2, stderr: expect.stringContaining("by the bridge on node1") });

  await first.kill();
  await until(async () => (await consumer()).num_waiting === 0);
  await startBridge(two, server.url, ["east", "ops"]);
  await arrival(west, (await one.send("#ops", "out again")).text);
  await arrival(one, (await west.send("#ops", "in again")).text);
  for (const node of [one, west]) expect(await node.texts()).toEqual(["out", "in", "out again", "in again"]);
});

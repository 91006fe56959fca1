import { expect, test } from "vitest";
import { Cluster, canSwitchUser, startCluster, startNode, until } from "../support/cluster.js";
import { codeOf, listen, numbered, rawClient, sendAll } from "./probes.js";

const storeOf = async (node) => (await node.call("status", {})).store;
const kilobyte = "k".repeat(1000);

test("old messages and their files go, and do not come back from a peer that keeps them", async () => {
  const cluster = new Cluster();
  const long = await cluster.add();
  const short = await cluster.add({ peers: [long], args: ["--retain", "1s"] });
  const client = await long.connect();
  const file = { upload: await client.upload([Buffer.from("data")]), name: "data" };
  await client.send("#ops", "old", { file, wait: true });
  await until(async () => (await storeOf(short)).messages === 0);
  expect(await storeOf(short)).toMatchObject({ bytes: 0, fileBytes: 0 });

  short.args = [];
  await short.restart();
  await long.call("send", { to: "#ops", text: "new", wait: ["node2"] });
  expect([await short.texts(), await long.texts()]).toEqual([["new"], ["old", "new"]]);
  expect((await short.call("status", {})).gaps).toEqual([]);
});

test("the store stays within its size; a pruned cursor is an error, and a newcomer sees the gap", async () => {
  const cluster = new Cluster();
  const node = await cluster.add({ args: ["--retain-size", "1MB"] });
  const quiet = await node.send("#quiet", "only one");
  const [first] = await sendAll(node, "#ops", numbered(kilobyte, 2000));
  await until(async () => (await storeOf(node)).bytes <= 1_000_000);
  const kept = await node.texts();
  expect(kept.length).toBeGreaterThan(800);
  expect(kept).toEqual(numbered(kilobyte, 2000).slice(-kept.length));

  const error = await node.call("subscribe", { after: first.cursor }).catch((e) => e);
  expect(error.code).toBe("bad_cursor");
  const seen = await listen(await node.connect(), { after: error.data.resume });
  await until(() => seen.length === kept.length);
  await node.call("subscribe", { to: "#quiet", after: quiet.cursor });

  const totals = await storeOf(node);
  await node.kill();
  await node.start();
  expect(await storeOf(node)).toMatchObject({ messages: totals.messages, bytes: totals.bytes });

  const newcomer = await cluster.add({ peers: [node] });
  await until(async () => (await storeOf(newcomer)).messages === kept.length);
  expect((await newcomer.call("status", {})).gaps).toMatchObject([
    { node: "node1", missed: 2001 - kept.length },
  ]);
});

test("a reader that retention has overtaken is told, and nothing is skipped in silence", async () => {
  const node = await startNode({ args: ["--retain-size", "1MB"] });
  const reader = await rawClient(node.socket);
  reader.request(1, "subscribe");
  await reader.answer(1);
  reader.socket.pause();
  await sendAll(node, "#ops", numbered(kilobyte, 4000));
  await until(async () => (await storeOf(node)).bytes <= 1_000_000);
  reader.socket.resume();
  await until(() => reader.lines.at(-1).method === "lost");
  const texts = reader.lines.slice(1, -1).map(({ params }) => params.text);
  expect(texts).toEqual(numbered(kilobyte, texts.length));
});

test.runIf(canSwitchUser)(
  "a flooding user is stopped at their share, and pushes out nobody else's messages",
  async () => {
    const [node] = (await startCluster(1, { args: ["--retain-size", "1MB"] })).nodes;
    const [victim, flooder] = [await node.connect({ user: "bin" }), await node.connect({ user: "daemon" })];
    await victim.send("#ops", "precious");
    const outcomes = await Promise.all(
      numbered(kilobyte, 3000).map((text) => codeOf(flooder.send("#flood", text))),
    );
    expect(new Set(outcomes)).toEqual(new Set(["no error", "limit"]));
    expect((await storeOf(node)).bytes).toBeLessThan(500_200);
    await victim.send("#ops", "still welcome");
    expect(await node.texts("#ops")).toEqual(["precious", "still welcome"]);

    await flooder.call("delete", { id: (await node.history("#flood"))[0].id });
    await flooder.call("delete", { id: (await node.history("#flood"))[1].id });
    await flooder.send("#flood", "room again");
  },
);

import { readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import Database from "better-sqlite3";
import { expect, test } from "vitest";
import { Cluster, canSwitchUser, cleanUp, startNode, until } from "../support/cluster.js";
import { codeOf, filesHolding, numbered, sendAll, untilTexts } from "./probes.js";

const MiB = 1024 * 1024;
const storeOf = async (node) => (await node.call("status", {})).store;
const sizeOf = (node, name) => statSync(join(node.stateDir, name)).size;

function openStore(node) {
  const db = new Database(join(node.stateDir, "messages.db"), { readonly: true });
  cleanUp(() => db.close());
  return db;
}

function counterOf(node, table) {
  const count = openStore(node).prepare(`SELECT count(*) FROM ${table}`).pluck();
  return () => count.get();
}

async function twoUsers(retainSize) {
  const node = await startNode({ args: ["--retain-size", retainSize] });
  return [node, await node.connect({ user: "bin" }), await node.connect({ user: "daemon" })];
}

test("a flood of lines keeps the WAL and the database small, and old once-keys make room", async () => {
  const node = await startNode({ args: ["--retain-size", "1MiB"] });
  let largestWal = 0;
  const watch = setInterval(() => {
    largestWal = Math.max(largestWal, sizeOf(node, "messages.db-wal"));
  }, 2);
  cleanUp(() => clearInterval(watch));
  const lines = numbered("line", 40_000);
  expect(
    (await node.run(["send", "#a", "--once", "flood", "--lines"], { input: lines.join("\n") })).status,
  ).toBe(0);
  const keys = counterOf(node, "once_keys");
  await until(async () => (await storeOf(node)).bytes <= MiB && keys() < 9000);
  expect(largestWal).toBeLessThan(32 * MiB);
  expect(sizeOf(node, "messages.db")).toBeLessThan(12 * MiB);
  const kept = await node.texts();
  expect(kept.length).toBeGreaterThan(5000);
  expect(kept).toEqual(lines.slice(-kept.length));
  expect(keys()).toBeGreaterThanOrEqual(kept.length);
});

test.runIf(canSwitchUser)(
  "while a checkpoint waits, a heavy writer waits too, and a light one does not",
  async () => {
    const [node, light, heavy] = await twoUsers("1GiB");
    await light.send("#ops", "first");
    const reader = openStore(node);
    reader.exec("BEGIN; SELECT * FROM entries");
    let answered = 0;
    const texts = numbered("x".repeat(500_000), 80);
    const flood = Promise.all(texts.map((text) => heavy.send("#flood", text).then(() => answered++)));
    await until(async () => (await node.call("status", {})).warnings.join().includes("checkpoint"));
    await light.send("#ops", "not held up");
    expect(answered).toBeLessThan(40);
    expect(sizeOf(node, "messages.db-wal")).toBeLessThan(24 * MiB);

    reader.exec("COMMIT");
    await flood;
    expect((await node.texts("#flood")).map((text) => text.slice(-3))).toEqual(
      texts.map((text) => text.slice(-3)),
    );
    expect((await node.call("status", {})).warnings).toEqual([]);
  },
);

test("once-keys go as soon as they have expired", async () => {
  const node = await startNode();
  await node.call("send", { to: "#ops", text: "kept", once: "long" });
  await Promise.all(
    numbered("key", 2500).map((once) => node.call("send", { to: "#ops", text: "x", once, keepOnceMs: 1 })),
  );
  const keys = counterOf(node, "once_keys");
  await until(() => keys() === 1);
  expect((await node.call("send", { to: "#ops", text: "again", once: "long" })).text).toBe("kept");
});

test.runIf(canSwitchUser)("deleting frees the user's share, and pushes out nobody's messages", async () => {
  const [node, other, owner] = await twoUsers("1MB");
  const precious = numbered("p".repeat(800), 500);
  await Promise.all(precious.map((text) => other.send("#ops", text)));
  const fill = async () => {
    const outcomes = await Promise.allSettled(numbered("n", 3200).map((text) => owner.send("#mine", text)));
    expect(outcomes.at(-1).reason.code).toBe("limit");
    return outcomes.flatMap(({ value }) => value?.id ?? []);
  };
  const ids = await fill();
  const before = (await storeOf(node)).bytes;
  await Promise.all(ids.map((id) => owner.call("delete", { id })));
  expect((await storeOf(node)).bytes).toBeLessThan(before - 499_000);

  const more = await fill();
  expect(more.length).toBeGreaterThan(0.99 * ids.length);
  await Promise.all(more.map((id) => owner.call("delete", { id })));
  await expect(owner.send("#mine", "x".repeat(50_000))).rejects.toThrow(/rows that deleted messages leave/);
  expect(await node.texts("#ops")).toEqual(precious);

  const totals = await storeOf(node);
  await node.kill();
  await node.start();
  expect(await storeOf(node)).toMatchObject({ messages: totals.messages, bytes: totals.bytes });
});

test("the space of deleted messages is used again", async () => {
  const node = await startNode();
  for (let round = 0; round < 10; round++) {
    const sent = await sendAll(node, "#ops", numbered("x".repeat(3000), 100));
    await Promise.all(sent.map(({ id }) => node.call("delete", { id })));
  }
  await node.stop();
  expect(sizeOf(node, "messages.db")).toBeLessThan(1.5 * MiB);
});

test.runIf(canSwitchUser)(
  "a progress line can be updated without end, and a newcomer sees no gap",
  async () => {
    const cluster = new Cluster({ args: ["--retain-size", "1MiB"] });
    const node = await cluster.add();
    await (await node.connect({ user: "bin" })).send("#ops", "precious");
    const { id } = await node.send("#ops", "step");
    const input = numbered("step", 15_000).join("\n");
    expect(await node.run(["send", "#ops", "--lines", "--replace", id], { input })).toMatchObject({
      status: 0,
    });
    const newcomer = await cluster.add({ peers: [node] });
    await node.call("send", { to: "#ops", text: "done", replace: id, wait: 1 });
    for (const each of cluster.nodes) {
      expect(await each.texts()).toEqual(["precious", "done"]);
      expect(counterOf(each, "entries")()).toBe(35);
    }
    expect((await newcomer.call("status", {})).gaps).toEqual([]);
  },
);

test("expired text leaves every file of a quiet node", async () => {
  const node = await startNode({ args: ["--retain", "1h"] });
  await sendAll(node, "#ops", numbered("zzexpiredzz", 20));
  expect((await node.call("history", { search: "zzexpiredzz" })).messages).toHaveLength(20);
  expect(filesHolding(node, "expiredzz")).not.toEqual([]);
  node.args = ["--retain", "1s"];
  await node.restart();
  await node.send("#ops", "zzexpiredzz too");
  await until(() => filesHolding(node, "expiredzz").length === 0);
});

test("no copy of a deleted text is left where blanks were merged around it", async () => {
  const node = await startNode();
  const { id } = await node.send("#ops", "step");
  let seed = 1;
  const below = (bound) => {
    seed = (seed * 48_271) % 2_147_483_647;
    return seed % bound;
  };
  const sent = await Promise.all(
    Array.from({ length: 6000 }, (_, n) =>
      below(4) === 0
        ? node.send("#ops", `<${n}>`.repeat(1 + below(below(4) ? 30 : 300)))
        : node.call("send", { to: "#ops", text: `step ${n}`, replace: id }),
    ),
  );
  const secrets = sent.filter(({ replaces }) => !replaces).map((message) => [below(1e6), message.id]);
  await Promise.all(secrets.sort(([a], [b]) => a - b).map(([, id]) => node.call("delete", { id })));
  await node.stop();
  expect(readFileSync(join(node.stateDir, "messages.db"), "latin1").match(/<\d+><\d+>/g)).toBeNull();
  expect(openStore(node).pragma("integrity_check", { simple: true })).toBe("ok");
});

test("a message outlives pruning for as long as it is being revised, and a newcomer can revise it too", async () => {
  const cluster = new Cluster();
  const node = await cluster.add({ args: ["--retain-size", "100kB"] });
  const { id } = await node.send("#job", "zzfirstzz");
  const flood = async (count) => {
    await sendAll(node, "#ops", numbered("x".repeat(840), count));
    await until(async () => (await storeOf(node)).bytes <= 100_000);
  };
  for (const text of numbered("step", 4)) {
    await node.call("send", { to: "#job", text, replace: id });
    await flood(60);
    expect(await node.history("#job")).toMatchObject([{ id, text }]);
  }
  await until(() => filesHolding(node, "zzfirstzz").length === 0);

  const newcomer = await cluster.add({ peers: [node] });
  await node.call("send", { to: "#ops", text: "caught up", wait: 1 });
  await newcomer.call("send", { to: "#job", text: "from afar", replace: id });
  await untilTexts(node, "#job", ["from afar"]);
  if (canSwitchUser) {
    const stranger = await newcomer.connect({ user: "bin" });
    expect(await codeOf(stranger.call("delete", { id }))).toBe("forbidden");
  }
  await newcomer.call("delete", { id });
  await untilTexts(node, "#job", [""]);
  await until(() => cluster.nodes.every((each) => filesHolding(each, "from afar").length === 0));

  await flood(120);
  expect(await node.history("#job")).toEqual([]);
  expect((await storeOf(node)).messages).toBe((await node.texts()).length);
});

test("a message shows the newest file that any of its revisions has", async () => {
  const node = await startNode();
  const client = await node.connect();
  const file = async (name) => ({ upload: await client.upload([Buffer.from(name)]), name });
  const { id } = await client.send("#ops", "first", { file: await file("a.bin") });
  await client.send("#ops", "second", { replace: id, file: await file("b.bin") });
  for (const text of numbered("text", 40)) await client.send("#ops", text, { replace: id });
  expect(await node.history()).toMatchObject([{ text: "text 39", file: { name: "b.bin" } }]);
  expect(atob((await client.call("file.read", { id, offset: 0 })).data)).toBe("b.bin");
});

import { mkdirSync, readdirSync, readFileSync, rmSync, statSync, truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import Database from "better-sqlite3";
import { expect, test } from "vitest";
import { connect } from "../../src/client/index.js";
import {
  Cluster,
  canSwitchUser,
  daemonBin,
  freePort,
  Program,
  spawnDaemon,
  startNode,
  until,
} from "../support/cluster.js";
import { codeOf, listen, numbered, sendAll, untilTexts } from "./probes.js";

const statusOf = (node) => node.call("status", {});
const repair = (node) => spawnDaemon([...node.flags, "--repair"]).exited;
const pathOf = (node) => join(node.stateDir, "messages.db");
const texts = numbered("m".repeat(200), 600).map((text) => `${text}.`);

/** Overwrites the page that holds this text, or the first page of this table or index. */
function damage(node, { text, table }) {
  const bytes = readFileSync(pathOf(node));
  const db = new Database(pathOf(node));
  const root = db
    .prepare("SELECT rootpage - 1 FROM sqlite_schema WHERE name = ?")
    .pluck()
    .get(table ?? "");
  db.close();
  const page = root ?? Math.floor(bytes.indexOf(text) / 4096);
  writeFileSync(pathOf(node), bytes.fill(0xa5, page * 4096, (page + 1) * 4096));
  return bytes;
}

/** Mounts a partition on the node's state folder and runs `command`, in which "$@" stands for the daemon. */
function runOnPartition(node, size, command) {
  mkdirSync(node.stateDir);
  const script = `mount -t tmpfs -o size=${size},mode=700 tmpfs "$0" && ${command}`;
  const namespaces = process.getuid() === 0 ? "-m" : "-rm";
  // biome-ignore format: one command
  const shell = new Program("unshare", [namespaces, "sh", "-c", script, node.stateDir, process.execPath, daemonBin, ...node.flags]);
  return { shell, folder: `/proc/${shell.pid}/root${node.stateDir}` };
}

async function startOnPartition(size, args) {
  const node = await startNode({ start: false, args });
  const { shell, folder } = runOnPartition(node, size, 'exec "$@"');
  await shell.waitFor(/"event":"ready"/);
  return [node, folder];
}

/** Sends the texts, and waits until a peer has them all. */
async function replicateTexts(node) {
  const sent = await sendAll(node, "#ops", texts);
  await node.call("wait", { id: sent.at(-1).id, for: 1 });
}

/** Sends until the store refuses. */
async function fill(node, text) {
  const ids = [];
  for (;;) {
    const outcomes = await Promise.allSettled(numbered(text, 50).map((each) => node.send("#ops", each)));
    ids.push(...outcomes.flatMap(({ value }) => value?.id ?? []));
    const refusal = outcomes[0].reason;
    if (refusal) return { ids, refusal };
  }
}

test("a store that has filled its partition can be searched, takes deletes, and then takes messages again", async () => {
  const [node] = await startOnPartition("16m");
  await node.send("#ops", "needle");
  const large = await node.send("#ops", "y".repeat(1024 * 1024));
  const { ids, refusal } = await fill(node, "x".repeat(10_000));
  expect(refusal).toMatchObject({ code: "storage", message: expect.stringContaining("disk is full") });
  expect(ids.length).toBeGreaterThan(900);
  expect((await statusOf(node)).store.error).toContain("full");
  expect((await node.call("history", { search: "needle" })).messages).toHaveLength(1);

  for (const id of [large.id, ...ids.slice(0, 300)]) await node.call("delete", { id });
  expect((await statusOf(node)).store.error).toBeNull();
  expect((await fill(node, "z".repeat(10_000))).ids.length).toBeGreaterThan(300);
});

test.each(["itself", "another program"])(
  "on a partition that %s has filled, the store prunes and recovers",
  async (who) => {
    const [node, folder] = await startOnPartition("12m", ["--retain", "4s"]);
    await sendAll(node, "#ops", numbered("x".repeat(10_000), 200));
    if (who !== "itself")
      expect(() => writeFileSync(join(folder, "filler"), Buffer.alloc(12 << 20))).toThrow(/ENOSPC/);
    expect((await fill(node, "x".repeat(100_000))).refusal.code).toBe("storage");
    await until(async () => (await statusOf(node)).store.messages === 0);
    rmSync(join(folder, "filler"), { force: true });
    await node.send("#ops", "x".repeat(500_000));
    expect((await statusOf(node)).store.error).toBeNull();
  },
);

test("a daemon starts on a partition that was filled while it was stopped, or else says that it is full", async () => {
  const node = await startNode({ start: false });
  // The shell keeps the partition mounted, and starts the daemon for each line that it reads.
  const loop = 'while read -r _; do "$@" </dev/null; echo "exit $?"; done';
  const { shell, folder } = runOnPartition(node, "16m", loop);
  const fillPartition = (name) =>
    expect(() => writeFileSync(join(folder, name), Buffer.alloc(16 << 20))).toThrow(/ENOSPC/);
  async function runDaemon(use) {
    shell.stdout = shell.stderr = "";
    shell.child.stdin.write("\n");
    await shell.waitFor(/"event":"ready"/);
    const client = await connect({ socket: node.socket });
    const { pid } = await client.call("status", {});
    try {
      await use(client);
    } finally {
      client.close();
      process.kill(pid);
    }
    await shell.waitFor(/exit 0/);
  }

  await runDaemon((client) => client.send("#ops", "kept"));
  fillPartition("first");
  await runDaemon(async (client) => {
    const { messages } = await client.call("history", { search: "kept" });
    expect(messages).toMatchObject([{ text: "kept" }]);
    expect(await codeOf(client.send("#ops", "refused"))).toBe("storage");
    await shell.waitFor(/"event":"disk-full"/);
    await client.call("delete", { id: messages[0].id });
  });

  fillPartition("second");
  shell.child.stdin.write("\n");
  await shell.waitFor(/Its disk is full/);
  await shell.waitFor(/exit 1/);
  rmSync(join(folder, "first"));
  await runDaemon((client) => client.send("#ops", "accepted"));
});

test("a damaged page is reported, and the rest is served to readers and peers", async () => {
  const cluster = new Cluster();
  const metrics = `127.0.0.1:${await freePort()}`;
  const node = await cluster.add({ args: ["--metrics", metrics] });
  const sent = await sendAll(node, "#ops", texts);
  await node.stop();
  damage(node, { text: texts[300] });
  await node.start();
  const status = await statusOf(node);
  expect(status).toMatchObject({ store: { damaged: true }, warnings: [expect.stringContaining("--repair")] });
  expect(node.logs.filter(({ event }) => event === "store-damaged")).toHaveLength(1);
  expect(await (await fetch(`http://${metrics}/metrics`)).text()).toContain("rdma_chat_store_damaged 1");

  const readable = await node.texts();
  expect(readable.length).toBeGreaterThan(580);
  expect(readable).not.toContain(texts[300]);
  const seen = await listen(await node.connect(), { oldest: true });
  await until(() => seen.length === readable.length);
  expect(await codeOf(node.call("message", { id: sent[300].id }))).toBe("not_found");
  await node.send("#ops", "still alive");
  await untilTexts(await cluster.add({ peers: [node] }), "#ops", [...readable, "still alive"]);
});

test("a node that caught up from a damaged peer says what it lacks, and gets it after the repair", async () => {
  const cluster = new Cluster();
  const origin = await cluster.add();
  const hub = await cluster.add({ peers: [origin] });
  await replicateTexts(origin);
  await hub.stop();
  damage(hub, { text: texts[300] });
  await hub.start();
  const readable = await hub.texts();
  const lacking = {
    gaps: [],
    warnings: [expect.stringMatching(`lacks ${600 - readable.length} entries.*restart`)],
  };

  const leaf = await cluster.add({ peers: [hub] });
  await origin.send("#ops", "live");
  await untilTexts(leaf, "#ops", [...readable, "live"]);
  expect(await statusOf(leaf)).toMatchObject(lacking);
  expect(leaf.logText).toContain("peer-damaged");

  // A restart that comes too early loses nothing, and holds nothing up.
  await leaf.restart();
  await origin.send("#ops", "later");
  await untilTexts(leaf, "#ops", [...readable, "live", "later"]);
  expect(await statusOf(leaf)).toMatchObject(lacking);

  await hub.stop();
  expect((await repair(hub)).status).toBe(0);
  await hub.start();
  await untilTexts(hub, "#ops", [...texts, "live", "later"]);
  await leaf.restart();
  await untilTexts(leaf, "#ops", [...texts, "live", "later"]);
  expect(await statusOf(leaf)).toMatchObject({ gaps: [], warnings: [] });
});

test("--repair keeps what is readable and the original, and the node uses no id twice", async () => {
  const node = await startNode({ user: canSwitchUser ? "daemon" : undefined });
  const client = await node.connect();
  const file = { upload: await client.upload([Buffer.from("data")]), name: "data.bin" };
  const edited = await client.send("#ops", "draft", { file, once: "key" });
  await client.send("#ops", "final", { replace: edited.id });
  await client.call("delete", { id: (await client.send("#ops", "secret")).id });
  const sent = await sendAll(node, "#ops", texts);
  await client.call("mark", { to: "#ops", read: sent[500].cursor });
  expect(await repair(node)).toMatchObject({
    status: 1,
    stderr: expect.stringMatching(/already using.*before you repair/),
  });
  await node.stop();
  expect(await repair(node)).toMatchObject({ status: 0, stdout: expect.stringContaining("not damaged") });

  const original = damage(node, { text: texts[300] });
  expect(await repair(node)).toMatchObject({
    status: 0,
    stdout: expect.stringMatching(/5[89]\d entries were salvaged/),
  });
  const aside = readdirSync(node.stateDir).filter((name) => name.startsWith("damaged-"));
  expect(aside).toHaveLength(1);
  expect(readFileSync(join(node.stateDir, aside[0], "messages.db")).equals(original)).toBe(true);

  await node.start();
  const history = await node.history();
  expect(history.slice(0, 2)).toMatchObject([
    { text: "final", file: { name: "data.bin" } },
    { deleted: true },
  ]);
  expect(history.at(-1)).toEqual(sent.at(-1));
  expect(await statusOf(node)).toMatchObject({
    store: { damaged: false, messages: history.length - 1 },
    warnings: [expect.stringMatching(/lacks \d+ entries.*asking its peers/)],
  });
  expect(atob((await node.call("file.read", { id: edited.id, offset: 0 })).data)).toBe("data");
  expect((await node.call("send", { to: "#ops", text: "again", once: "key" })).id).toBe(edited.id);
  expect((await node.call("rooms", {})).rooms.find(({ name }) => name === "#ops").read).toBe(
    sent[500].cursor,
  );
  const next = await node.send("#ops", "next");
  expect(
    sent.flatMap(({ id, cursor }) => [id, cursor]).filter((name) => [next.id, next.cursor].includes(name)),
  ).toEqual([]);
});

test.each([
  ["a page of entries", { text: texts[300] }],
  ["the last page of entries", { text: texts[599] }],
  ["an index", { table: "entries_by_id" }],
  ["the audiences", { table: "threads" }],
  ["the logs", { table: "logs" }],
  ["the header", { text: "SQLite format 3" }],
])("after damage to %s, a repaired node gets everything back from its peer", async (_, where) => {
  const cluster = new Cluster();
  const other = await cluster.add();
  const node = await cluster.add({ peers: [other] });
  await replicateTexts(node);
  await node.stop();
  damage(node, where);
  expect((await repair(node)).status).toBe(0);
  await node.start();
  await untilTexts(node, "#ops", texts);
  await node.call("send", { to: "#ops", text: "after", wait: 1 });
  expect(await other.texts()).toEqual([...texts, "after"]);
  expect(await statusOf(node)).toMatchObject({ warnings: [], gaps: [], store: { messages: 601 } });
});

test.each([
  ["the root of the entries", { table: "entries" }],
  ["the list of tables", { text: "CREATE TABLE entries" }],
])("after damage to %s, a lone node keeps the messages that SQLite cannot reach", async (_, where) => {
  const node = await startNode();
  const all = [...texts, "é".repeat(30_000), "y".repeat(4000)];
  const sent = await sendAll(node, "#ops", all);
  await node.call("send", { to: "#ops", text: "revised", replace: sent[0].id });
  await node.stop();
  damage(node, where);
  expect((await repair(node)).status).toBe(0);
  await node.start();
  expect(await node.texts()).toEqual(["revised", ...all.slice(1)]);
  expect((await node.history()).map(({ id }) => id)).toEqual(sent.map(({ id }) => id));
});

test("a repair takes what a killed daemon left in the WAL, so a deleted text does not return", async () => {
  const node = await startNode();
  const sent = await sendAll(node, "#ops", texts);
  await node.restart();
  const reader = new Database(pathOf(node), { readonly: true }).exec("BEGIN; SELECT * FROM facts");
  await node.call("delete", { id: sent[100].id });
  await node.send("#ops", "only in the WAL");
  await node.kill();
  reader.close();
  const bytes = readFileSync(pathOf(node));
  const page = Math.floor(bytes.indexOf(texts[300]) / 4096);
  writeFileSync(pathOf(node), bytes.fill(0, page * 4096, (page + 1) * 4096));
  expect((await repair(node)).stdout).toContain("could not be read");
  await node.start();
  expect(await node.texts()).toEqual(expect.arrayContaining([texts[99], "", texts[101], "only in the WAL"]));
  expect(readFileSync(pathOf(node)).includes(texts[100])).toBe(false);
});

test.each([{ table: "usage" }, { text: "SQLite format 3" }])(
  "a store that damage to %j keeps from opening is repaired at once",
  async (where) => {
    const node = await startNode();
    await sendAll(node, "#ops", texts);
    await node.stop();
    damage(node, where);
    await node.start();
    expect(await node.texts()).toEqual(texts);
    expect((await statusOf(node)).warnings).toEqual([
      expect.stringMatching(/too damaged.*The original is in/),
    ]);
  },
);

test("acknowledged messages that a shortened WAL has lost are reported", async () => {
  const node = await startNode();
  for (const text of texts.slice(0, 40)) await node.send("#ops", text);
  await node.kill();
  const wal = `${pathOf(node)}-wal`;
  truncateSync(wal, Math.floor(0.7 * statSync(wal).size));
  await node.start();
  const lost = 40 - (await node.texts()).length;
  expect(lost).toBeGreaterThan(0);
  expect((await statusOf(node)).warnings).toEqual([expect.stringContaining(`last ${lost} entries`)]);
  expect(node.logText).toContain("store-lost-writes");
});

test("what the last run left in the WAL is written again before the daemon answers", async () => {
  const node = await startNode();
  await node.send("#ops", "zzunsuredzz");
  await node.kill();
  expect(readFileSync(pathOf(node)).includes("zzunsuredzz")).toBe(false);
  await node.start();
  expect(readFileSync(pathOf(node)).includes("zzunsuredzz")).toBe(true);
  expect((await statusOf(node)).warnings).toEqual([]);
});

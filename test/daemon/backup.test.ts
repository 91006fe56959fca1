import { randomBytes } from "node:crypto";
import { existsSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { expect, test } from "vitest";
import { canSwitchUser, spawnDaemon, startCluster, startNode, tempDir, until } from "../support/cluster.js";
import { codeOf, numbered, sendAll } from "./probes.js";

const restore = (node, file, ...flags) => spawnDaemon([...node.flags, "--restore", file, ...flags]).exited;

async function backUp(node) {
  const file = join(tempDir(), "backup");
  expect(await node.run(["admin", "backup", file])).toMatchObject({ status: 0, stderr: "" });
  return file;
}

async function sendFile(node, bytes) {
  const client = await node.connect();
  return client.call("send", { to: "#files", file: { upload: await client.upload([bytes]), name: "data" } });
}

const fileOf = async (node, id) => buffer((await node.connect()).download(id));

test("a backup taken under load restores whole, and the node rejoins without reusing an id", async () => {
  const [a, b] = (await startCluster(2)).nodes;
  const bytes = randomBytes(700_000);
  const withFile = await sendFile(a, bytes);
  // The store is large enough for commits and checkpoints to fall between the steps of the copy.
  await sendAll(a, "#bulk", numbered("x".repeat(100_000), 200));
  const sent = [];
  let loaded = true;
  const load = Array.from({ length: 4 }, async () => {
    while (loaded) sent.push(await a.send("#load", `${sent.length} ${"y".repeat(2000)}`));
  });
  await until(() => sent.length > 20);
  const before = sent.map(({ id }) => id);
  const file = await backUp(a);
  const during = sent.length;
  await until(() => sent.length > during + 20);
  loaded = false;
  await Promise.all(load);
  expect(during).toBeGreaterThan(before.length);
  expect(statSync(file).mode & 0o777).toBe(0o600);
  expect(readdirSync(a.stateDir).filter((name) => name.startsWith("snapshot"))).toEqual([]);
  await a.call("wait", { id: sent.at(-1).id });
  await Promise.all([a.stop(), b.stop()]);

  a.wipe();
  expect(await restore(a, file)).toMatchObject({ status: 0, stderr: "" });
  expect((await spawnDaemon([...a.flags, "--repair"]).exited).stdout).toContain("is not damaged");
  await a.start();
  const restored = (await a.history("#load")).map(({ id }) => id);
  expect(restored).toEqual(expect.arrayContaining(before));
  expect(restored.length).toBeLessThan(sent.length);
  expect((await a.call("status", {})).store.messages).toBe(1 + 200 + restored.length);
  expect((await fileOf(a, withFile.id)).equals(bytes)).toBe(true);
  expect((await a.call("status", {})).warnings).toEqual([]);

  sent.push(await a.send("#load", "after the restore"));
  expect(new Set(sent.map(({ id }) => id)).size).toBe(sent.length);
  await b.start();
  const textsById = (messages) => Object.fromEntries(messages.map(({ id, text }) => [id, text]));
  for (const node of [a, b]) {
    await until(async () => (await node.history("#load")).length === sent.length);
    expect(textsById(await node.history("#load"))).toEqual(textsById(sent));
  }
});

test("a file that is deleted while the backup is being read is still in it", async () => {
  const node = await startNode();
  const { id } = await sendFile(node, Buffer.from("contents"));
  const chunks = [];
  for await (const chunk of (await node.connect()).backup()) {
    if (chunks.length === 0) await node.call("delete", { id });
    chunks.push(chunk);
  }
  await until(() => readdirSync(join(node.stateDir, "files")).length === 0);
  const file = join(tempDir(), "backup");
  writeFileSync(file, Buffer.concat(chunks));
  await node.stop();
  expect((await restore(node, file)).stdout).toMatch(/previous store is in .*replaced-/);
  await node.start();
  expect((await fileOf(node, id)).toString()).toBe("contents");
});

test("a token that was revoked after the backup stays revoked, even with no peer to say so", async () => {
  const node = await startNode();
  const [revoked, kept] = [await node.call("token.create", {}), await node.call("token.create", {})];
  const file = await backUp(node);
  expect(await node.run(["token", "revoke", revoked.id])).toMatchObject({ status: 0 });
  await node.stop();
  expect(await restore(node, file)).toMatchObject({ status: 0 });
  await node.start();
  const tryToken = async ({ token }) => codeOf((await node.connect()).call("authenticate", { token }));
  expect([await tryToken(revoked), await tryToken(kept)]).toEqual(["forbidden", "no error"]);
});

test("there is one backup at a time, and a client that leaves ends its own", async () => {
  const node = await startNode();
  const client = await node.connect();
  await client.call("backup.open", {});
  expect(await codeOf(node.call("backup.open", {}))).toBe("limit");
  expect(await codeOf(node.call("backup.read", {}))).toBe("not_found");
  client.close();
  await until(async () => (await codeOf(node.call("backup.open", {}))) === "no error");
});

test("the command does not overwrite a file unless it is forced to", async () => {
  const node = await startNode();
  const file = join(tempDir(), "backup");
  writeFileSync(file, "precious", { mode: 0o644 });
  expect(await node.run(["admin", "backup", file])).toMatchObject({
    status: 2,
    stderr: expect.stringContaining("--force"),
  });
  expect(readFileSync(file, "utf8")).toBe("precious");
  const { stdout } = await node.run(["admin", "backup", file, "--force", "--json"]);
  expect(JSON.parse(stdout)).toEqual({ path: file, size: statSync(file).size });
  expect(statSync(file).mode & 0o777).toBe(0o600);
  expect((await node.call("admin.log", {})).actions).toMatchObject([{ action: "backup" }]);
});

test.skipIf(!canSwitchUser)("another user cannot take one", async () => {
  const node = await startNode();
  const file = join(tempDir(), "backup");
  const socket = await node.socketAs("nobody");
  expect(await node.run(["admin", "backup", file, "--socket", socket])).toMatchObject({ status: 1 });
  expect(existsSync(file)).toBe(false);
});

test("a restore refuses a running daemon, another node, and a file that is not a whole backup", async () => {
  const node = await startNode();
  await node.send("#ops", "old");
  const file = await backUp(node);
  await node.send("#ops", "new");
  expect((await restore(node, file)).stderr).toContain("Stop it before you restore");
  await node.stop();
  expect((await restore(node, file, "--name", "other")).stderr).toContain("is a backup of node1");

  const good = readFileSync(file);
  const changed = (at: number, byte: number) => Buffer.from(good).fill(byte, at, at + 1);
  for (const [bytes, problem] of [
    [Buffer.alloc(0), "is not a backup"],
    [good.subarray(0, -1), "is incomplete"],
    [changed(5000, good[5000] ^ 1), "is damaged"],
    [changed(19, 0xff), "is damaged"],
    [changed(17, 0x32), "later release"],
    [Buffer.from(good.toString("latin1").replace("messages.db", "../sages.db"), "latin1"), "is damaged"],
  ]) {
    writeFileSync(file, bytes);
    expect(await restore(node, file)).toMatchObject({ status: 2, stderr: expect.stringContaining(problem) });
  }
  expect((await restore(node, `${file}.missing`)).stderr).toContain("no such file");
  await node.start();
  expect(await node.texts()).toEqual(["old", "new"]);
});

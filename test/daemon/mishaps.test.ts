import { execFileSync } from "node:child_process";
import { cpSync, existsSync, mkdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import {
  Cluster,
  daemonBin,
  Program,
  spawnDaemon,
  startCluster,
  startNode,
  until,
} from "../support/cluster.js";
import { numbered, sendAll, untilPeer, untilTexts } from "./probes.js";

const shiftedBy = (ms: number) => ({
  NODE_OPTIONS: `--import=${new URL("shifted-clock.js", import.meta.url)}`,
  CLOCK_SHIFT_MS: String(ms),
});
const yearMs = 365 * 86_400_000;

test("it starts over the socket that kill -9 left, and refuses a second daemon, naming the first", async () => {
  const node = await startNode();
  await node.send("#ops", "before");
  await node.kill();
  expect(existsSync(node.socket)).toBe(true);
  await node.start();

  const sameState = await spawnDaemon(node.flags).exited;
  expect(sameState).toMatchObject({ status: 1, stderr: expect.stringContaining(`pid ${node.pid}`) });
  const flags = node.flags.map((flag) => (flag === node.address ? "127.0.0.2" : flag));
  const sameSocket = await spawnDaemon([...flags, "--state-dir", join(node.dir, "other")]).exited;
  expect(sameSocket).toMatchObject({ status: 1, stderr: expect.stringContaining("already answers") });
  const samePort = await spawnDaemon([...node.flags, "--state-dir", join(node.dir, "third")]).exited;
  expect(samePort).toMatchObject({ status: 1, stderr: expect.stringContaining("port is in use") });
  expect(await node.texts()).toEqual(["before"]);
});

test("on a full disk a send fails and says why, and with room again all goes on by itself", async () => {
  const cluster = new Cluster();
  const other = await cluster.add();
  const node = await cluster.add({ peers: [other], start: false });
  mkdirSync(node.stateDir);
  const script = 'mount -t tmpfs -o size=8m,mode=700 tmpfs "$0" && exec "$@"';
  const namespaces = process.getuid() === 0 ? "-m" : "-rm";
  const daemon = new Program("unshare", [
    namespaces,
    "sh",
    "-c",
    script,
    node.stateDir,
    process.execPath,
    daemonBin,
    ...node.flags,
  ]);
  await daemon.waitFor(/"event":"ready"/);
  await node.call("send", { to: "#ops", text: "before", wait: true });

  const filler = `/proc/${daemon.pid}/root${node.stateDir}/filler`;
  expect(() => writeFileSync(filler, Buffer.alloc(9 << 20))).toThrow(/ENOSPC/);
  const large = "x".repeat(50_000);
  await expect(node.call("send", { to: "#new", text: large, once: "key" })).rejects.toMatchObject({
    code: "storage",
    message: expect.stringContaining("disk is full"),
  });
  const client = await node.connect();
  await expect(client.upload([Buffer.alloc(50_000)])).rejects.toMatchObject({ code: "storage" });
  await expect(
    other.call("send", { to: "#ops", text: large, wait: true, timeoutMs: 500 }),
  ).rejects.toMatchObject({
    data: { missing: ["node2"] },
  });
  expect((await node.call("status", {})).store).toMatchObject({
    messages: 1,
    error: expect.stringContaining("full"),
  });
  expect([await node.texts(), await other.texts("#new")]).toEqual([["before"], []]);

  rmSync(filler);
  await untilTexts(node, "#ops", ["before", large]);
  expect(
    (await node.call("send", { to: "#new", text: "after", once: "key", wait: true })).duplicate,
  ).toBeUndefined();
  expect(await other.texts()).toEqual(["before", large, "after"]);
  expect((await node.call("status", {})).store).toMatchObject({ messages: 3, error: null });
});

test.each(["wiped", "restored"])(
  "a node %s under its name is heard everywhere, and its history refills",
  async (how) => {
    const { nodes } = await startCluster(3);
    const [a] = nodes;
    await a.call("send", { to: "#ops", text: "one", wait: true });
    a.freeze();
    cpSync(a.stateDir, `${a.stateDir}.old`, { recursive: true });
    a.thaw();
    await a.call("send", { to: "#ops", text: "two", wait: true });
    await a.kill();
    a.wipe();
    if (how === "restored") renameSync(`${a.stateDir}.old`, a.stateDir);
    await a.start();
    await a.send("#ops", "three");
    for (const node of nodes) await untilTexts(node, "#ops", ["one", "two", "three"]);
  },
);

test.each([
  ["10 minutes", 600_000],
  ["a year", yearMs],
])(
  "beside a clock that is %s fast, answers stay below questions and keep their own times",
  async (_, shiftMs) => {
    const cluster = new Cluster();
    const right = await cluster.add();
    const fast = await cluster.add({ peers: [right], env: shiftedBy(shiftMs) });
    const question = await fast.call("send", { to: "#ops", text: "question", wait: true });
    await right.restart();
    const began = Date.now();
    const answer = await right.send("#ops", "answer");
    for (const node of cluster.nodes) await untilTexts(node, "#ops", ["question", "answer"]);
    expect(Date.parse(answer.time)).toBeGreaterThanOrEqual(began);
    expect(Date.parse(answer.time)).toBeLessThanOrEqual(Date.now());
    expect((await fast.history()).map(({ time }) => time)).toEqual([question.time, answer.time]);
    expect((await untilPeer(right, ({ warning }) => warning)).warning).toMatch(/clock of node2 is .* ahead/);
    expect((await untilPeer(fast, ({ warning }) => warning)).warning).toMatch(/clock of node1 is .* behind/);
  },
);

test("a restart under a clock that is a year fast does not empty the store", async () => {
  const env = shiftedBy(0);
  const node = await startNode({ env, args: ["--retain-size", "1MB"] });
  await node.send("#ops", "recent");
  env.CLOCK_SHIFT_MS = String(yearMs);
  await node.restart();
  await node.send("#ops", "now");
  await node.restart();
  expect(await node.texts()).toEqual(["recent", "now"]);
});

test("a send is answered only after the store was synced", async () => {
  const node = await startNode();
  const trace = join(node.dir, "trace");
  const strace = new Program("strace", [
    "-f",
    "-y",
    "-s400",
    "-e",
    "trace=pwrite64,fdatasync,write,writev",
    "-o",
    trace,
    "-p",
    String(node.pid),
  ]);
  await strace.waitFor(/attached/);
  await node.send("#ops", "durable");
  strace.signal("SIGINT");
  await strace.exited;
  const lines = readFileSync(trace, "utf8").split("\n");
  const written = lines.findLastIndex((line) => /pwrite64.*db-wal/.test(line));
  const synced = lines.findIndex((line, at) => at > written && /fdatasync.* = 0/.test(line));
  const answered = lines.findIndex((line) => /write.*result.*durable/.test(line));
  expect([written >= 0, synced > written, answered > synced]).toEqual([true, true, true]);
});

test("a new state folder's name is synced, and so is each new folder above it", async () => {
  const node = await startNode({ start: false });
  const trace = join(node.dir, "trace");
  const stateDir = join(node.dir, "new", "state");
  const daemon = [process.execPath, daemonBin, "--state-dir", stateDir];
  // With -D the daemon is the child, so it is the daemon that the test's clean-up kills.
  await new Program("strace", ["-D", "-y", "-e", "trace=fsync", "-o", trace, ...daemon]).waitFor(
    /"event":"ready"/,
  );
  const synced = [...readFileSync(trace, "utf8").matchAll(/fsync\(\d+<(.*)>\) += 0/g)].map(
    ([, path]) => path,
  );
  expect(synced).toEqual(expect.arrayContaining([node.dir, join(node.dir, "new"), stateDir]));
});

test("SIGTERM hands linked peers what they lack", async () => {
  const [a, b] = (await startCluster(2)).nodes;
  b.freeze();
  await sendAll(a, "#ops", numbered("x".repeat(500), 4000));
  const stopped = a.stop();
  await a.process.waitFor(/"event":"stopping"/);
  b.thaw();
  expect((await stopped).status).toBe(0);
  expect((await b.call("status", {})).store.messages).toBe(4000);
  await until(async () => (await b.call("peers", {})).peers[0].state === "down");
});

test("a store from a later release, or a damaged one, is refused and left as it is", async () => {
  const node = await startNode();
  await node.stop();
  const path = join(node.stateDir, "messages.db");
  execFileSync(process.execPath, [
    "-e",
    'require("better-sqlite3")(process.argv[1]).pragma("user_version = 99")',
    path,
  ]);
  for (const [bytes, words] of [
    [readFileSync(path), "later release"],
    [Buffer.from("rubbish".repeat(1000)), "cannot be opened"],
  ]) {
    writeFileSync(path, bytes);
    expect(await spawnDaemon(node.flags).exited).toMatchObject({
      status: 1,
      stderr: expect.stringContaining(words),
    });
    expect(readFileSync(path).equals(bytes)).toBe(true);
  }
});

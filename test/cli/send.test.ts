import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { limits } from "../../src/limits.js";
import { canSwitchUser, startCluster, startNode, tempDir, until } from "../support/cluster.js";
import { expectFailure, inTerminal, jsonLines, sh, silent, textsOf } from "./shell.js";

let a;
let b;
beforeAll(async () => {
  [a, b] = (await startCluster(2)).nodes;
});

const sent = async (...args) => jsonLines(await a.run(["send", "--json", ...args]))[0];

test("--json prints the message, and with --wait the other node has it", async () => {
  const message = await sent("OPS", "disk", "full", "--level", "warn", "--wait");
  expect(message).toMatchObject({
    to: "#ops",
    text: "disk full",
    level: "warn",
    from: expect.stringMatching(/@node1$/),
  });
  expect(await b.history("#ops")).toMatchObject([{ id: message.id }]);
});

test("text from Windows, piped or as an argument, equals clean text", async () => {
  await a.run(["send", "windows", "-"], { input: Buffer.from("\ufeffGrüße\r\n日本\r\n", "utf16le") });
  await a.run(["send", "windows", "\ufeffGrüße\r\n日本\r\n"]);
  expect(await a.texts("#windows")).toEqual(["Grüße\n日本", "Grüße\n日本"]);
});

test("1 MiB is sent, and one byte more exits 2", async () => {
  const input = "é".repeat(limits.textBytes / 2);
  expect(await a.run(["send", "big"], { input: `${input}\n` })).toEqual(silent);
  expectFailure(await a.run(["send", "big"], { input: `${input}x` }), 2, /over 1 MiB.*--file/);
  expect((await a.texts("#big")).map((text) => text === input)).toEqual([true]);
});

test("a typing mistake in the target exits 2 with a suggestion", async () => {
  expectFailure(await a.run(["send", "ndoe2:", "hi"]), 2, /node2/);
  expectFailure(await a.run(["send", "root", "secret"]), 2, /@root/);
  expectFailure(await a.run(["send", "node2", "--lines"]), 2, /node2:/);
});

test("a wait that times out exits 4, names who is missing, and leaves the message queued", async () => {
  const [here, , away] = (await startCluster(3)).nodes;
  await away.stop();
  expect(await here.run(["send", "ops", "one", "--wait-for", "1"])).toEqual(silent);
  const outcome = await here.run([
    "send",
    "ops",
    "two",
    "--wait-for",
    "node[2-3]",
    "--timeout",
    "300ms",
    "--json",
  ]);
  expectFailure(outcome, 4, /node3/);
  expect(textsOf(outcome)).toEqual(["two"]);
  await away.start();
  await until(async () => (await away.texts("#ops")).includes("two"));
});

test("a person, but not a script, is told that the addressed node is down", async () => {
  const [here, away] = (await startCluster(2)).nodes;
  const typed = async (target) => await inTerminal(here, `rdma-chat send ${target} hi`).exited;
  expect(await typed("node2:")).toEqual(silent);
  await away.stop();
  await until(async () => (await here.call("status", {})).peers.up === 0);
  for (const target of ["node2:", "root@node2"])
    expect(await typed(target)).toEqual({ ...silent, stdout: "Queued for node2, which is down.\r\n" });
  expect(await typed("node1:")).toEqual(silent);
  expect(await here.run(["send", "node2:", "hi"])).toEqual(silent);
});

test("a stopped daemon causes exit 4 instead of a hang", async () => {
  const node = await startNode();
  node.freeze();
  expectFailure(await node.run(["send", "ops", "hi", "--timeout", "0"]), 4, /gave no answer/);
});

test("a daemon that dies during the wait causes exit 3, and the error says that the message may be stored", async () => {
  const node = await startNode();
  const sender = node.run(["send", "ops", "hi", "--wait"]);
  await until(async () => (await node.texts("#ops")).length === 1);
  await node.kill();
  expectFailure(await sender, 3, /may be stored/);
});

test("--once gives the first message back", async () => {
  const first = await sent("once", "first", "--once", "key");
  expect(await sent("once", "second", "--once", "key")).toEqual({ ...first, duplicate: true });
});

test("--replace and delete show in tail as they happen, and in history as they stand", async () => {
  const { id } = await sent("edits", "0%");
  await a.run(["send", "edits", "--lines", "--replace", id, "--wait"], { input: "50%\n100%\n" });
  const revisions = jsonLines(await b.run(["tail", "edits", "--all", "--count", "3", "--json"]));
  expect(revisions).toMatchObject([{ id }, { text: "50%", replaces: id }, { text: "100%", replaces: id }]);
  expect((await b.run(["history", "edits", "--ids"])).stdout).toMatch(
    new RegExp(`^.* ${id} .* \\(edited\\): 100%\\n$`),
  );
  expect(await a.run(["delete", id])).toEqual(silent);
  await until(async () => !(await b.texts("#edits")).includes("100%"));
  expectFailure(await a.run(["delete", "000000000000-1"]), 1, /000000000000-1/);
});

test.runIf(canSwitchUser)("another user's message can be neither replaced nor deleted", async () => {
  const { id } = await a.send("#mine", "mine");
  const socket = await a.socketAs("nobody");
  expectFailure(await a.run(["--socket", socket, "send", "mine", "x", "--replace", id]), 1, /./);
  expectFailure(await a.run(["--socket", socket, "delete", id]), 1, /./);
  expect(await a.texts("#mine")).toEqual(["mine"]);
});

test("--lines sends each as it arrives, and neither loses nor repeats a line across a kill -9", async () => {
  const node = await startNode();
  const lines = Array.from({ length: 4000 }, (_, index) => `line ${index}`);
  const sender = node.spawn(["send", "log", "--lines", "--json"]);
  sender.child.stdin.write(`${lines[0]}\n\n`);
  await sender.waitFor(/line 0/);
  sender.child.stdin.write(`${lines.slice(1, 3000).join("\n")}\n`);
  await sender.waitFor(/line 1"/);
  await node.kill();
  sender.child.stdin.end(lines.slice(3000).join("\n"));
  await node.start();
  expect(await sender.exited).toMatchObject({ status: 0, stderr: "" });
  expect(textsOf(sender)).toEqual(lines);
  expect(await node.texts("#log")).toEqual(lines);
});

test("--lines names a line that is too long, and sends the rest", async () => {
  const input = `first\n${"x".repeat(limits.textBytes + 1)}\nlast\n`;
  expectFailure(await a.run(["send", "wide", "--lines"], { input }), 2, /Line 2/);
  expect(await a.texts("#wide")).toEqual(["first", "last"]);
});

test("--lines --once adds only what an earlier run lacked", async () => {
  for (const input of ["a\nb\n", "a\nb\nc\n"])
    await a.run(["send", "again", "--lines", "--once", "k"], { input });
  expect(await a.texts("#again")).toEqual(["a", "b", "c"]);
});

test("--lines sends everything though the reader of its output has gone", async () => {
  expect((await sh(a, "seq 3000 | rdma-chat send unread --lines --json | head -1")).status).toBe(0);
  expect(await a.texts("#unread")).toHaveLength(3000);
});

test("send runs from its packed copy, and loads nothing from node_modules and no slow built-in module", async () => {
  const spy = join(tempDir(), "spy.cjs");
  const loaded = "[...Object.keys(require.cache), ...process.moduleLoadList].join()";
  writeFileSync(spy, `process.on("exit", () => require("fs").writeSync(1, ${loaded}));`);
  const { status, stdout } = await a.run(["send", "light", "hi"], {
    env: { NODE_OPTIONS: `--require ${spy}` },
  });
  expect([status, stdout]).toEqual([0, expect.stringContaining("packed-send/send.cjs")]);
  expect(stdout).not.toMatch(/node_modules|NativeModule (crypto|child_process)/);
});

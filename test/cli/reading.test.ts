import { userInfo } from "node:os";
import { beforeAll, expect, test } from "vitest";
import { startCluster, startNode, until } from "../support/cluster.js";
import { expectFailure, inTerminal, jsonLines, sh, silent, textsOf } from "./shell.js";

const me = userInfo().username;
const numbers = Array.from({ length: 2200 }, (_, index) => `n ${index} ${index % 2 ? "odd" : "even"}`);
let a;
let b;
beforeAll(async () => {
  [a, b] = (await startCluster(2)).nodes;
  await Promise.all(numbers.map((text) => a.send("#many", text)));
});

const read = async (node, ...args) => textsOf(await node.run([...args, "--json"]));

test("history gives the last 50, the last N, or all, across pages", async () => {
  expect(await read(a, "history", "many")).toEqual(numbers.slice(-50));
  expect(await read(a, "history", "many", "-n", "1500")).toEqual(numbers.slice(-1500));
  expect(await read(a, "history", "many", "-n", "9999")).toEqual(numbers);
  expect(await read(a, "history", "many", "-n", "0")).toEqual([]);
  expect(await read(a, "history", "many", "--all")).toEqual(numbers);
});

test("history filters by time and by words, across pages", async () => {
  expect(await read(a, "history", "many", "--since", "1h")).toEqual(numbers);
  expect(await read(a, "history", "many", "--since", "1h", "-n", "2")).toEqual(numbers.slice(-2));
  expect(await read(a, "history", "many", "--until", "1h")).toEqual([]);
  expect(await read(a, "history", "--all", "--search", "odd")).toEqual(
    numbers.filter((text) => text.endsWith("odd")),
  );
  expect(await read(a, "history", "--search", "odd 1501")).toEqual(["n 1501 odd"]);
});

test("tail takes only what is new, for its targets, that passes its filters", async () => {
  await b.call("send", { to: "#x", text: "go old", wait: true });
  const tail = a.spawn([
    "tail",
    "x",
    "#y",
    "--match",
    "^GO",
    "-i",
    "--from",
    "node2:",
    "--count",
    "2",
    "--json",
  ]);
  await until(async () => (await b.run(["who"])).stdout.match(new RegExp(`^${me} +node1$`, "m")));
  await a.send("#x", "go from the wrong node");
  for (const [to, text] of [
    ["#z", "go elsewhere"],
    ["#x", "no go"],
    ["#x", "go 1"],
    ["#y", "go 2"],
    ["#y", "go 3"],
  ]) {
    await b.send(to, text);
  }
  expect((await tail.exited).status).toBe(0);
  expect(textsOf(tail)).toEqual(["go 1", "go 2"]);
});

test("tail starts earlier by count, time or cursor", async () => {
  const [{ cursor }] = jsonLines(await a.run(["history", "many", "-n", "3", "--json"]));
  expect(await read(a, "tail", "many", "--after", cursor, "-c", "2")).toEqual(numbers.slice(-2));
  expect(await read(a, "tail", "many", "-n", "5", "-c", "2")).toEqual(numbers.slice(-5, -3));
  expect(await read(a, "tail", "many", "--since", "1h", "-c", "1")).toEqual(numbers.slice(0, 1));
  expectFailure(await b.run(["tail", "--after", cursor]), 2, /from another node.*start after/);
});

test("reading a room that was meant as a user or node gets a hint", async () => {
  expectFailure(await a.run(["history", "root"]), 0, /@root/);
  await a.spawn(["tail", "node2"]).waitFor(/node2:/);
});

test("tail --timeout exits 4, and a timeout of years does not fire at once", async () => {
  expectFailure(await a.run(["tail", "quiet", "--count", "1", "--timeout", "200ms"]), 4, /0 of 1/);
  expect(await read(a, "tail", "many", "--all", "-c", "2200", "--timeout", "999d")).toEqual(numbers);
});

test("tail fails with an explanation if the daemon's state was wiped", async () => {
  const node = await startNode();
  await node.send("#ops", "before");
  const tail = node.spawn(["tail", "--all"]);
  await tail.waitFor(/before/);
  await node.stop();
  node.wipe();
  await node.start();
  expectFailure(await tail.exited, 2, /from another node.*start after/);
});

test("control characters in text and room names are escaped in plain output, and exact in JSON", async () => {
  const room = "#bad\x1b]0;x\x07";
  const text = "\x1b]52;c;eA==\x07\x9b2J\u202e\n2026-12-25 10:00:00 #ops root@node1: forged";
  await a.send(room, text);
  const [plain, rooms, json] = await Promise.all(
    [["history", room], ["rooms"], ["history", room, "--json"]].map((args) => a.run(args)),
  );
  expect(plain.stdout).toContain(": ^[]52;c;eA==^G<U+009B>2J<U+202E>\n    | 2026-12-25");
  expect(rooms.stdout).toContain("#bad^[]0;x^G");
  for (const { stdout } of [plain, rooms, json]) expect(stdout).toMatch(/^[ -~\n]+$/);
  expect(jsonLines(json)).toMatchObject([{ to: room, text }]);
});

test("a terminal gets colour, unless NO_COLOR is set", async () => {
  const coloured = await inTerminal(a, "rdma-chat peers").exited;
  const plain = await inTerminal(a, "NO_COLOR=1 rdma-chat peers").exited;
  expect(coloured.stdout).toContain("\x1b[32mup\x1b[0m");
  expect(plain.stdout).toMatch(
    /^NODE +STATE +TRANSPORT.*\r\nnode2 +up +tcp +127\.0\.0\.1:\d+ +- [ -~]+\r\n$/,
  );
});

test("rooms and status give tables and JSON", async () => {
  expect(jsonLines(await a.run(["rooms", "--json"]))).toContainEqual(
    expect.objectContaining({ name: "#many", messages: 2200 }),
  );
  expect((await a.run(["rooms"])).stdout).toMatch(/^ROOM +MESSAGES.*^#many +2200 /ms);
  expect(jsonLines(await a.run(["status", "--json"]))).toMatchObject([
    { node: "node1", user: me, pid: a.pid },
  ]);
  expect((await a.run(["status"])).stdout).toMatch(/^peers +1 of 1 up$/m);
});

test("ping gives the figures and the transport", async () => {
  const [summary] = jsonLines(await a.run(["ping", "NODE2:", "-c", "20", "--json"]));
  expect(summary).toMatchObject({ node: "node2", transport: "tcp", count: 20 });
  expect(0 < summary.minUs && summary.minUs <= summary.medianUs && summary.medianUs <= summary.p99Us).toBe(
    true,
  );
  expect((await a.run(["ping", "node2"])).stdout).toMatch(
    /^node2 over tcp: 10 round trips, min .*, median .*, p99 .*\n$/,
  );
  expectFailure(await a.run(["ping", "node9"]), 2, /node9/);
});

test("peers --expect waits for the links, and never counts TCP as RDMA", async () => {
  const [here, there] = (await startCluster(2)).nodes;
  expectFailure(
    await here.run(["peers", "--expect", "1", "--transport", "rdma", "--timeout", "200ms"]),
    4,
    /0 of 1 .* over rdma/,
  );
  await there.stop();
  await until(async () => (await here.call("status", {})).peers.up === 0);
  expectFailure(await here.run(["ping", "node2"]), 1, /node2/);
  const waiting = here.run(["peers", "--expect", "1", "--json"]);
  await there.start();
  expect(jsonLines(await waiting)).toMatchObject([{ node: "node2", state: "up" }]);
  expect(await sh(here, "rdma-chat peers --expect 2 --timeout 0 2>/dev/null | true")).toEqual({
    ...silent,
    status: 4,
  });
});

import { expect, test } from "vitest";
import { limits } from "../../src/limits.js";
import { Program, startNode, until } from "../support/cluster.js";
import { littleGarbage } from "../support/program.js";
import { codeOf, numbered, rawClient, residentBytes, sendAll } from "./probes.js";

const request = (id, method, params?) => JSON.stringify({ jsonrpc: "2.0", id, method, params });
const clients = async (node) => (await node.call("status", {})).clients;

test("each bad line gets its error, and the connection goes on", async () => {
  const node = await startNode();
  const client = await rawClient(node.socket);
  const send = (params) => request(1, "send", { to: "#ops", ...params });
  const lines = [
    ["{", -32700],
    ["null", -32600],
    ["[]", -32600],
    ['{"id":1,"method":"status"}', -32600],
    [request(1, "constructor"), -32601],
    [request(1, "status", 7), -32602],
    [send({ txet: "hi" }), -32602],
    [send({ text: "" }), -32602],
    [send({ text: "hi", to: "#two words" }), -32602],
    [send({ text: "hi", to: `#${"r".repeat(limits.roomNameLength + 1)}` }), -32602],
    [send({ text: "hi", once: "k".repeat(limits.onceKeyLength + 1) }), -32602],
    [send({ text: "é".repeat(limits.textBytes / 2 + 1) }), 1001],
    ["[".repeat(1_000_000), 1001],
    ["x".repeat(limits.requestBytes + 100_000), 1001],
  ];
  for (const [line] of lines) client.socket.write(`${line}\r\n\n`);
  client.request("last", "send", { to: "#ops", text: "\ud800 \0" });
  expect((await client.answer("last")).result.text).toBe("\ufffd \0");
  expect(client.lines.slice(0, -1).map(({ error }) => error.code)).toEqual(lines.map(([, code]) => code));
  expect(client.lines[6].error.message).toContain('Did you mean "text"');
  expect(await node.texts()).toEqual(["\ufffd \0"]);
});

test("socat can send, with or without waiting for answers", async () => {
  const node = await startNode();
  const lines = (prefix) =>
    numbered(prefix, 1500).map((text, id) => request(id, "send", { to: prefix, text }));
  const socat = new Program("socat", ["-t60", "-", `UNIX-CONNECT:${node.socket}`], {
    input: lines("piped").join("\n"),
  });
  await socat.exited;
  expect(socat.json.map(({ result }) => result.text)).toEqual(numbered("piped", 1500));

  await new Program("socat", ["-u", "-", `UNIX-CONNECT:${node.socket}`], { input: lines("blind").join("\n") })
    .exited;
  await until(async () => (await node.texts("#blind")).length === 1500);
});

test("a subscriber that has closed its own side is served until it leaves", async () => {
  const node = await startNode();
  const client = await rawClient(node.socket);
  client.socket.end(request(1, "subscribe", { to: "#ops" }));
  await client.answer(1);
  await node.send("#ops", "hello");
  await until(() => client.lines[1]?.params.text === "hello");
  client.socket.destroy();
  await until(async () => (await clients(node)) === 1);
  expect((await node.call("who", {})).people).toEqual([]);
});

test("a reader that stops costs no memory, and later gets everything", async () => {
  const node = await startNode({ env: littleGarbage });
  const readers = await Promise.all([1, 2, 3, 4].map(() => rawClient(node.socket)));
  for (const reader of readers) {
    reader.request(1, "subscribe");
    await reader.answer(1);
    reader.socket.pause();
  }
  const burst = (round) => sendAll(node, "#ops", numbered(`${round} ${"x".repeat(10_000)}`, 100));
  for (let round = 0; round < 80; round++) await burst(round);
  const before = residentBytes(node.pid);
  for (let round = 80; round < 180; round++) await burst(round);
  // Holding it for them would take 100 MB or more.
  expect(residentBytes(node.pid) - before).toBeLessThan(60e6);
  readers[0].socket.resume();
  await until(() => readers[0].lines.length === 18_001);
  expect(readers[0].lines.slice(1).every(({ params }, at) => params.text.endsWith(` ${at % 100}`))).toBe(
    true,
  );
});

test("a client that has closed its side still gets large answers whole, and in order", async () => {
  const node = await startNode();
  const text = "0123456789".repeat(100_000);
  const { id } = await node.send("#ops", text);
  const client = await rawClient(node.socket);
  client.socket.end([1, 2, 3].map((n) => request(n, "message", { id })).join("\n"));
  await until(() => client.socket.closed);
  expect(client.lines.map(({ id, result }) => [id, result.text === text])).toEqual(
    [1, 2, 3].map((n) => [n, true]),
  );
});

test("a client that asks and never reads is itself held up, and nobody else", async () => {
  const node = await startNode({ env: littleGarbage });
  await node.send("#ops", "x".repeat(1_000_000));
  const greedy = await rawClient(node.socket);
  greedy.socket.pause();
  for (let id = 0; id < 2000; id++) greedy.request(id, "history");
  greedy.request("last", "send", { to: "#ops", text: "never reached" });
  for (const text of numbered("served", 20)) await node.send("#dev", text);
  expect(await node.texts("#ops")).toHaveLength(1);
  expect(residentBytes(node.pid)).toBeLessThan(300e6);
});

test("connections, subscriptions and unfinished lines are limited for each user", async () => {
  const node = await startNode();
  await clients(node);
  const held = [];
  while (held.length < limits.clientsPerUser - 1) held.push(await rawClient(node.socket));
  await until(async () => (await clients(node)) === limits.clientsPerUser);
  expect((await (await rawClient(node.socket)).answer(null)).error.data.name).toBe("limit");

  const line = Buffer.alloc(limits.requestBytes - 1, "x");
  const hoarders = held.slice(0, limits.bufferedBytesPerUser / limits.requestBytes + 1);
  for (const { socket } of hoarders) socket.write(line);
  await until(() => hoarders.some(({ closed }) => closed));
  for (const { socket } of held) socket.destroy();
  await until(async () => (await clients(node)) === 1);

  for (let count = 0; count < limits.subscriptionsPerClient; count++) await node.call("subscribe", {});
  expect(await codeOf(node.call("subscribe", {}))).toBe("limit");
});

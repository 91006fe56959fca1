import fc from "fast-check";
import { expect, test } from "vitest";
import { parseLine } from "../../src/daemon/api/rpc.js";
import { limits } from "../../src/limits.js";
import { hasTooManyValues, itemsOf, memberOf } from "../../src/text/json.js";
import { startNode, until } from "../support/cluster.js";
import { littleGarbage } from "../support/program.js";
import { rawClient, residentBytes } from "./probes.js";

const request = (id, method, params?) => ({ jsonrpc: "2.0", id, method, params });
const line = (value) => `${JSON.stringify(value)}\n`;
const outcomeOf = ({ id, error }) => [id, error?.code ?? "result"];

test("a batch is answered as the specification's examples are", async () => {
  const node = await startNode();
  const client = await rawClient(node.socket);
  const send = (id, text) => request(id, "send", { to: "#ops", text });
  const tooMany = Array(limits.batchRequests + 1).fill(send(undefined, "never"));
  client.socket.write(
    [
      line([
        send("a", "one"),
        send(undefined, "two"),
        { foo: "boo" },
        request(5, "get"),
        request(9, "nodes"),
      ]),
      line([send(undefined, "three"), request(undefined, "get")]),
      line([]),
      line([1, [request(1, "nodes")]]),
      `[${JSON.stringify(send(1, "never"))},{"jsonrpc":"2.0","method"]\n`,
      line(tooMany),
      line(request("last", "nodes")),
    ].join(""),
  );
  await client.answer("last");
  const [mixed, empty, invalid, broken, large, ...rest] = client.lines;
  expect(new Map(mixed.map(outcomeOf))).toEqual(
    new Map<unknown, unknown>([
      ["a", "result"],
      [null, -32600],
      [5, -32601],
      [9, "result"],
    ]),
  );
  expect(mixed).toHaveLength(4);
  expect(invalid.map(outcomeOf)).toEqual([
    [null, -32600],
    [null, -32600],
  ]);
  expect([empty, broken, large].map(outcomeOf)).toEqual([
    [null, -32600],
    [null, -32700],
    [null, 1001],
  ]);
  expect(rest).toHaveLength(1);
  expect(await node.texts()).toEqual(["one", "two", "three"]);
});

test("notifications and earlier waits stay out of a batch's line, and follow it", async () => {
  const node = await startNode();
  const { id } = await node.send("#ops", "first");
  const client = await rawClient(node.socket);
  const wait = (name, timeoutMs) => request(name, "wait", { id, for: 1, timeoutMs });
  const batch = [request(1, "subscribe"), request(2, "send", { to: "#ops", text: "hi" }), wait(3, 1000)];
  client.socket.end([wait("early", 500), batch].map(line).join(""));
  await until(() => client.lines.length === 3);
  expect(client.lines[0].map(({ id }) => id)).toEqual([1, 2, 3]);
  expect(outcomeOf(client.lines[1])).toEqual(["early", 1009]);
  expect(client.lines[2].params.text).toBe("hi");
});

test("a batch of large answers is written only as fast as it is read", async () => {
  const node = await startNode({ env: littleGarbage });
  const sent = [await node.send("#ops", "a".repeat(2 ** 20)), await node.send("#ops", "b".repeat(2 ** 20))];
  const client = await rawClient(node.socket);
  const before = residentBytes(node.pid);
  const reads = Array.from({ length: 120 }, (_, at) => request(at, "message", { id: sent[at % 2].id }));
  let [bytes, ending] = [0, ""];
  client.socket.removeAllListeners("data").pause();
  client.socket.write(line([...reads, request(undefined, "send", { to: "#end", text: "reached" })]));
  await until(() => client.socket.read(0) ?? client.socket.readableLength > 0);
  expect(await node.texts("#end")).toEqual([]);
  expect(residentBytes(node.pid) - before).toBeLessThan(50e6);
  client.socket.resume().on("data", (text) => {
    [bytes, ending] = [bytes + text.length, (ending + text.slice(-4)).slice(-4)];
  });
  await until(() => ending === "}}]\n");
  expect(bytes).toBeGreaterThan(120 * 2 ** 20);
  expect(await node.texts("#end")).toEqual(["reached"]);
});

test("a numeric id comes back digit for digit", async () => {
  const node = await startNode();
  const { socket } = await rawClient(node.socket);
  let output = "";
  socket.on("data", (text) => {
    output += text;
  });
  const ids = ["9007199254740993", "-18446744073709551615", "1e400", "0.10000000000000000001", "7"];
  const call = (id, method) =>
    `{"params":{},"x":{"id":1},"jsonrpc":"2.0", "id" : ${id} ,"method":"${method}"}`;
  for (const id of ids) socket.write(`${call(id, "nodes")}\n[${call(id, "nothing")}]\n`);
  await until(() => output.split("\n").length > 2 * ids.length);
  expect([...output.matchAll(/"id":([^,]+)/g)].map(([, id]) => id)).toEqual(ids.flatMap((id) => [id, id]));
});

test("a line with too many values is refused unparsed, and text that only looks like them is not", () => {
  const items = (item, count) => `[${Array(count).fill(item)}]`;
  for (const item of ["{}", "[]", "0", '""']) {
    // The missing bracket would make it a parse error.
    const text = `{"params":${items(item, limits.jsonValues + 1)}`;
    expect(parseLine(text)).toMatchObject({ error: { code: "too_large" } });
  }
  expect(hasTooManyValues(items("0", limits.jsonValues))).toBe(false);
  const text = items('{"a":"\\"}', 50_000);
  expect(parseLine(JSON.stringify(request(1, "send", { to: "#ops", text })))).toMatchObject({
    params: { text },
  });
  const nodes = Array.from({ length: limits.waitNodes }, (_, at) => `n${at}`);
  expect(parseLine(JSON.stringify(request(1, "wait", { id: "a", for: nodes })))).not.toHaveProperty("error");
});

test("JSON is split where JSON.parse would split it", () => {
  const awkward = fc.string({ unit: fc.constantFrom(...'"\\,:[]{} a') });
  const value = fc.oneof(fc.jsonValue({ stringUnit: "grapheme-ascii" }), awkward);
  const property = fc.property(
    fc.array(value, { minLength: 1 }),
    awkward,
    fc.nat(2),
    (values, name, indent) => {
      const json = JSON.stringify(values, null, indent);
      expect(itemsOf(json).map((item) => JSON.parse(item))).toEqual(JSON.parse(json));
      const object = JSON.stringify({ before: values, [name]: 1.5, after: { [name]: 2 } }, null, indent);
      expect(memberOf(object, name)).toBe("1.5");
    },
  );
  fc.assert(property, { seed: 7471, numRuns: 300 });
});

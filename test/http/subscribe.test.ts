import { once } from "node:events";
import { userInfo } from "node:os";
import { expect, test } from "vitest";
import { WebSocket } from "ws";
import { cableTo } from "../support/cable.js";
import { Cluster, cleanUp, startNode, until } from "../support/cluster.js";
import { startHttp } from "./support.js";

const textsOf = (events) => events.map(({ message }) => message);

/** Collects a response's text as it arrives. */
async function follow(http, path, headers = {}) {
  const stream = { text: "", ended: false };
  const { body } = await http.request(path, { headers });
  const read = async () => {
    for await (const piece of body.pipeThrough(new TextDecoderStream())) stream.text += piece;
  };
  void read()
    .catch(() => {})
    .then(() => Object.assign(stream, { ended: true }));
  return stream;
}

test("polling takes since, several topics and filters", async () => {
  const node = await startNode();
  const http = await startHttp(node);
  const me = `dm-${userInfo().username}`;
  const first = await http.post("/ops?tags=a,b", "one");
  await http.post(`/${me}?p=5`, "two");
  await http.post("/dev", "elsewhere");
  await node.call("delete", { id: (await http.post("/ops", "deleted")).id });
  await http.post("/ops?tags=a&title=T", "three");
  await node.call("send", { to: "#ops", text: "edited", replace: first.id });
  const poll = async (query) => textsOf(await http.poll(`/ops,${me}/json?poll=1&${query}`));
  for (const query of ["", "since=all", "since=10m", `since=${first.time - 1}`, "since=000000000000-1"])
    expect(await poll(query), query).toEqual(["one", "two", "three"]);
  expect(await poll(`since=${first.id}`)).toEqual(["two", "three"]);
  expect(await poll(`since=${first.time + 3600}`)).toEqual([]);
  expect(await poll("since=latest")).toEqual(["three"]);
  expect([await poll("tags=a,b"), await poll("p=high,max"), await poll("title=T")]).toEqual([
    ["one"],
    ["two"],
    ["three"],
  ]);
  expect((await http.poll(`/ops,${me}/json?poll=1`)).map(({ topic }) => topic)).toEqual(["ops", me, "ops"]);
  expect(await http.poll("/ops/json?since=whenever")).toMatchObject([{ code: 40008 }]);
  expect(await http.poll("/ops/ws")).toMatchObject([{ code: 40016 }]);
});

test("a poll after an id gets a message that was sent earlier but arrived later", async () => {
  const cluster = new Cluster();
  const a = await cluster.add();
  const cable = await cableTo(a);
  cable.cut();
  const b = await cluster.add({ peers: [cable.address], args: ["--no-listen"] });
  const http = await startHttp(a);
  await b.send("#ops", "late");
  const { id } = await http.post("/ops", "seen");
  cable.mend();
  await until(async () => (await a.texts("#ops")).length === 2);
  expect(textsOf(await http.poll(`/ops/json?poll=1&since=${id}`))).toEqual(["late"]);
});

test("JSON, SSE, raw and WebSocket streams outlive a restart of the daemon, and end with their token", async () => {
  const node = await startNode();
  const http = await startHttp(node);
  await node.send("#ops", "old");
  const [json, sse, raw] = await Promise.all(
    ["json?since=all", "sse", "raw"].map((path) => follow(http, `/ops/${path}`)),
  );
  const auth = Buffer.from(`Bearer ${http.token}`).toString("base64url");
  const socket = new WebSocket(`ws://${http.address}/ops/ws?auth=${auth}`);
  cleanUp(() => socket.terminate());
  const events = [];
  socket.on("message", (data) => events.push(JSON.parse(data)));
  await until(() => events.length === 1);
  await node.stop();
  expect(await http.post("/ops", "x")).toMatchObject({ http: 503 });
  await node.start();
  await node.send("#ops", "new\n\nevent: forged");
  await until(() => events.length === 2 && [json, sse, raw].every(({ text }) => text.includes("forged")));
  expect(events).toMatchObject([
    { event: "open", topic: "ops" },
    { event: "message", message: "new\n\nevent: forged" },
  ]);
  expect(
    json.text
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line).message),
  ).toEqual([undefined, "old", events[1].message]);
  expect(sse.text.replace(/^event: open\ndata: .*\n\n/, "")).toBe(`data: ${JSON.stringify(events[1])}\n\n`);
  expect(raw.text).toBe("\nnew  event: forged\n");

  const closed = once(socket, "close");
  await node.call("token.revoke", { all: true });
  await closed;
  await until(() => [json, sse, raw].every(({ ended }) => ended));
  const [error] = await once(new WebSocket(`ws://${http.address}/ops/ws?auth=${auth}`), "error");
  expect(error.message).toMatch(/401/);
});

test("a subscriber that leaves frees its connections to the daemon", async () => {
  const node = await startNode();
  const http = await startHttp(node);
  const clients = async () => (await node.call("status", {})).clients;
  const before = await clients();
  const leaving = new AbortController();
  await http.request("/ops/json", { signal: leaving.signal });
  const socket = new WebSocket(`ws://${http.address}/ops/ws`, {
    headers: { authorization: `Bearer ${http.token}` },
  });
  await once(socket, "message");
  await http.post("/ops", "x");
  expect(await clients()).toBeGreaterThan(before);
  leaving.abort();
  socket.terminate();
  await until(async () => (await clients()) === before);
});

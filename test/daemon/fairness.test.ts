import { once } from "node:events";
import { connect, createServer } from "node:net";
import { join } from "node:path";
import { expect, test } from "vitest";
import { messageLine } from "../../src/daemon/api/rpc.js";
import { Scheduler, TaskQueue } from "../../src/daemon/api/scheduler.js";
import { Session } from "../../src/daemon/api/session.js";
import { Subscriptions } from "../../src/daemon/api/subscriptions.js";
import { UserBudget } from "../../src/daemon/api/user-budget.js";
import { ChatError } from "../../src/errors.js";
import { limits } from "../../src/limits.js";
import { cleanUp, startNode, tempDir, until } from "../support/cluster.js";
import { rawClient } from "./probes.js";

const line = (id, method, params?) => `${JSON.stringify({ jsonrpc: "2.0", id, method, params })}\n`;
const times = <T>(count: number, make: (index: number) => T) =>
  Array.from({ length: count }, (_, at) => make(at));

function spin(ms: number) {
  for (const end = performance.now() + ms; performance.now() < end; );
}

/** Real sessions on real sockets, with a handler that the test chooses. Each call of the result makes a user. */
function serve(call) {
  const scheduler = new Scheduler();
  const toChatError = (_, error) => new ChatError("internal", error.message);
  return async (user: string) => {
    const path = join(tempDir(), "socket");
    const share = { tasks: new TaskQueue(scheduler), budget: new UserBudget() };
    const server = createServer({ allowHalfOpen: true, pauseOnConnect: true }, (socket) => {
      socket.on("error", () => {});
      const session = new Session(socket, 0, { user, node: "node1" }, share, { call, toChatError });
      cleanUp(() => session.close());
    });
    cleanUp(() => void server.close());
    await once(server.listen(path), "listening");
    return (count: number) => Promise.all(times(count, () => rawClient(path)));
  };
}

test("a user with many connections and costly requests gets one turn, as anyone does", async () => {
  const served = [];
  const addUser = serve((_method, _params, { reader }) => {
    served.push(reader.user);
    if (reader.user === "noisy") spin(3);
    return {};
  });
  const noisy = await (await addUser("noisy"))(50);
  const [quiet] = await (await addUser("quiet"))(1);
  for (const { socket } of noisy) socket.write(line(undefined, "nodes").repeat(600));
  await until(() => served.length > 10);
  const before = served.length;
  quiet.request(1, "nodes");
  await quiet.answer(1);
  expect(served.indexOf("quiet") - before).toBeLessThanOrEqual(2);
});

test("what a user's work defers counts as theirs, and a long turn is followed by a rest", async () => {
  const scheduler = new Scheduler();
  const [noisy, quiet] = [new TaskQueue(scheduler), new TaskQueue(scheduler)];
  const at = { deferredEnded: 0, nextTurn: 0 };
  noisy.add(() =>
    setImmediate(() => {
      spin(50);
      quiet.run(() => {});
      at.deferredEnded = performance.now();
      noisy.add(() => {
        at.nextTurn = performance.now();
      });
    }),
  );
  await until(() => at.nextTurn);
  expect(at.nextTurn - at.deferredEnded).toBeGreaterThan(45);
});

test.each([
  ["send", { to: "#ops", text: "hi" }, limits.requestsInFlightPerUser, 12],
  ["wait", { id: "a" }, limits.waitsPerUser, 12],
  ["history", {}, limits.pagesPerUser, 0],
])(
  "one user's %s requests in flight are limited, with no id too, and all are carried out",
  async (method, params, limit, spare) => {
    let pending = [];
    let [most, ended] = [0, 0];
    const addUser = serve(() => new Promise((resolve) => pending.push(resolve)));
    const clients = await (await addUser("noisy"))(12);
    const each = Math.ceil(limit / 5);
    for (const { socket } of clients) socket.write(line(undefined, method, params).repeat(each));
    await until(() => pending.length >= limit);
    await until(() => {
      most = Math.max(most, pending.length);
      ended += pending.length;
      for (const resolve of pending) resolve({ text: "hi" });
      pending = [];
      return ended === 12 * each;
    });
    expect(most).toBeLessThanOrEqual(limit + spare);
    expect(clients.filter(({ closed }) => closed)).toEqual([]);
  },
);

test("waits that fill their limit keep out neither the user's other requests nor a new connection's wait", async () => {
  let waiting = 0;
  const addUser = serve((_, { id }) => (id === "long" ? new Promise(() => waiting++) : {}));
  const open = await addUser("user");
  for (const { socket } of await open(9)) socket.write(line(1, "wait", { id: "long" }).repeat(1000));
  await until(() => waiting >= limits.waitsPerUser);
  const [client] = await open(1);
  client.socket.write(line(1, "wait", { id: "short" }) + line(2, "wait", { id: "long" }) + line(3, "nodes"));
  expect([await client.answer(1), await client.answer(3)].map(({ result }) => result)).toEqual([{}, {}]);
});

test("a paused session starts nothing, even a request that it has read, until it is resumed", async () => {
  const started = [];
  let resume: () => void;
  const addUser = serve((method, _, session) => {
    started.push(method);
    if (method === "who") resume = session.pauseRequests();
    return {};
  });
  const [paused, other] = await (await addUser("user"))(2);
  paused.socket.write(`[${line(1, "who").trim()},${line(2, "nodes").trim()}]\n${line(3, "peers")}`);
  await until(() => resume);
  other.request(1, "status");
  await other.answer(1);
  expect(started).toEqual(["who", "status"]);
  resume();
  await paused.answer(3);
  expect(started).toEqual(["who", "status", "nodes", "peers"]);
});

test("requests that finish together are answered in the order in which they started", async () => {
  const finishers = [];
  const addUser = serve(() => new Promise((resolve) => finishers.push(resolve)));
  const [client] = await (await addUser("user"))(1);
  for (const id of [1, 2, 3]) client.request(id, "nodes");
  await until(() => finishers.length === 3);
  for (const at of [1, 2, 0]) finishers[at]({});
  await until(() => client.lines.length === 3);
  expect(client.lines.map(({ id }) => id)).toEqual([1, 2, 3]);
});

test("an error in a handler, an answer or a subscription's read ends only that one", async () => {
  const fail = () => {
    throw new Error("database disk image is malformed");
  };
  const subscriptions = new Subscriptions({
    messages: { audiencesIn: () => [] },
    groupAccess: { beforeDelivery() {} },
    history: { wouldSkipPruned: () => false },
    store: { entries: { lastPosition: 9, scan: fail }, cursors: { at: (position) => `c.${position}` } },
    announcePeople() {},
  } as never);
  const handlers = {
    who: fail,
    peers: async () => fail(),
    status: async () => ({ toJSON: fail }),
    subscribe: (session) => subscriptions.add(session, { position: 0, since: { through: 9 } } as never, true),
  };
  const [client] = await (await serve((method, _, session) => handlers[method](session))("user"))(1);
  client.socket.end(
    Object.keys(handlers)
      .map((method) => line(method, method))
      .join(""),
  );
  await until(() => client.closed);
  const error = { code: -32603, message: "database disk image is malformed", data: { name: "internal" } };
  for (const id of ["who", "peers", "status"]) expect((await client.answer(id)).error).toEqual(error);
  expect(client.lines.at(-1)).toMatchObject({
    method: "lost",
    params: { subscription: 1, resume: "c.9", error },
  });
});

test("the readers of a large text share one buffer, and an edit gets its own", () => {
  const message = { id: "a-1", from: ',"text":""', text: `"\n${"é".repeat(100_000)}`, level: "info" };
  const [first, second, edited] = [
    message,
    structuredClone(message),
    { ...message, text: `${message.text}!` },
  ].map((each) => messageLine(each as never));
  const bufferOf = (pieces) => pieces.find((piece) => typeof piece !== "string").json;
  const paramsOf = (pieces) => JSON.parse(pieces.map((piece) => piece.json ?? piece).join("")).params;
  expect(bufferOf(second)).toBe(bufferOf(first));
  expect([paramsOf(first), paramsOf(edited).text]).toEqual([message, `${message.text}!`]);
});

test("200 subscribers that read late all get a large message, whether it is new or stored", async () => {
  const node = await startNode();
  const readers = [];
  const subscribe = async () => {
    const reader = { socket: connect(node.socket), bytes: 0 };
    cleanUp(() => reader.socket.destroy());
    readers.push(reader);
    reader.socket.write(line(1, "subscribe", { oldest: true }));
    await once(reader.socket, "readable");
  };
  await Promise.all(times(100, subscribe));
  await node.send("#ops", "x".repeat(limits.textBytes));
  await Promise.all(times(100, subscribe));
  // With a copy for each reader, the user's budget would be full, and this would wait until some had been closed.
  await node.send("#ops", "small");
  expect((await node.call("status", {})).clients).toBe(201);
  for (const reader of readers) {
    reader.socket.removeAllListeners("readable").on("data", (chunk) => {
      reader.bytes += chunk.length;
    });
    reader.socket.resume();
  }
  await until(() => readers.every(({ bytes }) => bytes > limits.textBytes));
});

test("long requests that together exceed the budget are slowed, and all are answered", async () => {
  const clients = await (await serve(() => ({}))("user"))(12);
  const request = Buffer.from(line(1, "nodes").padStart(limits.requestBytes));
  for (const { socket } of clients) socket.write(request);
  for (const client of clients) expect((await client.answer(1)).result).toEqual({});
});

test("connections that hoard unread answers are closed once they hold up the user's others", async () => {
  let asked = 0;
  const addUser = serve((method) => (method === "who" ? { text: `${asked++}`.repeat(12 * 2 ** 20) } : {}));
  const [healthy, ...hoarders] = await (await addUser("user"))(4);
  const [stranger] = await (await addUser("stranger"))(1);
  for (const { socket } of hoarders) socket.removeAllListeners("data").pause().write(line(1, "who"));
  await until(() => asked === 3);
  healthy.request(1, "nodes");
  stranger.request(1, "nodes");
  await stranger.answer(1);
  expect(healthy.lines).toEqual([]);
  await healthy.answer(1);
  for (const { socket } of hoarders) socket.resume();
  await until(() => hoarders.some(({ closed }) => closed));
});

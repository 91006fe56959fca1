import { expect, test } from "vitest";
import { numbered, sendAll } from "../daemon/probes.js";
import { until } from "../support/cluster.js";
import { connectTo, startServers } from "./servers.js";

async function follow(client, options = {}) {
  const subscription = await client.subscribe(options);
  const reader = {
    subscription,
    messages: [],
    error: undefined,
    has: (id) => until(() => reader.messages.some((each) => each.id === id)),
  };
  (async () => {
    for await (const message of subscription) reader.messages.push(message);
  })().catch((error) => (reader.error = error));
  return reader;
}

const idsOf = (messages) => messages.map(({ id }) => id);

test("a reader misses and repeats nothing on a server that is behind, has late messages, and then fails too", async () => {
  const { nodes, token } = await startServers(2);
  const [a, b] = nodes;
  const old = await a.call("send", { to: "#ops", text: "before the reader", wait: true });
  await b.send("node2:", "for node2, before the reader");
  await a.stop();
  const late = await b.send("#ops", "late");
  await b.stop();
  await a.start();
  const reader = await follow(await connectTo(nodes, token));
  const first = await a.send("#ops", "first");
  const onlyOnA = [
    first,
    await a.call("send", { to: "#ops", text: "edited", replace: first.id }),
    await a.call("delete", { id: old.id }),
    await a.send("node1:", "for node1"),
  ];
  await reader.has(onlyOnA.at(-1).id);

  await a.kill();
  await b.start();
  const onB = [await b.send("#ops", "second"), await b.send("node2:", "for node2")];
  await reader.has(onB.at(-1).id);
  expect(reader.subscription.server).toBe(b.address);
  // The second server now gets what the reader has had from the first.
  await a.start();
  const caughtUp = await a.call("send", {
    to: "#ops",
    text: "edited again",
    replace: first.id,
    wait: ["node2"],
  });
  await reader.has(caughtUp.id);
  const waiting = await a.send("node1:", "for node1, while the reader was away");

  await b.kill();
  const last = await a.call("delete", { id: first.id });
  await reader.has(last.id);
  expect(idsOf(reader.messages)).toEqual(idsOf([...onlyOnA, late, ...onB, caughtUp, waiting, last]));
});

test("a reader leaves a server that hangs for one that is ahead, under load, and keeps a server that is only quiet", async () => {
  const { nodes, token } = await startServers(2);
  const [a, b] = nodes;
  const changes = [];
  const client = await connectTo(nodes, token, { serverTimeoutMs: 3000 });
  const quiet = await follow(await connectTo([b], token, { serverTimeoutMs: 2000 }), {
    to: "#quiet",
    onConnection: (up) => changes.push(up),
  });
  const reader = await follow(client, { to: "#ops" });
  const sent = await Promise.all([
    sendAll(a, "#ops", numbered("a", 1500)),
    sendAll(b, "#ops", numbered("b", 1500)),
  ]);
  a.freeze();
  sent.push(await sendAll(b, "#ops", numbered("c", 1500)));
  await reader.has(sent[2].at(-1).id);
  a.thaw();
  sent.push([await a.send("#ops", "last")]);
  await reader.has(sent[3][0].id);
  expect(idsOf(reader.messages).sort()).toEqual(idsOf(sent.flat()).sort());
  expect([reader.subscription.server, quiet.error, changes]).toEqual([b.address, undefined, []]);
});

test("a cursor is taken to the server that it came from", async () => {
  const { nodes, token } = await startServers(2);
  const [a, b] = nodes;
  const { cursor } = await b.send("#ops", "one");
  const two = await b.send("#ops", "two");
  const client = await connectTo(nodes, token);
  const reader = await follow(client, { after: cursor });
  await reader.has(two.id);
  expect([idsOf(reader.messages), reader.subscription.server]).toEqual([[two.id], b.address]);
  await expect((await connectTo([a], token)).subscribe({ after: cursor })).rejects.toMatchObject({
    code: "bad_cursor",
  });
  await b.stop();
  await expect(client.subscribe({ after: cursor })).rejects.toMatchObject({
    code: "no_daemon",
    message: expect.stringMatching(/A cursor works only on/),
  });
});

test("a send that got no answer is repeated only on its own server, and other sends go to the next", async () => {
  const { nodes, token } = await startServers(2);
  const [a, b] = nodes;
  const client = await connectTo(nodes, token);
  await b.stop();
  const send = (options = {}) => client.send("#ops", "once", { once: "key", ...options });
  const unanswered = send({ wait: true }).catch((error) => error);
  await until(async () => (await a.texts()).length === 1);
  await a.kill();
  const expected = {
    code: "no_daemon",
    data: { unanswered: a.address },
    message: expect.stringMatching(/may have been stored on/),
  };
  expect(await unanswered).toMatchObject(expected);

  await b.start();
  await expect(send()).rejects.toMatchObject(expected);
  expect((await client.send("#ops", "other")).from).toMatch(/@node2$/);
  await a.start();
  expect(await send({ wait: ["node2"] })).toMatchObject({ duplicate: true });
  expect((await b.texts()).sort()).toEqual(["once", "other"]);
});

test("a new token works before it has reached the first server, and a revoked one ends its readers", async () => {
  const { nodes } = await startServers(2);
  const [a, b] = nodes;
  await a.stop();
  const { id, token } = await b.call("token.create", {});
  // The first server restarts with no way to hear of the token.
  a.args = [...a.args, "--name", "stranger"];
  a.setKeys([Buffer.alloc(32, 1).toString("base64")]);
  a.wipe();
  await a.start();
  const client = await connectTo(nodes, token);
  expect(client.server).toBe(b.address);
  const reader = await follow(client);
  await b.call("token.revoke", { id });
  await until(() => reader.error);
  expect(reader.error).toMatchObject({ code: "forbidden", data: { tokenRefused: "revoked" } });
});

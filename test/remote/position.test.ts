import { expect, test } from "vitest";
import { limits } from "../../src/limits.js";
import { formatMessageId, formatOrder } from "../../src/protocol/model/ids.js";
import { PositionTracker, parseMark } from "../../src/protocol/model/position.js";
import { numbered, sendAll } from "../daemon/probes.js";
import { Cluster, canSwitchUser, startCluster, startNode, until } from "../support/cluster.js";
import { connectTo, makeToken, startServers } from "./servers.js";

async function positionOn(client, params = {}) {
  const { position, subscription } = await client.call("subscribe", { ...params, withPosition: true });
  await client.call("unsubscribe", { subscription });
  return position;
}

/** Returns the texts that a reader at the position gets from the node, up to a new message that ends them. */
async function textsAfter(node, position, to?: string) {
  const subscription = await (await node.connect()).subscribe({ position, to });
  const end = await node.send("#ops", "end");
  const texts = [];
  for await (const { id, text } of subscription) {
    if (id === end.id) break;
    if (text !== "end") texts.push(text);
  }
  return texts;
}

test("a position keeps the newest logs, and its floor rises over the others", () => {
  const tracker = new PositionTracker({
    marks: [],
    floor: 0,
    node: "a",
    began: 0,
    upToDate: 0,
    since: 0,
    cursor: "",
  });
  const count = 2 * limits.positionLogs + 5;
  for (let stamp = 1; stamp <= count; stamp++) {
    const log = String(stamp).padStart(12, "0");
    for (const seq of [40, 39])
      tracker.noteMessage({ id: formatMessageId(log, seq), order: formatOrder(stamp, log), cursor: "" });
  }
  const { marks, floor } = tracker.position;
  expect(floor).toBe(count - limits.positionLogs);
  expect(marks).toHaveLength(limits.positionLogs);
  expect(marks.map(parseMark).every(({ stamp, seq }) => stamp > floor && seq === 40)).toBe(true);
});

test.runIf(canSwitchUser)("a position holds only the ids of messages that its user may read", async () => {
  const node = await startNode();
  const nobody = await node.connect({ user: "nobody" });
  await node.send("@bin", "before");
  expect((await positionOn(nobody)).marks).toEqual([]);
  const open = await node.send("#ops", "open");
  await sendAll(node, "@bin", numbered("secret", 100));
  await node.send("bin@node1", "secret");
  const { marks } = await positionOn(nobody);
  expect(marks.map(parseMark).map(({ log, seq }) => formatMessageId(log, seq))).toEqual([open.id]);
  expect(await node.call("subscribe", {})).not.toHaveProperty("position");
});

test("a token that is limited to one room gets a position that shows nothing of the others", async () => {
  const { nodes } = await startServers(1);
  const client = await connectTo(nodes, (await makeToken(nodes, { to: ["#ops"] })).token);
  const { id } = await nodes[0].send("#ops", "open");
  await nodes[0].send("#other", "hidden");
  const { marks } = await positionOn(client);
  expect(marks.map(parseMark).map(({ log, seq }) => formatMessageId(log, seq))).toEqual([id]);
});

test("each starting point means the same on another node, also in a store that needs the query worker", async () => {
  const [a, b] = (await startCluster(2)).nodes;
  await sendAll(a, "#bulk", numbered("k".repeat(500), 3000));
  await b.call("send", { to: "#ops", text: "one", wait: true });
  await a.call("send", { to: "#ops", text: "two", wait: true });
  const { time } = await until(
    async () =>
      Date.now() > Date.parse((await a.history("#ops"))[1].time) && { time: new Date().toISOString() },
  );
  await b.call("send", { to: "#ops", text: "three", wait: true });
  const client = await a.connect();
  const starts = [{}, { last: 2 }, { oldest: true }, { since: time }];
  const positions = await Promise.all(starts.map((start) => positionOn(client, { to: "#ops", ...start })));
  const texts = [];
  for (const position of positions) texts.push(await textsAfter(b, position, "#ops"));
  expect(texts).toEqual([[], ["two", "three"], ["one", "two", "three"], ["three"]]);

  const largest = { ...positions[0], marks: Array(limits.positionLogs).fill(positions[0].marks[0]) };
  await client.call("subscribe", { position: largest, to: "#none" });
  for (const params of [
    { position: { ...largest, marks: [...largest.marks, largest.marks[0]] } },
    { position: { ...largest, marks: ["x"] } },
    { position: positions[0], oldest: true },
  ])
    await expect(client.call("subscribe", params)).rejects.toMatchObject({ code: "invalid" });
});

test("what one node has pruned is not news on another, and a reader hears if it was pruned unread", async () => {
  const cluster = new Cluster();
  const long = await cluster.add();
  const short = await cluster.add({ peers: [long], args: ["--retain", "1s"] });
  const early = await positionOn(await long.connect());
  await long.call("send", { to: "#ops", text: "old", wait: true });
  await until(async () => (await short.call("status", {})).store.messages === 0);
  await expect(short.call("subscribe", { position: early })).rejects.toMatchObject({
    code: "bad_cursor",
    message: expect.stringMatching(/^node2 has pruned/),
  });
  await short.call("subscribe", { position: early, to: "#other" });

  const late = await positionOn(await short.connect());
  await long.send("#ops", "new");
  expect(await textsAfter(long, late)).toEqual(["new"]);
});

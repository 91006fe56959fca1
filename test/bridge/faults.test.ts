import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { startCluster, type TestNode, until } from "../support/cluster.js";
import { outsider, spawnBridge, startNatsCluster } from "./nats.js";

const count = 10_000;

/** Takes as long as a busy machine needs, but fails once the number stands still for a minute. */
async function reach(target: number, what: string, read: () => Promise<number>) {
  for (let reached = 0; reached < target; await sleep(100)) {
    const before = reached;
    const risen = async () => {
      reached = await read();
      return reached > before;
    };
    await until(risen, `${what} to pass ${before}`);
  }
}

async function sendAll(node: TestNode, from: number, to: number) {
  for (let start = from; start < to; start += 500) {
    await Promise.all(
      Array.from({ length: 500 }, (_, at) => node.send("#ops", `${node.name} ${start + at}`)),
    );
  }
}

test("10,000 messages each way arrive once and in order, while a server, a bridge and a daemon are killed", {
  timeout: 1_200_000,
}, async () => {
  const servers = await startNatsCluster();
  const [e1, e2] = (await startCluster(2, { names: ["e1", "e2"] })).nodes;
  const [w1, w2] = (await startCluster(2, { names: ["w1", "w2"] })).nodes;
  const urls = servers.map(({ url }) => url).join(",");
  const eastBridge = spawnBridge(e1, urls, ["east", "ops"]);
  const westBridge = spawnBridge(w1, urls, ["west", "ops"]);
  const { manager } = await outsider(...servers);
  const stream = () => until(() => manager.streams.info("rdma-chat"));
  const received = async (node: TestNode) => (await node.call("status", {})).store.messages;

  // Each fault comes with a fresh quarter of the messages under way in both directions.
  let sent = 0;
  const underWay = async () => {
    const [from, to] = [sent, sent + count / 4];
    sent = to;
    const sending = Promise.all([sendAll(e2, from, to), sendAll(w2, from, to)]);
    await reach(2 * from + 500, "the stream", async () => (await stream()).state.messages);
    return { sending };
  };

  let { sending } = await underWay();
  const { config, cluster } = await stream();
  expect(config.num_replicas).toBe(3);
  const leader = servers.find(({ port }) => cluster.leader === `s${port}`);
  await leader.kill();
  await sending;

  ({ sending } = await underWay());
  await leader.start();
  await eastBridge.kill();
  const restarted = spawnBridge(e1, urls, ["east", "ops"]);
  await sending;

  ({ sending } = await underWay());
  await w1.kill();
  await w1.start();
  await sending;
  await (await underWay()).sending;

  const nodes = [e1, e2, w1, w2];
  for (const node of nodes) await reach(2 * count, node.name, () => received(node));
  for (const node of nodes) {
    const history = await node.history("#ops");
    expect(history).toHaveLength(2 * count);
    for (const [sender, cluster] of [
      ["e2", "east"],
      ["w2", "west"],
    ]) {
      const via = node.name[0] === sender[0] ? undefined : cluster;
      const texts = history
        .filter((message) => message.from.endsWith(`@${sender}`) && message.via === via)
        .map(({ text }) => text);
      expect(texts).toEqual(Array.from({ length: count }, (_, at) => `${sender} ${at}`));
    }
  }
  expect([restarted.running, westBridge.running]).toEqual([true, true]);
});

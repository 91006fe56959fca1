import { describe, expect, test } from "vitest";
import { startNode, until } from "../support/cluster.js";
import {
  arrival,
  type NatsServer,
  outsider,
  spawnBridge,
  startBridge,
  startNats,
  startNatsCluster,
} from "./nats.js";

const account = (limits: string) =>
  `accounts { A { jetstream: ${limits}, users: [{ user: a, password: a }] }, B { jetstream: enabled } }\nno_auth_user: a`;

/** Starts a bridge, sends messages both ways, and returns the stream's settings and the bridge's log. */
async function share(server: NatsServer) {
  const node = await startNode({ keys: "local" });
  const bridge = await startBridge(node, server.url, ["east", "ops"]);
  const { manager, post } = await outsider(server);
  await node.send("#ops", "out");
  const exported = () => manager.streams.getMessage("rdma-chat", { last_by_subj: "rdma-chat.ops.east" });
  expect((await until(exported)).json()).toMatchObject({ text: "out" });
  const texts = Array.from({ length: 60 }, (_, at) => `in ${at}`);
  for (const text of texts) await post("rdma-chat.ops.ci", { text });
  await arrival(node, "in 59");
  expect(await node.texts()).toEqual(["out", ...texts]);
  return { config: (await manager.streams.info("rdma-chat")).config, log: bridge.stdout };
}

describe("the stream suits the servers", () => {
  test.each([
    [2, 2],
    [4, 3],
  ])("a cluster of %i gets %i replicas", async (size, replicas) => {
    const { config, log } = await share((await startNatsCluster(size))[0]);
    expect(config.num_replicas).toBe(replicas);
    expect(log.includes("nats stream edit")).toBe(replicas < 3);
  });

  test("a cluster of three works while one server is down", async () => {
    const [first, , last] = await startNatsCluster(3);
    await last.kill();
    expect((await share(first)).config.num_replicas).toBeGreaterThanOrEqual(2);
  });

  test("an account that requires a size limit gets one", async () => {
    const limits =
      "{ max_bytes_required: true, max_file: 10M, disk_max_stream_bytes: 2M, max_ack_pending: 20 }";
    const { config, log } = await share(await startNats(account(limits)));
    expect(config.max_bytes).toBe(2_000_000);
    expect(log).toContain("keeps the newest");
  });

  test("a server's limits on batches, acks and duplicates are followed", async () => {
    const limits = 'limits { max_ack_pending: 5, duplicate_window: "30s", max_request_batch: 10 }';
    expect((await share(await startNats("", limits))).log).not.toContain("retrying");
  });
});

test("what NATS will always refuse ends the bridge, with the reason", async () => {
  const node = await startNode({ keys: "local" });
  const withStream = async (config: object) => {
    const server = await startNats();
    await (await outsider(server)).manager.streams.add({
      name: "rdma-chat",
      subjects: ["rdma-chat.>"],
      ...config,
    });
    return server;
  };
  const noCreate = 'permissions: { publish: { deny: ["$JS.API.STREAM.CREATE.>"] } }';
  const cases: [server: NatsServer, args: string[], status: number, reason: RegExp][] = [
    [await startNats("", null), [], 1, /with --jetstream/],
    [await startNats(account("disabled")), [], 1, /not enabled for account/],
    [await startNats(account("{ max_consumers: 1 }")), ["dev"], 1, /#dev.*maximum consumers/],
    [await startNats(account("{ max_file: 0, max_mem: 1M }")), [], 1, /insufficient storage/],
    [
      await startNats(`no_auth_user: a\nauthorization { users: [{ user: a, password: a, ${noCreate} }] }`),
      [],
      1,
      /Permissions Violation/,
    ],
    [await startNats(), ["--replicas", "3"], 1, /3 replicas.*lower --replicas/],
    [await withStream({ name: "other" }), [], 1, /subjects overlap/],
    [await withStream({ subjects: ["rdma-chat.dev.*"] }), [], 2, /not take the subject rdma-chat.ops.east/],
    [await withStream({ no_ack: true }), [], 2, /does not acknowledge/],
  ];
  const ends = cases.map(([{ url }, args]) => spawnBridge(node, url, ["east", "ops", ...args]).exited);
  expect(await Promise.all(ends)).toMatchObject(
    cases.map(([, , status, reason]) => ({ status, stderr: expect.stringMatching(reason) })),
  );
});

test("while the account's storage is full, messages wait and the bridge says why", async () => {
  const server = await startNats(account("{ max_file: 100K }"));
  const node = await startNode({ keys: "local" });
  const bridge = await startBridge(node, server.url, ["east", "ops"]);
  const { manager, post, stored } = await outsider(server);
  await manager.streams.add({ name: "filler", subjects: ["filler"] });
  await post("filler", "x".repeat(90_000));
  await node.send("#ops", "y".repeat(20_000));
  await bridge.waitFor(/Cannot export #ops.*resource limits exceeded/);
  await manager.streams.delete("filler");
  await bridge.waitFor(/Able to export #ops again/);
  expect(await stored()).toMatchObject([{ subject: "rdma-chat.ops.east" }]);
});

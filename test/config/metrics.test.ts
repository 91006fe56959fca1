import { once } from "node:events";
import { readFileSync } from "node:fs";
import { connect, createServer } from "node:net";
import { Registry } from "prom-client";
import { expect, test } from "vitest";
import { addSeries } from "../../src/daemon/metrics/series.js";
import { Cluster, cleanUp, freePort, Program, startNode, until } from "../support/cluster.js";

function samplesOf(page: string): Record<string, number> {
  return Object.fromEntries(
    [...page.matchAll(/^rdma_chat_(.*) (\S+)$/gm)].map(([, name, value]) => [name, Number(value)]),
  );
}

test("metrics follow links, queues and messages, and the manual names each", async () => {
  const address = `127.0.0.1:${await freePort()}`;
  const page = async () => (await fetch(`http://${address}/metrics`)).text();
  const cluster = new Cluster();
  const two = await cluster.add({ name: "two" });
  const one = await cluster.add({ name: "one", peers: [two], args: ["--metrics", address] });
  await one.waitForLinks(two);
  await two.call("send", { to: "#ops", text: "hi", wait: ["one"] });
  await until(async () => samplesOf(await page())['peer_round_trip_seconds{peer="two"}'] > 0);
  await expect
    .poll(async () => samplesOf(await page()), { timeout: 30_000 })
    .toMatchObject({
      'links{transport="tcp"}': 1,
      'links{transport="rdma"}': 0,
      'peer_up{peer="two"}': 1,
      'peer_rdma{peer="two"}': 0,
      messages_received_total: 1,
      messages_sent_total: 0,
      store_messages: 1,
    });
  const linked = await page();
  expect(samplesOf(linked).event_loop_delay_seconds_count).toBeGreaterThan(0);
  const manual = readFileSync("docs/configuration.md", "utf8");
  const names = linked.match(/(?<=^# TYPE rdma_chat_)(?!port_)\w+/gm);
  expect(names.filter((name) => !manual.includes(`\`${name}\``))).toEqual([]);

  await two.stop();
  for (const text of ["a", "b"]) await one.send("#ops", text);
  await expect
    .poll(async () => samplesOf(await page()), { timeout: 30_000 })
    .toMatchObject({
      'peer_up{peer="two"}': 0,
      'peer_queued_messages{peer="two"}': 2,
      messages_sent_total: 2,
    });
});

test("other requests are refused, and the daemon keeps running", async () => {
  const port = await freePort();
  await startNode({ keys: "local", args: ["--metrics", `127.0.0.1:${port}`] });
  const url = `http://127.0.0.1:${port}`;
  expect((await fetch(`${url}/`)).status).toBe(404);
  expect((await fetch(`${url}/metrics`, { method: "POST" })).status).toBe(405);
  expect(String(await once(connect(port, "127.0.0.1").end("hello\n"), "data"))).toContain("400");
  expect((await fetch(`${url}/metrics?x=1`)).headers.get("content-type")).toContain("version=0.0.4");
});

test("a metrics port that is taken stops the start, and says so", async () => {
  const port = await freePort();
  const otherServer = createServer().listen(port, "127.0.0.1");
  cleanUp(() => otherServer.close());
  const node = await startNode({ keys: "local", start: false, args: ["--metrics", `127.0.0.1:${port}`] });
  await expect(node.start()).rejects.toThrow(/Cannot serve metrics on 127.0.0.1:\d+: address already in use/);
  expect((await node.process.exited).status).toBe(1);
});

test("port counters get a series each, and one that the adapter lacks gets none", async () => {
  const status = await (await startNode({ keys: "local" })).call("status", {});
  const counters = [
    { name: "sentPackets", label: "sent", unit: "packets", trouble: false, value: 12 },
    { name: "retransmits", label: "resent", unit: "events", trouble: true, value: null },
  ] as const;
  const registry = new Registry();
  addSeries(registry, {
    status,
    counts: { sent: 0, received: 0 },
    peers: [],
    ports: [{ device: "mlx5_0", port: 1, netdev: null, state: "active", counters: [...counters] }],
  });
  const ports = Object.entries(samplesOf(await registry.metrics())).filter(([name]) =>
    /^(port|peer)_/.test(name),
  );
  expect(ports).toEqual([
    ['port_active{device="mlx5_0",port="1"}', 1],
    ['port_sent_packets_total{device="mlx5_0",port="1"}', 12],
  ]);
});

test("the event loop monitor sees a stall, and does not wake a sleeping loop", async () => {
  const script = `
    import { watchLoopTurns } from "./dist/src/daemon/metrics/event-loop.js";
    const turns = [];
    watchLoopTurns((ms) => turns.push(ms));
    setTimeout(() => { for (const end = performance.now() + 100; performance.now() < end; ); }, 100);
    setTimeout(() => {}, 700);
    process.on("exit", () => console.log(JSON.stringify(turns)));`;
  const turns = JSON.parse(
    (await new Program(process.execPath, ["--input-type=module", "-e", script]).exited).stdout,
  );
  expect(Math.max(...turns)).toBeGreaterThanOrEqual(100);
  expect(turns.length).toBeLessThan(20);
});

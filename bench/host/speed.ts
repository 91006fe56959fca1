// Two daemons over TCP loopback, against two NATS servers.

import { interleave, pluck, scaled } from "../rounds.js";
import { cpuSeconds } from "../setup/resource-usage.js";
import type { Row } from "../table.js";
import { messagesInFlight } from "../traffic/sender.js";
import type { HostFixtures } from "./fixtures.js";
import { Pair } from "./pair.js";

export async function* latencyRows(fixtures: HostFixtures): AsyncIterable<Row> {
  const count = scaled(fixtures.plan, 2000);
  const pair = await Pair.start(fixtures.machine);
  const [jetstream, core] = [await fixtures.natsRoute("jetstream"), await fixtures.natsRoute("core-nats")];
  const sides = {
    ours: () => pair.route.sender.latency(count),
    jetstream: () => jetstream.sender.latency(count),
    core: () => core.sender.latency(count),
  };
  await interleave(2, sides);
  const times = await interleave(fixtures.plan.rounds, sides);
  await Promise.all([pair.stop(), jetstream.close(), core.close()]);

  const row = (rank: "p50" | "p99", name: string, side: keyof typeof sides): Row => ({
    what: `one way, ${rank}`,
    unit: "µs",
    ours: pluck(times.ours, rank),
    against: { name, values: pluck(times[side], rank) },
  });
  yield { ...row("p50", "JetStream", "jetstream"), target: { atMost: 0.8 } };
  yield row("p50", "core NATS", "core");
  yield row("p99", "JetStream", "jetstream");
}

export async function* rateRows(fixtures: HostFixtures): AsyncIterable<Row> {
  const { rounds, messages } = fixtures.plan;
  const count = Math.ceil(messages / rounds);
  const pair = await fixtures.largePair();
  const jetstream = await fixtures.natsRoute("jetstream");
  const floods = { ours: (n: number) => pair.flood(n), jetstream: (n: number) => jetstream.sender.flood(n) };
  const servers = { ours: [pair.from, pair.to], jetstream: await fixtures.nats() };
  const measure = async (side: keyof typeof floods) => {
    const pids = [process.pid, ...pluck<{ pid: number }, "pid">(servers[side], "pid")];
    const before = cpuSeconds(pids);
    const seconds = await floods[side](count);
    return { rate: count / seconds, cpuUs: ((cpuSeconds(pids) - before) * 1e6) / count };
  };
  for (const flood of Object.values(floods)) await flood(scaled(fixtures.plan, 20_000));
  const results = await interleave(rounds, {
    ours: () => measure("ours"),
    jetstream: () => measure("jetstream"),
  });
  await jetstream.close();

  const figures = (key: "rate" | "cpuUs") => ({
    ours: pluck(results.ours, key),
    against: { name: "JetStream", values: pluck(results.jetstream, key) },
  });
  const what = `${messagesInFlight} in flight, indexed`;
  yield { what, unit: "messages/s", ...figures("rate"), target: { atLeast: 3 } };
  yield { what: "CPU for a message, servers and clients", unit: "µs", ...figures("cpuUs") };
}

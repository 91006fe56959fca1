// One daemon with many links, each to a daemon of its own.
import { availableParallelism } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import { connect } from "../../src/client/index.js";
import { tickMs, ticksPerBeat } from "../../src/daemon/links/heartbeat.js";
import { interleave, pluck, scaled } from "../rounds.js";
import { DaemonProcess } from "../setup/daemon-process.js";
import { residentMiB, threadSeconds } from "../setup/resource-usage.js";
import type { Row } from "../table.js";
import { openRoute } from "../traffic/route.js";
import type { HostFixtures } from "./fixtures.js";

/** The others dial the hub, which costs it more, because each of their heartbeats wakes it at a different time. */
async function startStar({ machine }: HostFixtures, links: number) {
  const hub = await new DaemonProcess(machine).start();
  const leaves = Array.from({ length: links }, () => new DaemonProcess(machine));
  const waiting = leaves.values();
  const worker = async () => {
    for (const leaf of waiting) await leaf.start(hub);
  };
  await Promise.all(Array.from({ length: availableParallelism() }, worker));
  const stop = async () => {
    const client = await connect({ socket: hub.socket });
    const { peers } = await client.call("status", {}).finally(() => client.close());
    await Promise.all([hub, ...leaves].map((daemon) => daemon.stop()));
    if (peers.up !== links) throw new Error(`Only ${peers.up} of ${links} links stayed up.`);
  };
  return { hub, leaves, stop };
}

export async function* idleRows(fixtures: HostFixtures): AsyncIterable<Row> {
  const { rounds, links } = fixtures.plan;
  const { hub, stop } = await startStar(fixtures, links);
  const watch = async () => {
    const [began, before] = [performance.now(), await threadSeconds(hub.pid)];
    await sleep(tickMs * ticksPerBeat * (links < 16 ? 1 : 2));
    let seconds = 0;
    for (const [thread, now] of await threadSeconds(hub.pid)) seconds += now - (before.get(thread) ?? 0);
    return { percent: (seconds * 1e5) / (performance.now() - began), memoryMiB: residentMiB(hub.pid, "now") };
  };
  await sleep(links * 50);
  const { samples } = await interleave(rounds, { samples: watch });
  await stop();
  const what = `idle with ${links} links`;
  yield {
    what: `${what}, CPU`,
    unit: "% of a core",
    ours: pluck(samples, "percent"),
    target: { atMost: 0.2 },
  };
  yield { what: `${what}, memory`, unit: "MiB", ours: pluck(samples, "memoryMiB"), target: { atMost: 100 } };
}

export async function* fanOutRows(fixtures: HostFixtures): AsyncIterable<Row> {
  const nodes = Math.ceil(fixtures.plan.links / 2);
  const [singly, flood] = [scaled(fixtures.plan, 100), scaled(fixtures.plan, 5000)];
  const { hub, leaves, stop } = await startStar(fixtures, nodes);
  const { sender, close } = await openRoute("rdma-chat", hub.socket, pluck(leaves, "socket"));
  const sides = { times: () => sender.latency(singly), seconds: () => sender.flood(flood) };
  await interleave(1, sides);
  const { times, seconds } = await interleave(fixtures.plan.rounds, sides);
  await close();
  await stop();
  const what = `one sender to ${nodes} nodes`;
  yield { what: `${what}, until the last has it, p50`, unit: "µs", ours: pluck(times, "p50") };
  yield {
    what: `${what}, delivered to all`,
    unit: "messages/s",
    ours: seconds.map((taken) => flood / taken),
  };
}

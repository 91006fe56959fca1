// One daemon with many links, each to a daemon of its own.
import { availableParallelism } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import { connect } from "../../src/client/index.js";
import { tickMs, ticksPerBeat } from "../../src/daemon/links/heartbeat.js";
import { Daemon } from "../rig/daemon.js";
import { residentMiB, threadSeconds } from "../rig/usage.js";
import { interleave, pluck, scaled } from "../rounds.js";
import type { Row } from "../table.js";
import { openRoute } from "../traffic/route.js";
import type { HostRig } from "./rig.js";

/** The others dial the hub, which is its dearer case: each of their heartbeats wakes it at another time. */
async function startStar({ machine }: HostRig, links: number) {
  const hub = await new Daemon(machine).start();
  const leaves = Array.from({ length: links }, () => new Daemon(machine));
  const waiting = leaves.values();
  const lane = async () => {
    for (const leaf of waiting) await leaf.start(hub);
  };
  await Promise.all(Array.from({ length: availableParallelism() }, lane));
  const stop = async () => {
    const client = await connect({ socket: hub.socket });
    const { peers } = await client.call("status", {}).finally(() => client.close());
    await Promise.all([hub, ...leaves].map((daemon) => daemon.stop()));
    if (peers.up !== links) throw new Error(`Only ${peers.up} of ${links} links stayed up.`);
  };
  return { hub, leaves, stop };
}

export async function* idleRows(rig: HostRig): AsyncIterable<Row> {
  const { rounds, links } = rig.plan;
  const { hub, stop } = await startStar(rig, links);
  const watch = async () => {
    const [began, before] = [performance.now(), await threadSeconds(hub.pid)];
    await sleep(tickMs * ticksPerBeat * (links < 16 ? 1 : 2));
    let seconds = 0;
    for (const [thread, now] of await threadSeconds(hub.pid)) seconds += now - (before.get(thread) ?? 0);
    return { percent: (seconds * 1e5) / (performance.now() - began), memoryMiB: residentMiB(hub.pid, "now") };
  };
  await sleep(links * 50);
  const { spells } = await interleave(rounds, { spells: watch });
  await stop();
  const what = `idle with ${links} links`;
  yield {
    what: `${what}, CPU`,
    unit: "% of a core",
    ours: pluck(spells, "percent"),
    target: { atMost: 0.5 },
  };
  yield { what: `${what}, memory`, unit: "MiB", ours: pluck(spells, "memoryMiB"), target: { atMost: 100 } };
}

export async function* fanOutRows(rig: HostRig): AsyncIterable<Row> {
  const nodes = Math.ceil(rig.plan.links / 2);
  const [singly, flood] = [scaled(rig.plan, 100), scaled(rig.plan, 5000)];
  const { hub, leaves, stop } = await startStar(rig, nodes);
  const { sender, close } = await openRoute("rdma-chat", hub.socket, pluck(leaves, "socket"));
  const sides = { times: () => sender.latency(singly), seconds: () => sender.flood(flood) };
  await interleave(1, sides);
  const { times, seconds } = await interleave(rig.plan.rounds, sides);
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

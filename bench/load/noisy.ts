// While one user runs a load, another user sends. The daemon has a link to a second one.
import { setTimeout as sleep } from "node:timers/promises";
import { ChatError, connect } from "../../src/client/index.js";
import { fullPlan, interleave, type Plan, pluck } from "../rounds.js";
import { DaemonProcess } from "../setup/daemon-process.js";
import type { Machine } from "../setup/machine.js";
import { residentMiB } from "../setup/resource-usage.js";
import { percentile, type Row } from "../table.js";
import { payload } from "../traffic/payload.js";
import { type LoadName, loads } from "./loads.js";

const sendEveryMs = 20;
const fullLoadMs = 4000;

/** As `rdma-chat send` does, it makes a new connection. */
async function timeSend(socket: string, step: number): Promise<number> {
  const began = performance.now();
  for (; ; await sleep(1000)) {
    const client = await connect({ socket });
    try {
      await client.send("#general", payload(step, false));
      return performance.now() - began;
    } catch (error) {
      // A daemon that stalls for long enough collects more of these connections than one user may have.
      if (!(error instanceof ChatError) || error.code !== "limit") throw error;
    } finally {
      client.close();
    }
  }
}

async function measure(machine: Machine, plan: Plan, load: LoadName) {
  const peer = await new DaemonProcess(machine).start();
  const daemon = (await new DaemonProcess(machine).start(peer)).openToAllUsers();
  await timeSend(daemon.socket, 0);
  const argv = ["node", "dist/bench/load/neighbour.js", load, daemon.socket, String(plan.messages)];
  const neighbour = await machine.start(argv);
  await neighbour.waitFor("ready");
  const timer = setTimeout(
    () => neighbour.end(),
    fullLoadMs * Math.min(1, plan.messages / fullPlan.messages),
  );
  let ended = false;
  const outcome = neighbour.exited.finally(() => {
    ended = true;
  });
  // Sends start by the clock. If each waited for the last, a long stall would count as only one slow send.
  const sends: Promise<number>[] = [];
  for (; !ended; await sleep(sendEveryMs)) sends.push(timeSend(daemon.socket, sends.length));
  clearTimeout(timer);
  const p99 = percentile(await Promise.all(sends), 99);
  const { status, stderr } = await outcome;
  if (status !== 0) console.error(`bench: ${loads[load].what}: ${stderr.trim()}`);
  const drops = Math.max(daemon.linkDrops, peer.linkDrops);
  const peakMiB = residentMiB(daemon.pid, "peak");
  await Promise.all([daemon.stop(), peer.stop()]);
  return { p99, peakMiB, drops, failures: Number(status !== 0) };
}

const sum = (values: number[]) => values.reduce((total, value) => total + value, 0);

export async function* noisyRows(machine: Machine, plan: Plan, only: readonly string[]): AsyncIterable<Row> {
  const totals = { drops: 0, failures: 0 };
  const chosen = (Object.keys(loads) as LoadName[]).filter(
    (load) => only.length === 0 || only.includes(load),
  );
  if (chosen.length === 0) return;
  for (const load of chosen) {
    const { what } = loads[load];
    const { runs } = await interleave(Math.ceil(plan.rounds / 2), {
      runs: () => measure(machine, plan, load),
    });
    yield {
      what: `${what}: another user's send, p99`,
      unit: "ms",
      ours: pluck(runs, "p99"),
      target: { atMost: 100 },
    };
    yield {
      what: "the daemon's peak memory",
      unit: "MiB",
      ours: pluck(runs, "peakMiB"),
      target: { atMost: 300 },
    };
    totals.drops += sum(pluck(runs, "drops"));
    totals.failures += sum(pluck(runs, "failures"));
  }
  const target = { atMost: 0 };
  yield { what: "links that dropped, in all rounds", unit: "links", ours: [totals.drops], target };
  yield {
    what: "loads that were disconnected, hung or wrongly answered",
    unit: "rounds",
    ours: [totals.failures],
    target,
  };
}

// Daemons on two machines, over RDMA and over TCP, against JetStream on the same two.

import { interleave, type Plan, scaled } from "./rounds.js";
import { DaemonProcess } from "./setup/daemon-process.js";
import type { Machine } from "./setup/machine.js";
import { startNats } from "./setup/nats.js";
import type { Row, Target } from "./table.js";
import type { End, Requests } from "./traffic/agent.js";
import type { System } from "./traffic/messaging-client.js";
import { messagesInFlight } from "./traffic/sender.js";

type Two<T> = [T, T];
type CallAgent = <N extends keyof Requests>(
  name: N,
  ...values: Parameters<Requests[N]>
) => Promise<Answer<N>>;
type Answer<N extends keyof Requests> = Awaited<ReturnType<Requests[N]>>;
type Traffic = Pick<Requests, "latency" | "flood">;
type Side = "rdma" | "tcp" | "jetstream";

async function startAgent(machine: Machine, system: System, address: string, end: End): Promise<CallAgent> {
  const agent = await machine.start(["node", "dist/bench/traffic/agent.js"]);
  let requests = 0;
  const call: CallAgent = async (name, ...values) => {
    agent.write(`${JSON.stringify([name, ...values])}\n`);
    const [, result = ""] = await agent.waitFor(new RegExp(`result ${++requests} (.*)\n`));
    return JSON.parse(result);
  };
  await call("open", system, address, end);
  return call;
}

/** Starts an agent on each machine, and returns what the sending one can do. A flood ends with both servers at rest. */
async function startAgents(
  [here, there]: Two<Machine>,
  system: System,
  addresses: string[],
): Promise<Traffic> {
  const [from = "", to = ""] = addresses;
  const agents = await Promise.all([
    startAgent(here, system, from, "sender"),
    startAgent(there, system, to, "receiver"),
  ]);
  await Promise.all(agents.map((call) => call("listen")));
  const [sending] = agents;
  return {
    latency: (count) => sending("latency", count),
    flood: (count) =>
      sending("flood", count).finally(() => Promise.all(agents.map((call) => call("settle")))),
  };
}

async function startSide(machines: Two<Machine>, side: Side): Promise<Traffic> {
  if (side === "jetstream") {
    const addresses = (await startNats(machines)).map(({ address }) => address);
    return startAgents(machines, "jetstream", addresses);
  }
  const there = await new DaemonProcess(machines[1], side).start();
  const here = await new DaemonProcess(machines[0], side).start(there);
  return startAgents(machines, "rdma-chat", [here.socket, there.socket]);
}

function compare(what: string, unit: string, figures: (side: Side) => number[], overTcp?: Target): Row[] {
  const row = { what, unit, ours: figures("rdma") };
  return [
    {
      ...row,
      against: { name: "rdma-chat over TCP", values: figures("tcp") },
      ...(overTcp && { target: overTcp }),
    },
    { ...row, against: { name: "JetStream", values: figures("jetstream") } },
  ];
}

export async function* daemonRows(machines: Two<Machine>, plan: Plan, emulated: boolean): AsyncIterable<Row> {
  const [echoes, flood] = [scaled(plan, emulated ? 150 : 3000), scaled(plan, emulated ? 3000 : 100_000)];
  const [rdma, tcp, jetstream] = await Promise.all([
    startSide(machines, "rdma"),
    startSide(machines, "tcp"),
    startSide(machines, "jetstream"),
  ]);
  const everySide = <T>(rounds: number, measure: (traffic: Traffic) => Promise<T>) =>
    interleave(rounds, {
      rdma: () => measure(rdma),
      tcp: () => measure(tcp),
      jetstream: () => measure(jetstream),
    });

  // An emulated processor takes this long to compile the hot code, ours and the peer's client's alike.
  const warmUps = emulated ? Math.min(4, plan.rounds) : 1;
  await everySide(warmUps, (traffic) => traffic.flood(2 * flood));
  const seconds = await everySide(plan.rounds, (traffic) => traffic.flood(flood));
  const rates = (side: Side) => seconds[side].map((taken) => flood / taken);
  yield* compare(`over RDMA, ${messagesInFlight} in flight`, "messages/s", rates, { atLeast: 0.95 });

  await everySide(warmUps, (traffic) => traffic.latency(3 * echoes));
  const trips = await everySide(plan.rounds, (traffic) => traffic.latency(echoes));
  for (const rank of ["p50", "p99"] as const) {
    // Two machines have two clocks, so the receiver echoes each message, and one way is half of that.
    const oneWay = (side: Side) => trips[side].map((trip) => trip[rank] / 2);
    yield* compare(
      `over RDMA, one way, ${rank}`,
      "µs",
      oneWay,
      rank === "p50" ? { atMost: 1.05 } : undefined,
    );
  }
}

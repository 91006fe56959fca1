// What a large store costs: for each message, at a start, and for a node that has none of it.
import { setTimeout as sleep } from "node:timers/promises";
import { connect } from "../../src/client/index.js";
import { interleave, pluck, scaled } from "../rounds.js";
import { DaemonProcess } from "../setup/daemon-process.js";
import { residentMiB } from "../setup/resource-usage.js";
import type { Row } from "../table.js";
import { payload } from "../traffic/payload.js";
import type { HostFixtures } from "./fixtures.js";
import { Pair } from "./pair.js";

const pollMs = 20;
const stalledMs = 60_000;
const counted = (count: number) => count.toLocaleString("en-US");

export async function* growthRows(fixtures: HostFixtures): AsyncIterable<Row> {
  const { rounds, messages } = fixtures.plan;
  const [few, count] = [scaled(fixtures.plan, 100_000), scaled(fixtures.plan, 50_000)];
  const large = await fixtures.filledPair();
  const timeUs = async (pair: Pair) => ((await pair.flood(count)) * 1e6) / count;
  const times = await interleave(rounds, {
    large: () => timeUs(large),
    // Each round needs a new pair, because measuring makes the store grow. It holds `few` halfway through.
    async small() {
      const pair = await (await Pair.start(fixtures.machine)).fillTo(few - count / 2);
      return timeUs(pair).finally(() => pair.stop());
    },
  });
  yield {
    what: `time for a message, ${counted(messages)} stored`,
    unit: "µs",
    ours: times.large,
    against: { name: `${counted(few)} stored`, values: times.small },
    target: { atMost: 1.2 },
  };
}

async function storedOn({ socket }: DaemonProcess): Promise<number> {
  const client = await connect({ socket });
  const { store } = await client.call("status", {}).finally(() => client.close());
  return store.messages;
}

/** Returns a daemon with no links that remembers a once-key for each of its messages. */
async function withOnceKeys({ machine, plan }: HostFixtures): Promise<DaemonProcess> {
  const pair = await Pair.start(machine);
  const { sender, close } = await pair.routeFor("rdma-chat-once");
  await sender.flood(plan.messages);
  await pair.untilIndexed(payload(sender.step, true));
  await close();
  await pair.stop();
  return pair.from.start();
}

export async function* startRows(fixtures: HostFixtures): AsyncIterable<Row> {
  const { rounds, messages } = fixtures.plan;
  const large = (await fixtures.filledPair()).from;
  const keyed = await withOnceKeys(fixtures);
  const empty = await new DaemonProcess(fixtures.machine).start();
  const restartMs = async (daemon: DaemonProcess) => {
    const stored = await storedOn(daemon);
    await daemon.stop();
    const began = performance.now();
    if ((await storedOn(await daemon.start())) !== stored) throw new Error("A restart lost messages.");
    return performance.now() - began;
  };
  const times = await interleave(rounds, {
    large: () => restartMs(large),
    keyed: () => restartMs(keyed),
    empty: () => restartMs(empty),
  });
  await Promise.all([empty.stop(), large.stop(), keyed.stop()]);
  await large.start((await fixtures.largePair()).to);
  yield {
    what: `start to first answer, ${counted(messages)} stored`,
    unit: "ms",
    ours: times.large,
    against: { name: "none stored", values: times.empty },
    target: { atMost: 1.2 },
  };
  yield {
    what: `start to first answer, ${counted(messages)} once-keys remembered`,
    unit: "ms",
    ours: times.keyed,
    against: { name: "none stored", values: times.empty },
  };
}

/** A new node takes all that `source` has. Its peak memory is read a quarter of the way, and at the end. */
async function catchUp(fixtures: HostFixtures, source: DaemonProcess) {
  const total = await storedOn(source);
  const node = await new DaemonProcess(fixtures.machine).start(source);
  const client = await connect({ socket: node.socket });
  const stored = async () => (await client.call("status", {})).store.messages;
  const [began, first] = [performance.now(), await stored()];
  const reach = async (goal: number) => {
    for (let have = await stored(), movedAt = performance.now(); have < goal; await sleep(pollMs)) {
      const now = await stored();
      if (now > have) [have, movedAt] = [now, performance.now()];
      if (performance.now() - movedAt > stalledMs)
        throw new Error(`Catch-up stopped at ${have} of ${total}.`);
    }
    return residentMiB(node.pid, "peak");
  };
  const [earlyMiB, lateMiB] = [await reach(total / 4), await reach(total)];
  const rate = ((total - first) * 1000) / (performance.now() - began);
  client.close();
  await node.stop();
  return { rate, earlyMiB, lateMiB };
}

export async function* catchUpRows(fixtures: HostFixtures): AsyncIterable<Row> {
  const { rounds, messages } = fixtures.plan;
  const { to } = await fixtures.filledPair();
  const { runs } = await interleave(Math.ceil(rounds / 2), { runs: () => catchUp(fixtures, to) });
  yield {
    what: `a new node catches up on ${counted(messages)}`,
    unit: "messages/s",
    ours: pluck(runs, "rate"),
  };
  yield {
    what: "its peak memory at the end",
    unit: "MiB",
    ours: pluck(runs, "lateMiB"),
    against: { name: "a quarter of the way", values: pluck(runs, "earlyMiB") },
    target: { atMost: 1.2 },
  };
}

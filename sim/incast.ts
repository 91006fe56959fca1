// The real replication code, chatting through a switch while jobs send to one host at once.
import { builtIn } from "../src/fabric/model/built-in.js";
import { inMode, type ModeName } from "../src/fabric/model/scenario.js";
import { Simulation } from "../src/fabric/model/simulation.js";
import { check } from "./checker.js";
import { SimCluster } from "./cluster.js";
import type { SimNode } from "./node.js";
import { PacketCarrier } from "./packet-carrier.js";
import { draftOf } from "./workload.js";

export type Traffic = "no incast" | "the jobs' class" | "its own class";

const hosts = 17;
const bufferBytes = 32 * 2 ** 20;
const [jobsPriority, ownPriority] = [3, 6];
const messageGapMs = 0.1;

/**
 * Returns the microseconds from each send on one of the incast's senders until its receiver has committed the message,
 * from the lowest. Messages are sent for as long as the incast lasts.
 */
export function chatDuringIncast(
  mode: ModeName,
  traffic: Traffic,
  bytesEach = 8_000_000,
  seed = 1,
): number[] {
  const cluster = new SimCluster(seed);
  cluster.maxDeferMs = 0.01;
  cluster.build("mesh", 2, 0);
  const [sender, receiver] = cluster.nodes as [SimNode, SimNode];
  const { scheduler } = cluster;
  scheduler.run(10_000);

  const incast = inMode(builtIn.incast.make({ hosts, bytes: bytesEach }), mode);
  const flows = traffic === "no incast" ? [] : incast.flows;
  const { network } = new Simulation(
    { ...incast, flows, settings: { ...incast.settings, bufferBytes } },
    seed,
  );
  const priority = traffic === "its own class" ? ownPriority : jobsPriority;
  const carrier = new PacketCarrier(cluster, network, (node) => (node === sender ? 0 : hosts - 1), priority);

  const lastsMs = ((hosts - 1) * bytesEach * 8) / 100e6;
  const count = Math.floor(lastsMs / messageGapMs);
  const sentAt: number[] = [];
  const timesUs: number[] = [];
  for (let at = 0; at < count; at++) {
    scheduler.after(at * messageGapMs, () => {
      sentAt.push(scheduler.now);
      sender.replica.publish(draftOf(`${at}`.padEnd(64)), () => {});
    });
  }
  receiver.onCommitted = (segments) => {
    for (const { text } of segments.flatMap(({ entries }) => entries)) {
      check(Number(text) === timesUs.length, "order", () => `Message ${text.trim()} came out of turn.`);
      timesUs.push(1000 * (scheduler.now - (sentAt[timesUs.length] as number)));
    }
  };
  check(
    carrier.run(1000, () => timesUs.length === count),
    "delivery",
    () => `Only ${timesUs.length} of ${count} messages arrived.`,
  );
  return timesUs.sort((a, b) => a - b);
}

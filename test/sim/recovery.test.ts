import { expect, test, vi } from "vitest";
import { Checker } from "../../sim/checker.js";
import { SimCluster, type Topology } from "../../sim/cluster.js";
import { DiskFullError } from "../../sim/disk.js";
import { draftOf, Workload } from "../../sim/workload.js";
import { defaultTuning } from "../../src/daemon/replication/replica.js";

function start(topology: Topology, count: number) {
  const cluster = new SimCluster(1);
  const checker = new Checker(cluster);
  cluster.checker = checker;
  cluster.build(topology, count, 0);
  const workload = new Workload(cluster, checker);
  cluster.scheduler.run(10_000);
  const say = (node, count: number, bytes = 0) => {
    for (let n = 0; n < count; n++) workload.send(node, draftOf(`text ${n}`.padEnd(bytes)));
    cluster.scheduler.run(1000);
  };
  const block = (index: number, blocked: boolean) => {
    cluster.diallers[index].blocked = blocked;
    if (blocked) cluster.diallers[index].link?.break();
  };
  const messages = () => [...checker.messages.values()];
  const seqsOn = ({ disk }) => messages().flatMap(({ log, seq }) => (disk.entry(log.id, seq) ? seq : []));
  const damage = (node, ...seqs: number[]) => {
    for (const seq of seqs) node.disk.damage(messages()[0].log.id, seq);
  };
  const repair = (node) => {
    node.crash(false);
    node.repair();
    node.boot();
  };
  return { ...cluster, say, block, messages, seqsOn, damage, repair };
}

test("a node that catches up from a repaired one gets the missing entries once they are refilled", () => {
  const { nodes, scheduler, say, block, seqsOn, damage, repair } = start("chain", 3);
  const [sender, relay, last] = nodes;
  block(1, true);
  say(sender, 6);
  block(0, true);
  damage(relay, 3, 4);
  repair(relay);
  block(1, false);
  scheduler.run(60_000);
  expect(seqsOn(last)).toEqual([1, 2]);
  block(0, false);
  scheduler.run(10_000);
  expect(nodes.map(seqsOn)).toEqual(Array(3).fill([1, 2, 3, 4, 5, 6]));
});

test("holes that no peer can fill are given up, even if the disk is full at first, and what follows them is passed on", () => {
  const { nodes, scheduler, say, block, seqsOn, damage, repair, messages } = start("chain", 2);
  const [sender, other] = nodes;
  block(0, true);
  say(sender, 6);
  damage(sender, 1, 3, 6);
  repair(sender);
  block(0, false);
  sender.disk.space = "full";
  scheduler.run(defaultTuning.holeGraceMs + 5000);
  sender.disk.space = "free";
  expect(scheduler.run(10_000, () => scheduler.empty)).toBe(true);
  expect(seqsOn(other)).toEqual([2, 4, 5]);
  expect(messages().map(({ skippedBy }) => skippedBy.size)).toEqual([2, 0, 2, 0, 0, 2]);
});

test("a newcomer takes each entry from whichever of two damaged peers can read it", () => {
  const { nodes, scheduler, say, block, seqsOn, damage } = start("mesh", 3);
  for (const index of [1, 2]) block(index, true);
  say(nodes[0], 8);
  damage(nodes[0], 1, 4, 5, 8);
  damage(nodes[1], 2, 5, 6);
  for (const index of [1, 2]) block(index, false);
  expect(scheduler.run(60_000, () => nodes[2].disk.logs.size > 0 && scheduler.empty)).toBe(true);
  expect(seqsOn(nodes[2])).toEqual([1, 2, 3, 4, 6, 7, 8]);
});

test("a store that waits for a checkpoint takes one window, and keeps its links and its source", () => {
  const { nodes, scheduler, say, seqsOn, messages } = start("mesh", 3);
  const [sender, , busy] = nodes;
  busy.busyUntil = scheduler.now + 60_000;
  say(sender, 1000, 5000);
  scheduler.run(50_000);
  expect(seqsOn(busy).length * 5000).toBeLessThan(defaultTuning.liveWindowBytes);
  scheduler.run(20_000);
  expect(seqsOn(busy)).toHaveLength(1000);
  expect(messages().every(({ timesSent }) => timesSent === 2)).toBe(true);
});

test("a full store takes a delete whatever shares its batch, and fetches the refused entries later at a slow pace", () => {
  const cluster = new SimCluster(1);
  cluster.build("chain", 2, 0);
  const { nodes, scheduler } = cluster;
  const [sender, { disk, replica }] = nodes;
  scheduler.run(10_000);
  const commit = disk.commit.bind(disk);
  const commits = vi.spyOn(disk, "commit").mockImplementation((batch) => {
    if (batch.segments.some(({ entries }) => entries.some(({ text }) => text))) throw new DiskFullError();
    return commit(batch);
  });
  const textsOn = () => [...disk.logs.values()].flatMap(({ entries }) => entries.flatMap(({ text }) => text));

  sender.replica.publish(draftOf("from the peer"), () => {});
  scheduler.run(1000, () => !replica.idle);
  const outcomes = {};
  replica.publish(draftOf("refused"), ({ state }) => Object.assign(outcomes, { send: state }));
  replica.publish({ ...draftOf(""), kind: 2, ref: "000000000000-1" }, ({ state }) =>
    Object.assign(outcomes, { delete: state }),
  );
  scheduler.run(60_000);
  expect(commits.mock.calls[0][0].segments).toHaveLength(2);
  expect(outcomes).toEqual({ send: "failed", delete: "stored" });
  expect(commits.mock.calls.length).toBeLessThan(5 + 60_000 / defaultTuning.stallMs);

  commits.mockRestore();
  scheduler.run(5000);
  expect(textsOn()).toEqual(["", "from the peer"]);
});

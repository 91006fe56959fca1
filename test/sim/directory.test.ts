import { expect, test } from "vitest";
import { SimCluster } from "../../sim/cluster.js";
import { SimDialler } from "../../sim/network.js";
import { SimNode } from "../../sim/node.js";
import { renewalMs } from "../../src/daemon/replication/directory.js";

function chainOfThree() {
  const cluster = new SimCluster(1);
  cluster.build("chain", 3, 0);
  cluster.scheduler.run(10_000);
  return cluster;
}

test.each([0, 600_000, -600_000])(
  "two nodes with one name both notice it, though they are not neighbours, with clocks %i ms apart",
  (ms) => {
    const cluster = chainOfThree();
    const [first, middle, last] = cluster.nodes;
    const duplicate = new SimNode(first.name, cluster);
    duplicate.clockErrorMs = ms;
    duplicate.crash(false);
    duplicate.boot();
    new SimDialler(duplicate, last, cluster);

    expect(
      cluster.scheduler.run(60_000, () => cluster.scheduler.empty),
      "they stop overriding each other's records",
    ).toBe(true);
    expect([first, duplicate, middle].map(({ replica }) => replica.directory.hasDuplicateName)).toEqual([
      true,
      true,
      false,
    ]);
  },
);

test("a node that restarts again and again, each time with a slower clock, is not taken for a duplicate", () => {
  const { nodes, scheduler } = chainOfThree();
  const [first, , last] = nodes;
  for (let round = 0; round < 5; round++) {
    first.crash(false);
    first.clockErrorMs -= 600_000;
    first.boot();
    scheduler.run(10_000);
    expect(last.knownStarts.get(first.name)).toBe(first.start);
    expect(first.replica.directory.hasDuplicateName).toBe(false);
  }
});

test.each([1, 2, 3, 4])(
  "a restart that repeats its last record's version is still heard of (seed %i)",
  (seed) => {
    const cluster = new SimCluster(seed);
    cluster.build("chain", 4, 0);
    const { nodes, scheduler, diallers } = cluster;
    const [first, second, , last] = nodes;
    scheduler.run(10_000);

    // Only the far half of the chain remembers the first start, whose clock the second then repeats.
    diallers[1].blocked = true;
    for (const node of [first, second]) node.crash(false);
    first.clockErrorMs = -scheduler.now;
    for (const node of [first, second]) node.boot();
    scheduler.run(10_000);
    diallers[1].blocked = false;
    scheduler.run(10_000);
    expect(last.knownStarts.get(first.name)).toBe(first.start);
  },
);

test("a quiet node stays seen from afar for as long as it has a link, and no longer", () => {
  const { nodes, scheduler } = chainOfThree();
  const [first, , last] = nodes;
  const passDays = (days: number) => {
    for (let hour = 0; hour < 24 * days; hour++) {
      for (const { process, replica } of nodes) process.handle(() => replica.directory.renew());
      scheduler.run(3_600_000);
    }
  };
  passDays(10);
  expect(last.replica.directory.unseenMs(first.name)).toBeLessThan(1.1 * renewalMs);
  first.crash(false);
  passDays(3);
  expect(last.replica.directory.unseenMs(first.name)).toBeGreaterThan(2.9 * renewalMs);
});

import { expect, test } from "vitest";
import { SimCluster } from "../../sim/cluster.js";
import { draftOf } from "../../sim/workload.js";
import { defaultTuning } from "../../src/daemon/replication/replica.js";

const { remoteSyncDelayMs } = defaultTuning;

/** Returns the simulated milliseconds until `need` nodes of a chain of three are known to have a message on disk. */
function timeToDisks(seed: number, need: number, waiting: boolean): number {
  const cluster = new SimCluster(seed);
  cluster.build("chain", 3, 0);
  const { nodes, scheduler } = cluster;
  const [{ replica }] = nodes;
  replica.publish(draftOf("so that everyone subscribes"), () => {});
  scheduler.run(10_000);

  const [began, [log]] = [scheduler.now, replica.catalog.logs.values()];
  let met = false;
  replica.publish(draftOf("timed"), () => {
    const request = { log, seq: 2, condition: need, file: false, timeoutMs: 30_000 };
    if (waiting) replica.waits.add(request, (result) => (met = result.met));
  });
  expect(scheduler.run(10_000, () => (waiting ? met : log.delivered === 2))).toBe(true);
  return scheduler.now - began;
}

test.each([1, 2, 3, 4, 5])("other nodes delay their fsync, unless the sender waits (seed %i)", (seed) => {
  expect(timeToDisks(seed, 1, false)).toBeGreaterThan(remoteSyncDelayMs);
  expect(timeToDisks(seed, 1, true)).toBeLessThan(remoteSyncDelayMs / 2);
  expect(timeToDisks(seed, 2, true)).toBeLessThan(remoteSyncDelayMs / 2);
});

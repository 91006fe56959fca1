import { expect, test } from "vitest";
import { draftOf } from "../../sim/users.js";
import { World } from "../../sim/world.js";
import { defaultTuning } from "../../src/daemon/replication/replica.js";

const { remoteSyncDelayMs } = defaultTuning;

/** Simulated milliseconds until `need` nodes of a chain of three are known to have a message on disk. */
function timeToDisks(seed: number, need: number, waiting: boolean): number {
  const world = new World(seed);
  world.build("chain", 3, 0);
  const { nodes, timeline } = world;
  const [{ replica }] = nodes;
  replica.publish(draftOf("so that everyone subscribes"), () => {});
  timeline.run(10_000);

  const [began, [log]] = [timeline.now, replica.catalog.logs.values()];
  let met = false;
  replica.publish(draftOf("timed"), () => {
    const request = { log, seq: 2, condition: need, file: false, timeoutMs: 30_000 };
    if (waiting) replica.waits.add(request, (result) => (met = result.met));
  });
  expect(timeline.run(10_000, () => (waiting ? met : log.delivered === 2))).toBe(true);
  return timeline.now - began;
}

test.each([1, 2, 3, 4, 5])("others put their fsync off, unless the sender waits (seed %i)", (seed) => {
  expect(timeToDisks(seed, 1, false)).toBeGreaterThan(remoteSyncDelayMs);
  expect(timeToDisks(seed, 1, true)).toBeLessThan(remoteSyncDelayMs / 2);
  expect(timeToDisks(seed, 2, true)).toBeLessThan(remoteSyncDelayMs / 2);
});

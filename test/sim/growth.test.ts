import { expect, test, vi } from "vitest";
import { SimCluster } from "../../sim/cluster.js";
import { draftOf } from "../../sim/workload.js";
import { Log } from "../../src/daemon/replication/log.js";

/** Passes the history of a node that has restarted `count` times along a chain. The older half is pruned. */
function costOfHistory(count: number): { looks: number; bytes: number } {
  const cluster = new SimCluster(1);
  cluster.build("chain", 3, 0);
  const { nodes, scheduler } = cluster;
  const [first, , last] = nodes;
  first.crash(false);
  for (let born = 1; born <= count; born++) {
    const log = { id: String(born).padStart(12, "0"), origin: first.name, dest: null, born };
    const entries = [{ ...draftOf("started"), stamp: born, time: born, erased: false }];
    first.disk.commit({ segments: [{ log, seq: 1, entries }], skips: [], onceKeys: [] });
  }
  first.disk.prune(count / 2);
  first.boot();

  // The sender reads `offered` of each log that it looks at.
  const offered = vi.spyOn(Log.prototype, "offered", "get");
  expect(scheduler.run(600_000, () => scheduler.empty)).toBe(true);
  const looks = offered.mock.calls.length;
  offered.mockRestore();
  expect([...last.disk.logs.values()].filter(({ entries }) => entries[1])).toHaveLength(count / 2);
  return { looks, bytes: nodes.reduce((sum, { sentBytes }) => sum + sentBytes, 0) };
}

test("ten times the logs take about ten times the work and the traffic", () => {
  const [few, many] = [costOfHistory(200), costOfHistory(2000)];
  expect(many.looks / few.looks).toBeLessThan(12);
  expect(many.bytes / few.bytes).toBeLessThan(12);
});

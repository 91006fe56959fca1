import { afterEach, expect, test, vi } from "vitest";
import { runHeartbeatSeed } from "../../sim/heartbeat-scenario.js";
import { reportsOn, SimJob } from "../../sim/jobs.js";
import { Deadlines } from "../../src/daemon/heartbeats/deadlines.js";
import { Ranking } from "../../src/daemon/heartbeats/ranking.js";
import { dayMs, simulate } from "../shared-state/support.js";

const minuteMs = 60_000;
const once = { alerts: 1, withdrawn: 0, recoveries: 0 };
const runSeeds = (count) => Array.from({ length: count }, (_, index) => runHeartbeatSeed(index + 1));

afterEach(() => vi.restoreAllMocks());

test("through restarts, wrong clocks and partitions, each stop of a job is reported once", () => {
  const results = runSeeds(20);
  expect(results.every(({ alerts }) => alerts > 0)).toBe(true);
  expect(results.some(({ withdrawn }) => withdrawn > 0)).toBe(true);
});

test.each([
  ["nobody withdraws a second copy", () => vi.spyOn(Ranking.prototype, "yieldsTo").mockReturnValue(false)],
  ["nobody takes over", () => vi.spyOn(Deadlines.prototype, "set").mockReturnValue()],
])("the seeds fail if %s", (_, plant) => {
  plant();
  expect(() => runSeeds(20)).toThrow(/which stopped \d+ times/);
});

test("of 10,000 heartbeats, those of a dead node are reported once each, and no others", () => {
  const { cluster, nodes, run } = simulate("mesh", 4);
  const jobs = Array.from({ length: 10_000 }, (_, index) => {
    const node = nodes[index % 5 === 0 ? 0 : 3];
    return new SimJob(cluster, node, `job${index}`, 4 * minuteMs, `user${index % 3}`);
  });
  run(minuteMs + 1000);
  nodes[1].crash(true);
  nodes[1].boot();
  run(10_000);
  nodes[3].crash(true);
  run(5 * minuteMs);
  const expected = new Map(jobs.filter(({ node }) => node === nodes[3]).map(({ name }) => [name, once]));
  expect(expected.size).toBe(8000);
  for (const node of nodes.slice(0, 3)) expect(reportsOn(node)).toEqual(expected);
});

test("when the job's node and all of its named watchers die together, one of the rest reports it", () => {
  const { cluster, nodes, run } = simulate("mesh", 12);
  new SimJob(cluster, nodes[0], "job", minuteMs);
  run(minuteMs);
  const [{ watchers }] = nodes[0].shared.heartbeats.listOf("alice");
  expect(watchers).toHaveLength(4);
  for (const node of nodes) if (watchers.includes(node.name)) node.crash(true);
  run(2 * minuteMs);
  for (const node of nodes.filter(({ process }) => process.alive))
    expect(reportsOn(node).get("job")).toEqual(once);
});

test("a bystander that is cut off, or frozen for long, sends no alert", () => {
  const { cluster, nodes, run, setLinks } = simulate("mesh", 6);
  new SimJob(cluster, nodes[0], "job", minuteMs);
  run(minuteMs);
  const [{ watchers }] = nodes[0].shared.heartbeats.listOf("alice");
  const bystander = nodes.find(({ name }) => !watchers.includes(name));
  const frozen = nodes.find(({ name }) => name === watchers[1]);
  const links = cluster.diallers.filter(({ one, other }) =>
    [one, other].some((end) => [bystander, frozen].includes(end)),
  );
  frozen.process.freeze();
  setLinks(false, links);
  run(10 * minuteMs);
  frozen.process.thaw();
  setLinks(true, links);
  run(5 * minuteMs);
  expect(nodes.map((node) => reportsOn(node).size)).toEqual([0, 0, 0, 0, 0, 0]);
});

test("a node that was down for days does not bring back a heartbeat that has ended", () => {
  const { cluster, nodes, run } = simulate("mesh", 3);
  const job = new SimJob(cluster, nodes[0], "job", 60 * minuteMs);
  run(30 * minuteMs);
  nodes[2].crash(false);
  job.end();
  run(3 * dayMs);
  for (const { shared } of nodes.slice(0, 2)) shared.map.tidy();
  expect(nodes[0].shared.map.index.size).toBe(0);
  nodes[2].boot();
  run(120 * minuteMs);
  expect(nodes.map((node) => reportsOn(node).size)).toEqual([0, 0, 0]);
});

test("a watcher that loses power at any moment of its alert leaves one alert", () => {
  for (let delayMs = 0; delayMs < 12; delayMs += 0.5) {
    const { cluster, nodes, run } = simulate("mesh", 3);
    const job = new SimJob(cluster, nodes[0], "job", minuteMs);
    run(minuteMs);
    job.running = false;
    cluster.scheduler.run(2 * minuteMs, () => nodes[0].shared.map.all("heartbeat-alert").length > 0);
    run(delayMs);
    nodes[0].crash(true);
    run(minuteMs);
    nodes[0].boot();
    run(5 * minuteMs);
    for (const node of nodes) expect(reportsOn(node).get("job").alerts, `after ${delayMs} ms`).toBe(1);
  }
});

import { expect, test } from "vitest";
import { limits } from "../../src/limits.js";
import { simulate } from "./support.js";

const range = (count: number) => Array.from({ length: count }, (_, index) => index + 1);
const distinct = (values: number[]) => [...new Set(values)];

test("in a mesh a change reaches each node once, and then nothing is sent", () => {
  const { cluster, nodes, set, run, sizes, costOf } = simulate("mesh", 16);
  const pushed = costOf(() => {
    set(nodes[7], "a", { space: "from a later release" });
    run(100);
  });
  expect([pushed, distinct(sizes())]).toEqual([{ bodies: 15, records: 15 }, [1]]);
  const checked = costOf(() => run(10_000));
  expect(checked.records).toBe(0);
  expect(checked.bodies).toBeLessThanOrEqual(2 * cluster.diallers.length);
  expect(cluster.scheduler.empty).toBe(true);
});

test("in a star a change crosses each link at most once", () => {
  const { cluster, nodes, set, run, sizes, costOf } = simulate("star", 140, { hubs: 2 });
  const { records } = costOf(() => {
    set(nodes[50], "a");
    run(10_000);
  });
  expect(distinct(sizes())).toEqual([1]);
  expect(records).toBeLessThanOrEqual(cluster.diallers.length);
});

test("a wiped node fetches 10,000 records once, however many peers offer them, and a later change is fetched alone", () => {
  const { nodes, set, run, sizes, costOf, setLinks } = simulate("mesh", 4);
  for (const number of range(10_000)) set(nodes[0], `key ${number}`, { owner: `user ${number % 1000}` });
  run(10_000);
  const afterWipe = costOf(() => {
    nodes[1].crash(true);
    nodes[1].replaceDisk([]);
    nodes[1].boot();
    run(20_000);
  });
  expect([afterWipe.records, distinct(sizes())]).toEqual([10_000, [10_000]]);

  setLinks(false);
  run(20_000);
  set(nodes[2], "one more");
  const afterPartition = costOf(() => {
    setLinks(true);
    run(20_000);
  });
  expect(distinct(sizes())).toEqual([10_001]);
  expect(afterPartition.records).toBeLessThanOrEqual(6);
});

test("the largest values are pulled in frames that fit", () => {
  const { nodes, set, run, sizes, setLinks } = simulate("mesh", 2);
  setLinks(false);
  const value = "x".repeat(limits.sharedValueBytes);
  for (const number of range(200)) set(nodes[0], `key ${number}`, { owner: `user ${number}`, value });
  setLinks(true);
  run(20_000);
  expect(sizes()).toEqual([200, 200]);
});

test("writes that exceed a cap together are all kept, up to what a node takes from its peers", () => {
  const caps = { sharedRecordsPerUser: 2, sharedBytesFromPeers: 2500 };
  const { cluster, nodes, set, run, sizes, setLinks } = simulate("mesh", 2, { caps });
  setLinks(false);
  for (const node of nodes) for (const key of ["a", "b"]) set(node, `${node.name} ${key}`);
  setLinks(true);
  run(20_000);
  expect(sizes()).toEqual([4, 4]);
  expect(() => set(nodes[0], "c")).toThrow(/alice has 4 note records/);

  set(nodes[0], "c", { owner: "bob" });
  set(nodes[0], "node2 a", { final: true });
  run(20_000);
  expect(sizes()).toEqual([5, 4]);
  expect(nodes[1].shared.map.get("note", "node2 a").final).toBe(true);
  expect(nodes[1].shared.map.warnings).toEqual([expect.stringContaining("too large")]);
  expect(cluster.scheduler.empty).toBe(true);
});

test("a change that a backlogged link refuses arrives when the backlog has gone", () => {
  const { nodes, set, run, sizes } = simulate("mesh", 2);
  const end = nodes[0].links.get(nodes[1]);
  end.backlogBytes += limits.linkBacklogBytes;
  set(nodes[0], "a");
  run(10_000);
  expect(sizes()).toEqual([1, 0]);
  end.backlogBytes -= limits.linkBacklogBytes;
  run(4000);
  expect(sizes()).toEqual([1, 1]);
});

test("changes on both sides cross a link between two released nodes within seconds of its healing", () => {
  const { cluster, nodes, set, run, sizes, setLinks } = simulate("chain", 6, { released: [3, 4] });
  const middle = cluster.diallerBetween(nodes[2], nodes[3]);
  setLinks(false, [middle]);
  set(nodes[0], "left");
  set(nodes[5], "right");
  run(600_000);
  expect(sizes()).toEqual([1, 1, 1, 1]);
  setLinks(true, [middle]);
  cluster.scheduler.run(10_000, () => middle.link !== null);
  run(9000);
  expect(sizes()).toEqual([2, 2, 2, 2]);
});

test.each([
  ["mesh", 16, [1]],
  ["star", 64, [1, 2]],
] as const)(
  "a %s of %i with released nodes floods a change once, and a digest every few seconds",
  (topology, count, released) => {
    const { nodes, set, run, sizes, costOf } = simulate(topology, count, { hubs: 2, released });
    expect(costOf(() => run(60_000)).bodies).toBe(0);
    const { records } = costOf(() => {
      set(nodes[9], "a");
      run(15_000);
    });
    expect(distinct(sizes())).toEqual([1]);
    expect(records).toBe(topology === "mesh" ? count - 1 : 1);
    const idle = costOf(() => run(60_000));
    expect(idle.records).toBe(0);
    expect(idle.bodies).toBeLessThanOrEqual(30);
  },
);

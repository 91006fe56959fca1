import { describe, expect, test } from "vitest";
import { nodeName, portsPerLeaf, SimulatedFabric } from "../../sim/fabric.js";
import { blame } from "../../src/fabric/sweep/blame.js";
import { Coordinator } from "../../src/fabric/sweep/coordinator.js";
import { Baseline, joinDirections, judge } from "../../src/fabric/sweep/judge.js";
import { RailSweep } from "../../src/fabric/sweep/rail-sweep.js";
import { sampleRounds, scheduleRail } from "../../src/fabric/sweep/schedule.js";
import { Random } from "../../src/random.js";

const nameOf = ({ node, device }) => `${node} ${device}`;
const portOf = (node: number, rail: number) => `${nodeName(node)} mlx5_${rail}`;

function portsOf(fault): string[] {
  if (fault.kind === "busy") return [];
  const length = fault.kind === "leaf" ? portsPerLeaf : 1;
  const nodes =
    fault.kind === "pair" ? [fault.node, fault.other] : Array.from({ length }, (_, at) => fault.node + at);
  return nodes.map((node) => portOf(node, fault.rail));
}

async function sweep(nodes: number, rails: number, faults, seed: number, options = {}) {
  const fabric = new SimulatedFabric(nodes, rails, faults, seed);
  fabric.onRound = (requests) => {
    const probes = [...requests].flatMap(([node, { probes }]) => probes.map((probe) => ({ node, ...probe })));
    if (new Set(probes.map(nameOf)).size + new Set(probes.map(({ host }) => host)).size !== 2 * probes.length)
      throw new Error("A port is in two tests of one round.");
  };
  const { report, paths } = await fabric.sweep(options);
  return { ...report, paths, named: report.suspects.map(nameOf).sort(), elapsedMs: fabric.elapsedMs };
}

describe("the schedule", () => {
  test.each([0, 1, 2, 3, 4, 7, 16, 127, 128])(
    "of %i ports has every pair once, and no port twice in a round",
    (ports) => {
      const { rounds, sampled } = scheduleRail(ports);
      for (const round of rounds) expect(new Set(round.flat()).size).toBe(2 * round.length);
      const pairs = rounds.flat().map((pair) => String(pair.toSorted()));
      const all = Math.max(0, (ports * (ports - 1)) / 2);
      expect([pairs.length, new Set(pairs).size, sampled]).toEqual([all, all, false]);
      expect(rounds.length).toBeLessThanOrEqual(ports);
    },
  );

  test.each([129, 1023, 1024])("of %i ports gives each port partners on many switches", (ports) => {
    const leaves = Array.from({ length: ports }, () => new Set());
    for (const pair of scheduleRail(ports).rounds.flat())
      for (const side of [0, 1]) leaves[pair[side]].add(Math.floor((pair[1 - side] * sampleRounds) / ports));
    // The last port of an even rail meets the first half, because it takes the place of a port's match with itself.
    expect(Math.min(...leaves.map(({ size }) => size))).toBeGreaterThanOrEqual(sampleRounds / 2);
  });
});

describe("blame", () => {
  const blamed = (bad: string, good = "") => {
    const pairs = (text) =>
      text
        .split(" ")
        .filter(Boolean)
        .map((pair) => [...pair].map(Number));
    const through = (text, port) => pairs(text).filter((pair) => pair.includes(port)).length;
    const result = blame(pairs(bad), (port) => ({ bad: through(bad, port), good: through(good, port) }));
    return [...result]
      .map(([port, certain]) => `${port}${certain ? "" : "?"}`)
      .sort()
      .join(" ");
  };

  test.each([
    ["one port", "13 23", "12", "3"],
    ["either end of one pair", "12", "13 23", "1? 2?"],
    ["either of two ports that have no other path", "12", "", "1? 2?"],
    ["any two of three", "12 13 23", "", "1? 2? 3?"],
    ["two of four", "12 13 14 23 24", "34", "1 2"],
    ["a port with some good paths", "12 13", "14 15 23 24 25 34 35 45", "1"],
    ["two dead partners, and not the port that met them", "12 13", "14", "2 3"],
    ["the port from which nothing works", "12 13 14", "", "1"],
  ])("names %s", (_, bad, good, expected) => expect(blamed(bad, good)).toBe(expected));
});

describe("a path", () => {
  const probe = (bestUs: number, more = {}) => ({
    ...{ result: "done", stalls: 0, bestUs, medianUs: bestUs, p99Us: bestUs, largeUs: bestUs },
    ...{ bulkUs: null, fromDelayUs: 0, toDelayUs: 0, ...more },
  });
  const attempt = (bestUs: number, more = {}) => joinDirections(probe(bestUs, more), { result: "passed" }, 0);
  const failed = { result: "failed", error: "No connection." };
  const baseline = new Baseline();
  baseline.add(attempt(50));

  test.each([
    ["that is slow twice", [attempt(2000), attempt(2000)], "bad", "slow"],
    ["whose host is as late as it is slow", [attempt(2000, { toDelayUs: 1000 })], "good", null],
    [
      "that is slow twice, after a test in which its host was late",
      [attempt(2000, { toDelayUs: 1000 }), attempt(2000), attempt(2000)],
      "bad",
      "slow",
    ],
    ["that was quick once", [attempt(50), attempt(2000), attempt(2000)], "good", null],
    ["that failed once", [failed], "doubtful", "failed"],
    ["that failed once and then worked twice", [failed, attempt(50), attempt(50)], "good", null],
    ["that failed while a host stood still", [joinDirections(failed, failed, 900)], "unknown", null],
    [
      "with one stall in each of two tests",
      [attempt(50, { stalls: 1 }), attempt(50, { stalls: 1 })],
      "doubtful",
      "loss",
    ],
    ["that failed and then lost packets", [failed, attempt(50, { stalls: 5 })], "bad", "loss"],
  ])("%s is judged", (_, attempts, state, fault) =>
    expect(judge(attempts, baseline)).toMatchObject({ state, fault }),
  );

  test("that a late host excused is tested again if another path of its port is slow", () => {
    const ends = ["a", "b", "c"].map((node) => ({ node, defect: null }));
    const rail = new RailSweep({ number: 0, type: "rxe", ends }, scheduleRail(3), new Baseline());
    for (let round = rail.nextRound(); round.length > 0; round = rail.nextRound()) {
      for (const pair of round) {
        const isLate = !pair.includes(1) && !rail.hasTested(pair);
        const tested = pair.includes(2) ? attempt(2000, { toDelayUs: isLate ? 1000 : 0 }) : attempt(50);
        if (rail.record(pair, tested)) rail.rejudge();
      }
    }
    expect([...rail.blame]).toEqual([[2, true]]);
  });
});

const kinds = ["dead", "down", "mtu", "slow", "loss"];
const randomFault = (random: Random, nodes: number, rails: number, kind = random.pick(kinds)) => ({
  kind,
  node: random.int(0, nodes - 1),
  rail: random.int(0, rails - 1),
  share: random.logUniform(0.02, 0.1),
});

describe("a sweep of a small cluster", () => {
  test("names exactly the ports at fault, over 150 seeds", async () => {
    for (let seed = 1; seed <= 150; seed++) {
      const random = new Random(seed);
      const [nodes, rails] = [random.int(3, 24), random.int(2, 4)];
      const faults = [randomFault(random, nodes, rails), randomFault(random, nodes, rails)].slice(
        0,
        nodes < 5 ? seed % 2 : seed % 3,
      );
      // Two slow ports on one node may be taken for a busy host.
      if (faults[0]?.node === faults[1]?.node) faults.pop();
      const { named } = await sweep(nodes, rails, faults, seed);
      expect(named, `seed ${seed}`).toEqual(faults.flatMap(portsOf).sort());
    }
  });

  test("counts the round that is running among its planned paths", async () => {
    const fabric = new SimulatedFabric(3, 2, [], 1);
    const nodes = [0, 1, 2].map(nodeName);
    const coordinator = new Coordinator(fabric, {
      node: nodes[0],
      nodes,
      sweep: "",
      local: false,
      tos: null,
      bandwidth: false,
    });
    const seen = [];
    fabric.onRound = () => seen.push(coordinator.progress);
    await coordinator.run();
    expect(seen).toEqual([0, 2, 4].map((tested) => ({ tested, planned: 6 })));
  });

  test("says why in words", async () => {
    const faults = kinds.map((kind, rail) => ({ kind, node: 6, rail, share: 0.03 }));
    const { suspects } = await sweep(16, 6, [...faults, { kind: "pair", node: 1, other: 2, rail: 5 }], 1);
    expect(suspects.map(({ reason }) => reason)).toEqual([
      "all 15 paths through this port failed",
      "the port is down",
      "its path to gpu0003 mlx5_5 failed; the fault may be at either end, or in a switch between them",
      "its path to gpu0002 mlx5_5 failed; the fault may be at either end, or in a switch between them",
      expect.stringMatching(/^all 15 paths .* a wrong MTU$/),
      "all 15 paths through this port lost packets",
      expect.stringMatching(/^all 15 paths through this port were slow: 2\.\d+ms, where \d+us is usual$/),
    ]);
  });

  test("does not believe two chance failures of one path among thousands", async () => {
    const fabric = new SimulatedFabric(32, 1, [], 1);
    const ask = fabric.ask.bind(fabric);
    let failures = 0;
    fabric.ask = async (requests) => {
      const answered = await ask(requests);
      if (requests.get("gpu0001")?.probes?.[0].host === "10.0.0.1" && ++failures <= 2)
        answered.answers.get("gpu0001").results = [{ result: "failed", error: "No connection." }];
      return answered;
    };
    expect((await fabric.sweep()).report).toMatchObject({ suspects: [], failed: 0 });
    expect(failures).toBe(4);
  });

  test("names nobody for busy hosts", async () => {
    for (let seed = 1; seed <= 30; seed++) {
      const busy = [0, 1, 2].map((at) => ({ kind: "busy", node: (seed + 5 * at) % 16 }));
      expect((await sweep(16, 8, busy, seed)).named, `seed ${seed}`).toEqual([]);
    }
  });

  test("from one node blames its port only when its partners are not the cause", async () => {
    const local = (...nodes) =>
      sweep(
        4,
        2,
        nodes.map((node) => ({ kind: "dead", node, rail: 1 })),
        1,
        { local: true },
      );
    expect(await local()).toMatchObject({ named: [], tested: 6, pairs: 6 });
    expect((await local(0)).suspects).toMatchObject([{ node: nodeName(0), certain: true }]);
    expect((await local(1, 2)).named).toEqual([portOf(1, 1), portOf(2, 1)]);
  });
});

describe("a sweep of 1,024 nodes with eight rails", () => {
  const random = new Random(18);
  const fault = (kind: string) => randomFault(random, 1024, 8, kind);
  const [from, to] = scheduleRail(1024).rounds[5][100];

  test.each([
    ["nothing", []],
    [
      "a dead port and a lossy one on one rail",
      [
        { ...fault("dead"), rail: 2 },
        { ...fault("loss"), rail: 2 },
      ],
    ],
    [
      "a wrong MTU, a slow port and a port that is down, beside a busy host",
      ["mtu", "slow", "down", "busy"].map(fault),
    ],
    [
      "a failed leaf switch and a dead port",
      [
        { kind: "leaf", node: 320, rail: 3 },
        { ...fault("dead"), rail: 3 },
      ],
    ],
    ["a bad pair that is in the sample", [{ kind: "pair", node: from, other: to, rail: 7 }]],
  ])("finds %s", async (_, faults) => {
    const { named, sampled, tested, pairs } = await sweep(1024, 8, faults, 18);
    expect(named).toEqual(faults.flatMap(portsOf).sort());
    expect({ sampled, pairs }).toEqual({ sampled: true, pairs: 8 * 512 * 1023 });
    const sample = 8 * 512 * sampleRounds;
    if (faults[0]?.kind === "pair") expect(tested).toBe(sample + 2 * (1023 - sampleRounds));
    else expect(tested).toBeLessThanOrEqual(sample);
  });
});

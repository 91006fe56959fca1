import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { chatDuringIncast } from "../../sim/incast.js";
import { builtIn, flowOf } from "../../src/fabric/model/built-in.js";
import { Dcqcn } from "../../src/fabric/model/dcqcn.js";
import { Hpcc } from "../../src/fabric/model/hpcc.js";
import { defaultSettings, inMode } from "../../src/fabric/model/scenario.js";
import { Simulation } from "../../src/fabric/model/simulation.js";
import { Timeline, Timer } from "../../src/fabric/model/timeline.js";
import { murmur3 } from "../../src/fabric/model/wire.js";
import { link, range, ring, simulation, star } from "./scenarios.js";

const timesOf = ({ completions }) => completions.map(({ ns }) => ns);

describe("cases that can be worked out by hand", () => {
  test("a lone flow takes its packets' time, one more packet for the switch, and a round trip", () => {
    const { completions, counters } = simulation(star(2), [flowOf(0, 1, 500_000, 2e9)]).run();
    // A packet of 1,048 bytes takes 83 ns, and an ACK takes 4.
    expect(completions).toMatchObject([
      { ns: 501 * 83 + 2 * 4 + 4000, idealNs: 4160 + 500 * 83.84, sourcePort: 10_000 },
    ]);
    expect(counters).toMatchObject({ linkTransmissions: 2000, peakQueueBytes: 1048, pausesSent: 0 });
  });

  test("two senders keep the receiver's link full, and the switch queues what it cannot pass on", () => {
    const outcome = simulation(star(3), [flowOf(0, 2, 100_000), flowOf(1, 2, 100_000)]).run();
    expect(timesOf(outcome)).toEqual([200 * 83 + 4008, 201 * 83 + 4008]);
    expect(outcome.counters.peakQueueBytes / 1048).toBeCloseTo(101, -0.5);
  });

  test("two flows of one host take turns, and have their own source ports", () => {
    const outcome = simulation(star(2), [flowOf(0, 1, 100_000), flowOf(0, 1, 100_000)]).run();
    expect(timesOf(outcome)[0]).toBeGreaterThan(198 * 83 + 4008);
    expect(outcome.completions.map(({ sourcePort }) => sourcePort)).toEqual([10_000, 10_001]);
  });

  test("HPCC holds a lone flow near 95% of its link", () => {
    const [ns] = timesOf(simulation(star(2), [flowOf(0, 1, 10_000_000)], "hpcc").run());
    expect((10_000 * 1090 * 8) / 100 / ns).toBeCloseTo(0.95, 1);
  });

  test("DCQCN halves its rate 4 µs after the first mark, and goes halfway back at each timer", () => {
    const control = new Dcqcn({ ...defaultSettings("dcqcn"), alphaGain: 0 }, 100e9);
    control.onAnswer({ marked: true }, 0, 1000);
    const rates = [5000, 5001, 305_000, 305_001, 605_001].map((ns) => control.rateAt(ns) / 1e9);
    expect(rates).toEqual([100, 50, 50, 75, 87.5]);
  });

  test("HPCC divides its rate by how full the busiest link is", () => {
    const path = { lineRate: 100e9, roundTripNs: 4000, windowBytes: 50_000, switches: 1 };
    const control = new Hpcc(defaultSettings("hpcc"), path);
    control.onAnswer({ offset: 1000, stamps: [0, 100e9, 0, 50_000] }, 50_000);
    // The link was full for a round trip, and had a window queued as well.
    control.onAnswer({ offset: 2000, stamps: [4000, 100e9, 50_000, 60_000] }, 51_000);
    expect(control.rateAt()).toBeCloseTo((100e9 * 0.95) / 2 + 40e6, 0);
  });

  test("the hash gives MurmurHash3's published values", () => {
    expect([murmur3([], 1), murmur3([0], 0), murmur3([0xffffffff], 0)]).toEqual([
      0x514e28b7, 0x2362f9de, 0x76293b50,
    ]);
  });
});

test("PFC alone holds up a flow that only shares a link with an incast, and HPCC does not", () => {
  const [pfc, hpcc] = ["pfc", "hpcc"].map((mode) => {
    const { completions } = new Simulation(inMode(builtIn.victim.make({}), mode), 1).run();
    const { ns, idealNs } = completions.find(({ spec }) => spec.startNs > 0);
    return ns / idealNs;
  });
  expect([pfc > 5, hpcc < 1.5]).toEqual([true, true]);
});

test("a ring of paused switches is reported as a deadlock", () => {
  const { deadlock, unfinished } = simulation(ring.topology, ring.flows, "pfc", {
    bufferBytes: 2 ** 20,
  }).run();
  expect(deadlock.switches.toSorted()).toEqual(range(5, 5));
  expect(unfinished.map(({ cause }) => cause)).toEqual(Array(5).fill("deadlock"));
});

test("a lost last packet is sent again one timeout after the last ACK", () => {
  const running = simulation(star(2), [flowOf(0, 1, 2000)]);
  const { link } = running.network.ports[1][0];
  // The first packet has reached its host by then, and the second is 83 ns behind it.
  running.runUntil(2200);
  link.loss = 1;
  running.runUntil(2300);
  link.loss = 0;
  const oneRoundTrip = 2 * 83 + 4008;
  expect(timesOf(running.run())).toEqual([oneRoundTrip + 4096 * 1024 + oneRoundTrip]);
});

test("a flow gives up on a dead link, and stops at the stop time", () => {
  const flows = [flowOf(0, 1, 5000)];
  expect(simulation(star(2, { loss: 1 }), flows).run()).toMatchObject({
    unfinished: [{ flow: 0, cause: "retries", ackedBytes: 0 }],
    counters: { retransmits: 7 * 5, retriesExceeded: 1 },
  });
  expect(simulation(star(2), flows, "pfc", { stopNs: 4200 }).run().unfinished).toEqual([
    { flow: 0, cause: "stop time", ackedBytes: 1000 },
  ]);
});

test("events run in order of time, and those of one moment in the order in which they were scheduled", () => {
  const times = fc.array(
    fc.oneof(fc.nat(50), fc.nat(20_000), fc.integer({ min: 2 ** 33, max: 2 ** 33 + 9000 })),
  );
  fc.assert(
    fc.property(times, (all) => {
      const [timeline, ran] = [new Timeline(), []];
      for (const [at, ns] of all.entries())
        timeline.schedule(ns, new Timer(() => ran.push([timeline.now, at])));
      timeline.runUntil(Number.POSITIVE_INFINITY);
      const expected = all.map((ns, at) => [ns, at]).sort((a, b) => a[0] - b[0]);
      expect(ran.map(([ns]) => ns)).toEqual(expected.map(([ns]) => ns));
      expect(ran.filter(([ns]) => ns <= 50)).toEqual(expected.filter(([ns]) => ns <= 50));
    }),
    { seed: 20 },
  );
});

/** Eight hosts on two leaves with two spines, or on a chain of four switches. */
function fabricOf(shape, loss, delayNs) {
  const trunks =
    shape === "chain"
      ? [
          [8, 9],
          [9, 10],
          [10, 11],
        ]
      : [
          [8, 10],
          [8, 11],
          [9, 10],
          [9, 11],
        ];
  const edges = range(8).map((host) => [host, 8 + (shape === "chain" ? host >> 1 : host >> 2)]);
  const links = [...edges, ...trunks].map(([one, other]) => link(one, other, { loss, delayNs }));
  return { nodes: 12, switches: new Set(range(4, 8)), links };
}

const randomRuns = (loss, delayNs, priority) =>
  fc.record({
    topology: fc
      .tuple(fc.constantFrom("chain", "leaf-spine"), loss, delayNs)
      .map((parts) => fabricOf(...parts)),
    flows: fc.array(
      fc
        .tuple(
          fc.nat(7),
          fc.constantFrom(0, 0, 0, 3, 7),
          fc.integer({ min: 1, max: 400_000 }),
          fc.nat(20_000),
          priority,
        )
        .map(([source, to, bytes, startNs, priority]) => ({
          ...flowOf(source, to === source ? 5 : to, bytes, startNs),
          priority,
        })),
      { minLength: 1, maxLength: 12, size: "max" },
    ),
    mode: fc.constantFrom("pfc", "dcqcn", "hpcc"),
    seed: fc.nat(),
  });

/** Runs in short steps, and checks the invariants after each. */
function runChecked({ topology, flows, mode, seed }, bufferBytes) {
  const running = simulation(topology, flows, mode, { bufferBytes }, seed);
  const { ports, buffers, world } = running.network;
  const faults = [];
  running.onStart = (index, flow) => {
    let next = 0;
    flow.tracer = {
      onPacket(what, { offset, payloadBytes }) {
        if (what === "received" && offset !== next)
          faults.push(`flow ${index} took ${offset} before ${next}`);
        if (what === "received") next += payloadBytes;
      },
      onFlow: (what) =>
        what === "finished" && next !== flows[index].bytes && faults.push(`flow ${index} ended early`),
    };
  };
  const checkBuffers = () => {
    for (const [node, { usedBytes, sharedBytes, poolBytes }] of buffers) {
      const queued = ports[node].reduce((sum, { queues }) => sum + queues.bytes, 0);
      const isSound =
        queued === usedBytes &&
        usedBytes <= bufferBytes &&
        sharedBytes >= 0 &&
        sharedBytes <= Math.min(poolBytes, usedBytes);
      if (!isSound)
        faults.push(`switch ${node} queues ${queued}, and counts ${usedBytes} and ${sharedBytes}`);
    }
  };
  for (; !running.isOver; checkBuffers()) running.runUntil(Number.POSITIVE_INFINITY, 20);
  const outcome = running.outcome();
  expect([faults, outcome.unfinished]).toEqual([[], []]);
  expect(world.counters.deliveredBytes).toBe(flows.reduce((sum, { bytes }) => sum + bytes, 0));
  running.runUntil(Number.POSITIVE_INFINITY);
  expect([...buffers.values()].map(({ usedBytes }) => usedBytes)).toEqual([0, 0, 0, 0]);
  return outcome;
}

test("with enough headroom, PFC drops nothing, and every byte arrives once and in order", () => {
  let pauses = 0;
  fc.assert(
    fc.property(randomRuns(fc.constant(0), fc.constant(1000), fc.constant(3)), (run) => {
      const { counters, completions } = runChecked(run, 400_000);
      expect(counters).toMatchObject({ receiveDiscards: 0, retransmits: 0, naksReceived: 0 });
      for (const { ns, idealNs } of completions) expect(ns).toBeGreaterThan(0.9 * idealNs);
      pauses += counters.pausesSent;
    }),
    { seed: 20, numRuns: 60 },
  );
  expect(pauses).toBeGreaterThan(1000);
});

test("with loss, several priorities and too little headroom, the buffer holds and every byte still arrives", () => {
  const totals = { receiveDiscards: 0, receiveErrors: 0 };
  fc.assert(
    fc.property(randomRuns(fc.constantFrom(0, 0.002), fc.constantFrom(20, 100), fc.nat(7)), (run) => {
      const { counters } = runChecked(run, 100_000);
      for (const name of Object.keys(totals)) totals[name] += counters[name];
    }),
    { seed: 20, numRuns: 40 },
  );
  expect(Math.min(...Object.values(totals))).toBeGreaterThan(100);
});

test("a seed gives the same run again, and another seed differs", () => {
  const [first, again, other] = [1, 1, 2].map((seed) =>
    timesOf(new Simulation(builtIn.incast.make({ bytes: 500_000 }), seed).run()),
  );
  expect(again).toEqual(first);
  expect(other).not.toEqual(first);
});

test("ten times the bytes need no more packets at once", () => {
  const [few, many] = [1e6, 1e7].map((bytes) => {
    const running = simulation(star(2), [flowOf(0, 1, bytes)]);
    running.run();
    return running.network.world.packetsMade;
  });
  expect([many, few < 60]).toEqual([few, true]);
});

test("an incast delays chat in the jobs' class, and not in a class of its own", () => {
  const [quiet, shared, own] = ["no incast", "the jobs' class", "its own class"].map((traffic) =>
    chatDuringIncast("pfc", traffic, 1_000_000).at(-1),
  );
  expect([shared > 20 * quiet, own < quiet + 3]).toEqual([true, true]);
});

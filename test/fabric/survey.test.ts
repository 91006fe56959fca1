import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { counterKinds } from "../../src/fabric/inventory/counter-names.js";
import { comparePorts } from "../../src/fabric/survey/drift.js";
import { errorThresholds, PortWatch } from "../../src/fabric/survey/port-watch.js";
import { meanings } from "../../src/fabric/survey/trouble.js";
import { expandHostlist, foldHostlist } from "../../src/text/hostlist.js";
import { gpuPorts, portFacts } from "./port-facts.js";

/** Eight nodes like gpu01, of which gpu07 is changed, and any others. */
function driftsOf(change: (ports) => unknown, ...others) {
  const nodes = Array.from({ length: 8 }, (_, at) => ({ node: `gpu0${at + 1}`, ports: gpuPorts() }));
  change(nodes[6].ports);
  return comparePorts([...nodes, ...others]).drifts.map(
    ({ node, device, field, value }) => `${node} ${device} ${field} ${value}`,
  );
}

describe("drift", () => {
  test.each([
    ["state", "down", { rate: "10 Gb/sec (4X SDR)", gids: null }],
    ["rate", "200 Gb/sec (2X NDR)", { width: "2X" }],
    ["mtu", 2044, {}],
    ["firmware", "28.39.1002", {}],
    ["linkLayer", "Ethernet", { rate: "100 Gb/sec (2X HDR)", mtu: 1500 }],
    ["gids", "1:v1/link-local", {}],
    ["pcieSpeed", "16.0 GT/s PCIe", {}],
    ["pcieWidth", "8", {}],
  ])("in %s is one finding", (field, value, effects) => {
    expect(driftsOf((ports) => Object.assign(ports[3], { [field]: value }, effects))).toEqual([
      `gpu07 mlx5_3 ${field} ${value}`,
    ]);
  });

  test("a missing adapter is found by its PCI address, though the kernel has renamed the rest", () => {
    const lose = (ports) => {
      ports.splice(2, 1);
      for (const [at, port] of ports.entries()) port.device = `mlx5_${at}`;
    };
    expect(driftsOf(lose)).toEqual(["gpu07 mlx5_2 adapter missing"]);
    expect(driftsOf((ports) => ports.splice(0))).toHaveLength(9);
  });

  test("other names, another model, unreadable values and other kinds of node are no fault", () => {
    const change = (ports) => {
      for (const [at, port] of ports.entries()) Object.assign(port, { device: `ibp${at}s0`, pci: null });
      Object.assign(ports[0], { model: "newer", firmware: "40.1.1", rate: "800 Gb/sec (4X XDR)" });
      ports[1].firmware = null;
    };
    const others = [
      { node: "login1", ports: [] },
      { node: "store1", ports: [portFacts(0, { rate: "200 Gb/sec (4X HDR)" })] },
      ...[11, 12, 13, 14].map((number) => ({ node: `gpu${number}`, ports: gpuPorts().slice(0, 4) })),
    ];
    expect(driftsOf(change, ...others)).toEqual([]);
  });

  test("of two nodes, the worse one differs", () => {
    const worse = [portFacts(0, { state: "down" }), portFacts(1, { rate: "50 Gb/sec (1X HDR)" })];
    const { drifts } = comparePorts([
      { node: "a", ports: worse },
      { node: "b", ports: [0, 1, 2].map((at) => portFacts(at)) },
    ]);
    expect(drifts.map(({ node, field }) => `${node} ${field}`)).toEqual(["a adapter", "a state", "a rate"]);
  });
});

test("every trouble counter has a meaning, and every threshold a counter", () => {
  const names = counterKinds.filter(({ trouble }) => trouble).map(({ name }) => name);
  expect([...meanings.keys()]).toEqual(names);
  expect(names).toEqual(expect.arrayContaining([...errorThresholds.keys()]));
});

test("a folded hostlist expands to the same names", () => {
  expect(
    foldHostlist(["gpu03", "login", "gpu01", "gpu02", "gpu07", "n9", "n10", "r1-ib", "r2-ib", "x1"]),
  ).toBe("gpu[01-03,07],login,n[9-10],r[1-2]-ib,x1");
  const names = fc.uniqueArray(
    fc.stringMatching(/^[ab]?[019]{0,3}(-x[12]?)?$/).filter((name) => /^\w/.test(name)),
    { minLength: 1, maxLength: 40 },
  );
  fc.assert(
    fc.property(
      names,
      (list) => void expect(expandHostlist(foldHostlist(list)).sort()).toEqual(list.toSorted()),
    ),
    { seed: 18 },
  );
});

describe("a watched port", () => {
  /** Reads the link every second and the counters every ten, and gives each alert with its second. */
  function alertsOf(
    seconds: number,
    at: (second: number) => { state?: string; rate?: string; rises?: object; full?: string[] },
  ) {
    const watch = new PortWatch();
    return Array.from({ length: seconds }, (_, second) => {
      const { state = "active", rate = "400 Gb/sec", rises = {}, full } = at(second);
      const alerts = watch.readLink(state, rate, second * 1000);
      if (second % 10 === 0)
        alerts.push(...watch.readCounters(new Map(Object.entries(rises)), second * 1000, full));
      return alerts.map(({ text }) => `${second} ${text.replace(/[:.].*/, "")}`);
    }).flat();
  }
  const within = (second: number, from: number, to: number) => second >= from && second < to;

  test("that goes down is one message, whatever its counters and rate do meanwhile", () => {
    const alerts = alertsOf(2000, (second) => ({
      ...(within(second, 15, 1000) && { state: "down", rate: "10 Gb/sec" }),
      rises:
        second === 20 ? { linkDowns: 1, symbolErrors: 900 } : second === 1010 ? { linkRecoveries: 1 } : {},
    }));
    expect(alerts).toEqual(["15 is down", "1004 has recovered, and is active again"]);
  });

  test("that flaps for an hour is reported as flapping once, and as steady an hour later", () => {
    expect(alertsOf(8000, (second) => (second < 3600 && second % 60 > 50 ? { state: "down" } : {}))).toEqual([
      "51 is down",
      "64 has recovered, and is active again",
      "111 is down",
      "129 has recovered, and is active again",
      "171 is flapping",
      "7199 has recovered, and has stopped flapping",
    ]);
  });

  test("that flaps between readings is caught by its counter, and is reported if it then stays down", () => {
    const alerts = alertsOf(2000, (second) => ({
      state: second < 1000 ? "active" : "missing",
      rises: { linkDowns: second === 100 ? 1 : second === 200 ? 2 : 0 },
    }));
    expect(alerts).toEqual([
      "100 went down for a moment, and has recovered",
      "200 is flapping",
      "1600 has disappeared",
    ]);
  });

  test("that counts errors on and off for a day sends a handful of messages, and a stray error none", () => {
    expect(alertsOf(3600, (second) => ({ rises: { symbolErrors: Number(second % 30 === 0) } }))).toEqual([]);
    const alerts = alertsOf(86_400, (second) => ({ rises: { symbolErrors: second % 200 === 100 ? 50 : 0 } }));
    expect(alerts).toEqual([
      "100 is counting errors",
      "160 has recovered, and has stopped counting errors",
      "300 is counting errors",
      "420 has recovered, and has stopped counting errors",
      "500 is counting errors",
    ]);
  });

  test("whose error counter fills up has not recovered until that is reset", () => {
    const alerts = alertsOf(900, (second) => ({
      rises: { symbolErrors: second === 50 ? 65_535 : 0 },
      full: within(second, 50, 700) ? ["symbolErrors"] : [],
    }));
    expect(alerts).toEqual(["50 is counting errors", "750 has recovered, and has stopped counting errors"]);
  });

  test("that drops in rate says so, and says when the rate is back", () => {
    expect(alertsOf(300, (second) => (within(second, 5, 100) ? { rate: "200 Gb/sec" } : {}))).toEqual([
      "5 has dropped in rate from 400 Gb/sec to 200 Gb/sec",
      "104 has recovered, and its rate is 400 Gb/sec again",
    ]);
  });
});

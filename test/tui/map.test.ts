import { expect, test } from "vitest";
import { comparePorts } from "../../src/fabric/survey/drift.js";
import { rankCounters } from "../../src/fabric/survey/trouble.js";
import { buildMap } from "../../src/tui/state/fabric-map.js";
import { gpuPorts } from "../fabric/port-facts.js";
import { keys } from "../support/terminal.js";
import { screenOf, stateWith, typed } from "./fixtures.js";

function mapOf(count: number, size = { columns: 80, rows: 24 }) {
  const nodes = Array.from({ length: count }, (_, at) => ({
    node: `h100-gpu${at + 1}`,
    ports: gpuPorts().slice(0, 8),
  }));
  nodes[19].ports[3].state = "down";
  nodes[40].ports[0].firmware = "28.39.1002";
  const [silent] = nodes.splice(-1);
  const rising = { device: "mlx5_7", port: 1, name: "symbolErrors", value: 90, perSecond: 4 };
  const counters = rankCounters([{ node: "h100-gpu50", counters: [rising] }]);
  const absent = [{ node: silent.node, status: "silent" as const, reason: "It gave no answer." }];
  const map = buildMap({ nodes: nodes.map(({ node }) => node), absent, ...comparePorts(nodes) }, counters);
  return { ...typed({ ...stateWith([]), size }, "/map\r").state, map };
}

test("64 nodes of eight rails fit in 80×24, and each health has a mark of its own", () => {
  const screen = screenOf(mapOf(64));
  expect(screen.match(/gpu\d+ [.X!~?]{8}/g)).toHaveLength(64);
  for (const row of ["gpu20 ...X....", "gpu41 ~.......", "gpu50 .......!", "gpu64 ????????"])
    expect(screen).toContain(row);
  expect(screen).toMatch(/h100-gpu20 · rail 3 · mlx5_3 port 1.*\n state is down, and active is usual/);
});

test("the arrows reach every cell, Enter shows its port, and Esc goes back a step at a time", () => {
  const { down, left, right, enter, tab } = keys;
  const onErrors = typed(mapOf(64), keys.up, keys.up, ...Array(20).fill(right)).state;
  expect(screenOf(onErrors)).toMatch(
    /h100-gpu50 · rail 7.*\n symbol errors on the cable \+4\/s: a bad cable/,
  );
  expect(screenOf(typed(onErrors, right).state)).toContain("h100-gpu50 · rail 7");
  const details = typed(onErrors, down, left, enter).state;
  expect(screenOf(details)).toMatch(/h100-gpu51 · rail 6 · mlx5_6.*PCIe +0000:60:00.0 32.0 GT\/s PCIe x16/s);
  const back = typed(details, keys.ctrl("g")).state;
  expect(
    [back, typed(back, tab).state, typed(back, keys.ctrl("g")).state].map(({ view }) => view.name),
  ).toEqual(["map", "fabric", "chat"]);
});

test("of 1,024 nodes those in trouble come first, and any window can show the map", () => {
  const state = mapOf(1024);
  expect(screenOf(state)).toMatch(/gpu20 .*\n.*gpu41 .*\n.*gpu50 .*\n.*gpu1024 /);
  expect(screenOf(typed(state, keys.altEnd).state)).toContain("── h100-gpu1023 ");
  for (const size of [
    { columns: 9, rows: 4 },
    { columns: 30, rows: 10 },
    { columns: 200, rows: 60 },
  ])
    expect(screenOf({ ...state, size }).split("\n").length).toBeLessThanOrEqual(size.rows);
});

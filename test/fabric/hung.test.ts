// The real programs on trees in which FIFOs stand for files whose driver never answers.
import { readFileSync, writeFileSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { expect, test } from "vitest";
import { readAttribute } from "../../src/fabric/inventory/sysfs.js";
import { limits } from "../../src/limits.js";
import { tempDir } from "../support/cleanup.js";
import { spawnChat } from "../support/program.js";
import { until } from "../support/until.js";
import { FakeMachine } from "./machine.js";

const port = "class/infiniband/mlx5_0/ports/1";
const valuesOf = ({ counters }) => Object.fromEntries(counters.map(({ name, value }) => [name, value]));
const adapter = () =>
  new FakeMachine()
    .roce("mlx5_0", "ens1", "192.0.2.1")
    .counters("mlx5_0", { port_xmit_packets: 7, link_downed: 1 });
const run = (line: string, { sysfs }: FakeMachine, env = {}) =>
  spawnChat(line.split(" "), { env: { SYSFS_PATH: sysfs, ...env } });

/** An ethtool that notes its process id and then runs `body`. */
function fakeEthtool(body: string) {
  const bin = tempDir();
  writeFileSync(`${bin}/ethtool`, `#!/bin/sh\necho $$ >>${bin}/runs\n${body}\n`, { mode: 0o755 });
  return {
    env: { PATH: `${bin}:${process.env.PATH}` },
    runs: () => readFileSync(`${bin}/runs`, "utf8").trim().split("\n"),
  };
}

function hasEnded(pid: string): boolean {
  try {
    return /^State:\s+Z/m.test(readFileSync(`/proc/${pid}/status`, "utf8"));
  } catch {
    return true;
  }
}

test("more hung files than libuv has threads hold up neither Node's own reads nor another attribute", async () => {
  const machine = new FakeMachine();
  const folders = ["a", "b", "c", "d", "e", "f"];
  for (const folder of folders) machine.write(folder, { rate: 100 }).hang(folder, "state");
  let answered = 0;
  const hung = folders.map((folder) =>
    readAttribute(`${machine.sysfs}/${folder}/state`).finally(() => answered++),
  );
  expect(await readAttribute(`${machine.sysfs}/a/rate`)).toBe("100");
  expect(await readFile(`${machine.sysfs}/a/rate`, "utf8")).toBe("100\n");
  expect(answered).toBeLessThan(folders.length);
  expect(await Promise.all(hung)).toEqual(folders.map(() => null));
});

test("a hung state, a hung counter and an unreadable one cost only their own figures, and counters exits", async () => {
  const machine = adapter()
    .infiniband("mlx5_1")
    .hang(port, "state", "counters/link_downed")
    .write(`${port}/counters/port_rcv_errors`, { "a folder cannot be read": 1 });
  const counters = run("counters --json", machine, { UV_THREADPOOL_SIZE: "1" });
  expect((await counters.exited).status).toBe(0);
  expect(counters.json).toMatchObject([{ state: "unknown", netdev: "ens1" }, { state: "active" }]);
  expect(valuesOf(counters.json[0])).toMatchObject({ sentPackets: 7, linkDowns: null, receiveErrors: null });
});

test("doctor names a port that does not give its state, and still describes it", async () => {
  const doctor = run("doctor --json", adapter().hang(port, "state", "phys_state", "rate"));
  await doctor.exited;
  expect(doctor.json[0]).toMatchObject({
    code: "state-unknown",
    port: { kind: "RoCE", interfaces: [{ name: "ens1" }] },
  });
});

test("a hung ethtool is ended, is not run again at once, and costs only the pauses", async () => {
  const ethtool = fakeEthtool("exec sleep 600");
  const watch = run("counters --watch --interval 100ms --count 3 --json", adapter(), ethtool.env);
  expect((await watch.exited).status).toBe(0);
  expect(valuesOf(watch.json[2])).toMatchObject({ sentPackets: 7, pausesSent: null });
  expect(ethtool.runs()).toHaveLength(1);
  await until(() => ethtool.runs().every(hasEnded));
});

test("an ethtool that keeps failing stops being run", async () => {
  const ethtool = fakeEthtool("exit 1");
  const watch = run("counters --watch --interval 100ms --count 8 --json", adapter(), ethtool.env);
  await watch.exited;
  expect(watch.json).toHaveLength(8);
  expect(ethtool.runs()).toHaveLength(limits.adapterFailures);
});

test("a counter that keeps failing stops being read, while its neighbour goes on", async () => {
  const machine = adapter().write(`${port}/counters`, { link_downed: "N/A (no PMA)" });
  const read = (name: string) => readAttribute(`${machine.sysfs}/${port}/counters/${name}`, /^\d+$/);
  for (let failures = 0; failures < limits.adapterFailures; failures++)
    expect(await read("link_downed")).toBeNull();
  machine.write(`${port}/counters`, { link_downed: 2, port_xmit_packets: 8 });
  expect([await read("link_downed"), await read("port_xmit_packets")]).toEqual([null, "8"]);
});

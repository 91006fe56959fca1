import { writeFileSync } from "node:fs";
import { expect, onTestFinished, test, vi } from "vitest";
import { sharedReadings } from "../../src/daemon/metrics/port-counters.js";
import { counterDeltas, sampleCounters } from "../../src/fabric/inventory/counters.js";
import { portCountersSchema } from "../../src/protocol/api/results.js";
import { tempDir } from "../support/cleanup.js";
import { spawnChat } from "../support/program.js";
import { until } from "../support/until.js";
import { FakeMachine } from "./machine.js";

const valuesOf = ({ counters }) => Object.fromEntries(counters.map(({ name, value }) => [name, value]));
const sample = async (machine) => (await sampleCounters({ machine }))[0];
const adapter = (standard, own = {}) =>
  new FakeMachine().infiniband("mlx5_0").counters("mlx5_0", standard, own);
const counters = (machine, args: string[], env = {}) =>
  spawnChat(["counters", ...args], { env: { SYSFS_PATH: machine.sysfs, ...env } });

test("mlx5's counters get plain names, words become bytes, and what is missing is not zero", async () => {
  const machine = adapter(
    { port_xmit_data: 1000, port_rcv_packets: 0, port_rcv_errors: "N/A (no PMA)" },
    {
      local_ack_timeout_err: 2,
      roce_adp_retrans: 3,
      packet_seq_err: 4,
      out_of_buffer: 6,
      np_ecn_marked_roce_packets: 7,
      np_cnp_sent: 8,
      rp_cnp_handled: 9,
    },
  );
  expect(valuesOf(await sample(machine))).toMatchObject({
    ...{ sentBytes: 4000, receivedPackets: 0, retransmits: 5, naksReceived: 4, rnrSent: 6 },
    ...{ ecnMarks: 7, congestionNoticesSent: 8, congestionNoticesReceived: 9 },
    ...{ receivedBytes: null, receiveErrors: null, pausesSent: null },
  });
});

test("a driver that has both the standard counters and its own is not counted twice", async () => {
  const machine = adapter({ port_xmit_packets: 10 }, { tx_pkts: 10, to_retransmits: 1 });
  expect(valuesOf(await sample(machine))).toMatchObject({ sentPackets: 10, retransmits: 1 });
});

test.each([
  ["a wrap at 32 bits", 2n ** 32n - 5n, 5n, 40],
  ["a reset", 1000n, 5n, 20],
  ["a reset of 64 bits", 2n ** 40n, 5n, 20],
  ["a value beyond a double's precision", 2n ** 60n, 2n ** 60n + 1n, 4],
])("an increase is correct across %s", async (_, before, after, bytes) => {
  const machine = adapter({ port_xmit_data: before });
  const first = await sample(machine);
  const second = await sample(machine.counters("mlx5_0", { port_xmit_data: after }));
  expect(valuesOf(counterDeltas(first, second)).sentBytes).toBe(bytes);
});

test("the daemon's callers share a reading for half a second", async () => {
  vi.useFakeTimers({ toFake: ["performance"] });
  onTestFinished(() => void vi.useRealTimers());
  const machine = adapter({ link_downed: 1 });
  const read = sharedReadings(() => sampleCounters({ machine }));
  const [first] = await read();
  expect(portCountersSchema.strict().parse(first)).toEqual(first);
  machine.counters("mlx5_0", { link_downed: 2 });
  vi.advanceTimersByTime(499);
  expect(valuesOf((await read())[0]).linkDowns).toBe(1);
  vi.advanceTimersByTime(1);
  expect(valuesOf((await read())[0]).linkDowns).toBe(2);
});

test("the command adds up PFC pauses from ethtool, and leaves out their durations", async () => {
  const machine = new FakeMachine()
    .roce("mlx5_0", "ens1", "192.0.2.1")
    .counters("mlx5_0", { port_xmit_data: 512 }, { odd_one: 3 });
  const bin = tempDir();
  const statistics =
    "NIC statistics:\n  rx_prio0_pause: 1\n  rx_prio3_pause: 20\n  rx_prio3_pause_duration: 900\n";
  writeFileSync(`${bin}/ethtool`, `#!/bin/sh\n[ "$*" = "-S ens1" ] && printf '${statistics}'\n`, {
    mode: 0o755,
  });
  const { stdout } = await counters(machine, ["ens1", "--all"], { PATH: `${bin}:${process.env.PATH}` })
    .exited;
  for (const line of [
    /mlx5_0 port 1 \(ens1\)/,
    /bytes sent +2 KiB/,
    /pauses received +21$/m,
    /pauses sent +n\/a/,
    /odd_one +3/,
  ])
    expect(stdout).toMatch(line);
});

test("--watch reports each increase once, with its rate", async () => {
  const machine = adapter({ port_xmit_packets: 100 });
  const watch = counters(machine, ["--watch", "--interval", "100ms", "--json"]);
  await watch.waitFor(/\n/);
  // In place, so that no reading finds the file empty.
  writeFileSync(`${machine.sysfs}/class/infiniband/mlx5_0/ports/1/counters/port_xmit_packets`, "150", {
    flag: "r+",
  });
  const sent = () => watch.json.map(({ counters }) => counters.find(({ name }) => name === "sentPackets"));
  await until(() => sent().at(-2)?.value === 150);
  const risen = sent().filter((counter) => counter.increase !== 0);
  expect(risen).toMatchObject([{ value: 150, increase: 50 }]);
  expect(risen[0].perSecond).toBeGreaterThan(0);
  expect(risen[0].perSecond).toBeLessThan(600);
});

test("it exits 1 without a device, and for an unknown device exits 2 and lists the known ones", async () => {
  expect(await counters(new FakeMachine(), []).exited).toMatchObject({
    status: 1,
    stderr: expect.stringContaining("no RDMA device"),
  });
  expect(await counters(adapter({}), ["mlx5_9"]).exited).toMatchObject({
    status: 2,
    stderr: expect.stringContaining("has: mlx5_0"),
  });
});

test.each([
  ["irdma", {}, { tcpRetransSegs: 4 }, { retransmits: 4 }],
  ["cxgb4", {}, { ip4RetransSegs: 4, ip6RetransSegs: 1 }, { retransmits: 5 }],
  [
    "a bad cable",
    { symbol_error: 1, link_error_recovery: 2, port_xmit_wait: 3 },
    {},
    { symbolErrors: 1, linkRecoveries: 2, sendWaits: 3 },
  ],
  [
    "a sum with an unreadable part",
    {},
    { local_ack_timeout_err: 2, roce_adp_retrans: "" },
    { retransmits: null },
  ],
  ["a port with no PMA", { port_xmit_packets: "N/A (no PMA)" }, { ip4OutPkts: 6 }, { sentPackets: 6 }],
])("the counters of %s are named", async (_, standard, own, values) => {
  expect(valuesOf(await sample(adapter(standard, own)))).toMatchObject(values);
});

test("counters_ext is preferred to a byte counter that has stopped at 32 bits", async () => {
  const machine = adapter({ port_xmit_data: 2 ** 32 - 1 }).write(
    "class/infiniband/mlx5_0/ports/1/counters_ext",
    { port_xmit_data_64: 2 ** 40, port_xmit_packets_64: 9 },
  );
  expect(valuesOf(await sample(machine))).toMatchObject({ sentBytes: 2 ** 42, sentPackets: 9 });
});

test.each([
  [
    "mlx5 with global pause",
    "rx_global_pause=3 rx_pause_ctrl_phy=3 rx_global_pause_duration=90 rx_discards_phy=8",
    8,
  ],
  ["mlx5 with pause off", "rx_pause_ctrl_phy=3 rx_discards_phy=0", 0],
  ["mlx4", "rx_pause=3 rx_pause_duration=90", null],
  ["bnxt_en", "rx_pause_frames=1 rx_pfc_ena_frames_pri3=2", null],
  ["ice", "link_xoff_rx.nic=1 rx_priority_3_xoff.nic=2 rx_priority_3_xon.nic=90", null],
  ["i40e", "port.link_xoff_rx=1 port.rx_priority_3_xoff=2 port.rx_priority_3_xon_2_xoff=90", null],
])("the pauses of %s are found, and counted once", async (_, statistics, receiveDiscards) => {
  const bin = tempDir();
  const lines = statistics.replaceAll(" ", "\n").replaceAll("=", ": ");
  writeFileSync(`${bin}/ethtool`, `#!/bin/sh\necho '${lines}'\n`, { mode: 0o755 });
  const command = counters(new FakeMachine().roce("rdma0", "ens1", null), ["--json"], { PATH: bin });
  await command.exited;
  expect(valuesOf(command.json[0])).toMatchObject({ pausesReceived: 3, pausesSent: null, receiveDiscards });
});

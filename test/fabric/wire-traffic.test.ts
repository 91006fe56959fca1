import { expect, test } from "vitest";
import { readPorts } from "../../src/fabric/inventory/ports.js";
import { checkLeftHost, readWireBytes } from "../../src/fabric/inventory/wire-traffic.js";
import { FakeMachine } from "./machine.js";

const zero = { sent: 0, received: 0 };
const all = { sent: 1100, received: 1100 };

test.each([
  ["both ports carried it", all, all, true],
  ["one port sent but did not receive", all, { sent: 1100, received: 60 }, false],
  ["one port is idle, and the other has no counter", zero, null, false],
  ["one port has no counter", all, null, null],
])("whether the traffic left the host, when %s", async (_, first, second, leftHost) => {
  const machine = new FakeMachine().roce("mlx5_0", "ens1", "192.0.2.1").roce("mlx5_1", "ens2", "192.0.2.2");
  machine.write("class/net", { "ens1/device": "", "ens2/lower_ens3": "" });
  const ends = (await readPorts(machine)).map((port, at) => ({
    port,
    before: zero,
    after: [first, second][at],
  }));
  expect((await checkLeftHost(ends, 1000, machine)).leftHost).toBe(leftHost);
});

test("two ends of a veth pair, or of one port, are inside the host whatever they count", async () => {
  const machine = new FakeMachine().roce("rxe0", "veth0", "192.0.2.1").roce("rxe1", "veth1", "192.0.2.2");
  const [first, second] = (await readPorts(machine)).map((port) => ({ port, before: zero, after: all }));
  expect((await checkLeftHost([first, second], 1000, machine)).text).toMatch(
    /never left.*veth0 is a virtual/,
  );
  expect((await checkLeftHost([first, first], 1000, machine)).text).toMatch(
    /never left.*both addresses are on rxe0/,
  );
});

test("an InfiniBand port's own counters are the cable's, and a RoCE port's are not", async () => {
  const machine = new FakeMachine().infiniband("mlx5_0").roce("mlx5_1", "no-such-nic", "192.0.2.1");
  for (const device of ["mlx5_0", "mlx5_1"])
    machine.counters(device, { port_xmit_data: 10, port_rcv_data: 20 });
  expect(await Promise.all((await readPorts(machine)).map((port) => readWireBytes(port, machine)))).toEqual([
    { sent: 40, received: 80 },
    null,
  ]);
});

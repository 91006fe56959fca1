import { expect, onTestFinished, test, vi } from "vitest";
import { rdmaInterfaces } from "../../src/fabric/inventory/interfaces.js";
import { recentPorts } from "../../src/fabric/inventory/recent-ports.js";
import { limits } from "../../src/limits.js";
import { FakeMachine } from "./machine.js";

const port = "class/infiniband/mlx5_0/ports/1";

/** A machine that has been polled every 5 s for an hour, as a daemon does. */
async function steadyMachine(state = "active") {
  vi.useFakeTimers({ toFake: ["performance"] });
  onTestFinished(() => void vi.useRealTimers());
  const machine = new FakeMachine().roce("mlx5_0", "ens1", "192.0.2.1", { state });
  const poll = () => {
    vi.advanceTimersByTime(5000);
    return recentPorts(machine);
  };
  await poll();
  vi.advanceTimersByTime(3_600_000);
  await poll();
  return { machine, poll };
}

test("while nothing changes, polling reads the ports only as often as the limit says", async () => {
  const { poll } = await steadyMachine();
  const readings = new Set();
  for (let ms = 0; ms < 3 * limits.portsAgeMs; ms += 5000) readings.add(await poll());
  expect(readings.size).toBe(4);
});

test("a new device is seen at the next poll", async () => {
  const { machine, poll } = await steadyMachine();
  machine.infiniband("mlx5_1");
  expect(await poll()).toHaveLength(2);
});

test("a changed address is seen at the next poll, and so is a state that follows it late", async () => {
  const { machine, poll } = await steadyMachine();
  machine.roce("mlx5_0", "ens1", "192.0.2.9");
  expect((await poll())[0].gids.at(-1)?.gid).toBe("::ffff:192.0.2.9");
  machine.write(port, { state: "1: DOWN" });
  expect(await poll()).toMatchObject([{ state: "down" }]);
});

test("a port that is down under an interface that is up is seen to recover at the next poll", async () => {
  const { machine, poll } = await steadyMachine("down");
  machine.write(port, { state: "4: ACTIVE" });
  expect(await poll()).toMatchObject([{ state: "active" }]);
});

test.each([
  ["active", true],
  ["down", false],
])("a port that was %s and stops giving its state is taken to be as it was", async (state, active) => {
  const { machine } = await steadyMachine(state);
  await rdmaInterfaces(machine);
  machine.write(port, { state: "" });
  vi.advanceTimersByTime(limits.portsAgeMs);
  expect(await recentPorts(machine)).toMatchObject([{ state: "unknown" }]);
  expect(await rdmaInterfaces(machine)).toMatchObject([{ active, addresses: ["192.0.2.1"] }]);
});

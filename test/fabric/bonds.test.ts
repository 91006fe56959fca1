import { expect, test } from "vitest";
import { checkPorts } from "../../src/fabric/doctor/check-local.js";
import { localAddressesOf, rdmaInterfaces } from "../../src/fabric/inventory/interfaces.js";
import { readPorts } from "../../src/fabric/inventory/ports.js";
import { FakeMachine } from "./machine.js";

const findingsOf = async (machine) => checkPorts(await readPorts(machine), [], machine);
const member = (state: string) => ({ upper_bond0: "", master: "", "bonding_slave/state": state });
const bondGid = ["::ffff:192.0.2.1", "RoCE v2", "bond0"];
const onStandby = { status: "ok", text: "mlx5_1 port 1 is on standby in bond0." };

/** Two RoCE ports in bond0. The first is in use, and the second has the bond's GID only if `bothHaveGids`. */
function roceBond(mode: string, secondState: string, bothHaveGids = false) {
  return new FakeMachine()
    .roce("mlx5_0", "ens1", null)
    .roce("mlx5_1", "ens2", null)
    .port("mlx5_0", { gids: [bondGid] })
    .port("mlx5_1", { gids: bothHaveGids ? [bondGid] : [] })
    .write("class/net/ens1", member("active"))
    .write("class/net/ens2", member(secondState))
    .netdev("bond0", ["192.0.2.1/24"], {
      "bonding/mode": mode,
      "bonding/active_slave": bothHaveGids ? "" : "ens1",
    });
}

const carriersOf = async (machine) =>
  (await rdmaInterfaces(machine)).filter(({ addresses }) => addresses.length > 0).map(({ device }) => device);

test.each([
  ["active-backup 1", "backup"],
  ["balance-alb 6", "active"],
])(
  "in a bond of mode %s, only the port in use has the address, and the other is healthy",
  async (mode, state) => {
    const machine = roceBond(mode, state);
    expect(await findingsOf(machine)).toMatchObject([{ status: "ok" }, onStandby]);
    expect(await carriersOf(machine)).toEqual(["mlx5_0"]);
  },
);

test("both ports of an LACP bond are active, and its address is listed once", async () => {
  const machine = roceBond("802.3ad 4", "active", true);
  expect(await findingsOf(machine)).toMatchObject([{ status: "ok" }, { text: "mlx5_1 port 1 is active." }]);
  expect(await carriersOf(machine)).toEqual(["mlx5_0"]);
});

test("a standby device still names the addresses of its bond and of the bond's VLANs", async () => {
  const machine = roceBond("active-backup 1", "backup")
    .netdev("bond0.7", ["198.51.100.1/24"])
    .write("class/net/bond0", { "upper_bond0.7": "" });
  expect(await localAddressesOf("mlx5_1", machine)).toEqual(["192.0.2.1", "198.51.100.1"]);
});

test("a standby IPoIB port is not told to load IPoIB", async () => {
  const address = (last: string) => `00:00:10:49:fe:80${":00".repeat(13)}:${last}`;
  const machine = new FakeMachine()
    .port("mlx5_0", { layer: "InfiniBand", gids: [["fe80::1"]] })
    .port("mlx5_1", { layer: "InfiniBand", gids: [["fe80::2"]] })
    .netdev("ib0", [], { address: address("01"), ...member("active") })
    .netdev("ib1", [], { address: address("02"), ...member("backup") })
    .netdev("bond0", ["192.0.2.1/24"], { address: address("01"), "bonding/mode": "active-backup 1" });
  expect(await findingsOf(machine)).toMatchObject([{ status: "ok" }, onStandby]);
  expect(await carriersOf(machine)).toEqual(["mlx5_0"]);
});

test("an adapter that bonds its own ports is active whichever member is", async () => {
  const machine = new FakeMachine()
    .roce("mlx5_bond_0", "ens1", null)
    .port("mlx5_bond_0", { gids: [bondGid] })
    .write("class/net/ens1", member("backup"))
    .netdev("bond0", ["192.0.2.1/24"], { "bonding/mode": "active-backup 1" });
  expect(await findingsOf(machine)).toMatchObject([{ text: "mlx5_bond_0 port 1 is active." }]);
});

test("a port on standby behind a member without RDMA is a failure", async () => {
  const machine = new FakeMachine()
    .roce("mlx5_0", "ens1", null)
    .write("class/net/ens1", member("backup"))
    .netdev("bond0", ["192.0.2.1/24"], { "bonding/mode": "active-backup 1" });
  expect(await findingsOf(machine)).toMatchObject([{ status: "fail", code: "standby" }]);
});

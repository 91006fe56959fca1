import fc from "fast-check";
import { expect, test } from "vitest";
import { gidFromHex, gidToHex } from "../../src/fabric/inventory/gid.js";
import { localAddressesOf, rdmaInterfaces } from "../../src/fabric/inventory/interfaces.js";
import { readPorts } from "../../src/fabric/inventory/ports.js";
import { FakeMachine } from "./machine.js";

test("a RoCE port has its GIDs, its interface and its routable address", async () => {
  const machine = new FakeMachine().roce("mlx5_0", "ens1", "192.0.2.1");
  expect((await readPorts(machine))[0].gids.at(-1)).toEqual({
    index: 3,
    gid: "::ffff:192.0.2.1",
    type: "RoCE v2",
    netdev: "ens1",
  });
  expect(await rdmaInterfaces(machine)).toEqual([
    { device: "mlx5_0", port: 1, netdev: "ens1", iwarp: false, active: true, addresses: ["192.0.2.1"] },
  ]);
});

test("an InfiniBand port finds its IPoIB interface by GUID, and no other port's", async () => {
  const machine = new FakeMachine().infiniband("mlx5_0", { ipoib: ["192.0.2.1/24"] });
  machine.netdev("ib1", ["198.51.100.1/24"], { address: `00:00:10:49:fe:80${":00".repeat(13)}:07` });
  expect(await readPorts(machine)).toMatchObject([
    { kind: "InfiniBand", netdevs: ["ib0"], gids: [{ index: 0 }] },
  ]);
});

test("an iWARP port of an old kernel finds its interface by MAC address", async () => {
  const machine = new FakeMachine().port("cxgb4_0", { nodeType: "4: RNIC", gids: [["7:4300:102::"]] });
  machine
    .netdev("eth0", ["198.51.100.1/24"])
    .netdev("eth4", ["192.0.2.1/24"], { address: "00:07:43:00:01:02" });
  expect(await rdmaInterfaces(machine)).toMatchObject([
    { netdev: "eth4", iwarp: true, addresses: ["192.0.2.1"] },
  ]);
});

test("a VLAN's address counts as its port's", async () => {
  const machine = new FakeMachine()
    .roce("mlx5_0", "ens1", null)
    .netdev("ens1.40", ["2001:db8::1/64", "192.0.2.1/24"]);
  machine.write("class/net/ens1", { "upper_ens1.40": "" });
  expect(await localAddressesOf("mlx5_0", machine)).toEqual(["192.0.2.1", "2001:db8::1"]);
  expect(await localAddressesOf("ens1", machine)).toEqual([]);
  expect(await localAddressesOf("gpu01", machine)).toBeNull();
});

test("devices come in the order of their numbers", async () => {
  const machine = new FakeMachine().port("mlx5_10", {}).port("mlx5_2", { port: 2 }).port("mlx5_2", {});
  expect((await readPorts(machine)).map(({ device, port }) => `${device}/${port}`)).toEqual([
    "mlx5_2/1",
    "mlx5_2/2",
    "mlx5_10/1",
  ]);
});

test("reading the whole table finds a GID beyond a long run of empty slots", async () => {
  const machine = new FakeMachine().port("mlx5_0", {
    gids: [...Array(40).fill(null), ["::ffff:192.0.2.1", "RoCE v2"]],
  });
  expect((await readPorts(machine, "whole"))[0].gids).toMatchObject([{ index: 40 }]);
});

test("every GID survives being written as an address", () => {
  const group = fc.constantFrom("0000", "0000", "ffff", "fe80", "0001", "c000");
  fc.assert(
    fc.property(fc.array(group, { minLength: 8, maxLength: 8 }), (groups) => {
      expect(gidToHex(gidFromHex(groups.join("")))).toBe(groups.join(""));
    }),
    { seed: 7, numRuns: 2000 },
  );
});

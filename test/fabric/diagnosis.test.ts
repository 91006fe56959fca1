import { execFileSync } from "node:child_process";
import { existsSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { checkAccess, checkPorts } from "../../src/fabric/doctor/check-local.js";
import { diagnose, explainFailure } from "../../src/fabric/doctor/diagnosis.js";
import { checkDaemon } from "../../src/fabric/doctor/doctor.js";
import { checkMemlock } from "../../src/fabric/doctor/memlock.js";
import { readPorts } from "../../src/fabric/inventory/ports.js";
import { recentPorts } from "../../src/fabric/inventory/recent-ports.js";
import { RdmaError } from "../../src/rdma/index.js";
import { pageBytes } from "../../src/rdma/page-size.js";
import { FakeMachine } from "./machine.js";

const portsOf = async (machine) => checkPorts(await readPorts(machine), [], machine);
const healthy = (machine = new FakeMachine()) => machine.roce("mlx5_0", "ens1", "192.0.2.1");

const portFaults: [string, (machine: FakeMachine) => unknown, string, string][] = [
  [
    "a disabled interface",
    (m) => m.roce("mlx5_0", "ens1", null, { state: "down", flags: "0x1002" }),
    "port-down",
    "ip link set ens1 up",
  ],
  [
    "an Ethernet cable out",
    (m) => m.roce("mlx5_0", "ens1", "192.0.2.1", { state: "down" }),
    "port-down",
    "cable",
  ],
  [
    "an InfiniBand cable out",
    (m) => m.infiniband("mlx5_0", { state: "down", physical: "2: Polling" }),
    "port-down",
    "cable",
  ],
  [
    "a disabled port",
    (m) => m.infiniband("mlx5_0", { state: "down", physical: "3: Disabled" }),
    "port-down",
    "ibportstate",
  ],
  ["no subnet manager", (m) => m.infiniband("mlx5_0", { state: "init" }), "no-subnet-manager", "opensm"],
  ["no Omni-Path manager", (m) => m.infiniband("hfi1_0", { state: "init" }), "no-subnet-manager", "opafm"],
  [
    "a renamed Omni-Path port that is down",
    (m) => m.infiniband("opap59s0", { state: "down" }),
    "port-down",
    "opainfo",
  ],
  ["InfiniBand without IPoIB", (m) => m.infiniband("mlx5_0"), "no-ipoib", "modprobe ib_ipoib"],
  ["IPoIB without an address", (m) => m.infiniband("mlx5_0", { ipoib: [] }), "no-address", "dev ib0"],
  ["only a link-local address", (m) => m.roce("mlx5_0", "ens1", null), "no-address", "dev ens1"],
  ["an interface in another namespace", (m) => m.port("mlx5_0", {}), "no-interface", "--network host"],
  [
    "an adapter without reliable connections",
    (m) => m.port("efa_0", { layer: "Unknown" }),
    "unsupported",
    "--transport tcp",
  ],
];

test.each(portFaults)(
  "%s is reported by doctor, and given as the cause of a failed link",
  async (_, make, code, remedy) => {
    const machine = new FakeMachine();
    make(machine);
    expect(await portsOf(machine)).toMatchObject([
      { status: "fail", code, remedy: expect.stringContaining(remedy) },
    ]);
    expect((await diagnose(new RdmaError("EHOSTUNREACH", "No route."), "gpu02", machine)).code).toBe(code);
  },
);

test("a spare port that is down is only a warning", async () => {
  const machine = healthy().roce("mlx5_1", "ens2", null, { state: "down" });
  expect(await portsOf(machine)).toMatchObject([
    {
      status: "ok",
      port: {
        rate: "100 Gb/sec (4X EDR)",
        interfaces: [{ name: "ens1", mtu: 1500, addresses: ["192.0.2.1/24"] }],
      },
    },
    { status: "warn", code: "port-down" },
  ]);
});

test("no RoCE v2 GID is a warning, and explains a peer that does not answer", async () => {
  const machine = new FakeMachine().roce("mlx4_0", "ens1", "192.0.2.1", { v2: false });
  expect(await portsOf(machine)).toMatchObject([{ status: "warn", code: "no-roce-v2" }]);
  expect((await diagnose(new RdmaError("ETIMEDOUT", "No answer."), "gpu02", machine)).code).toBe(
    "no-roce-v2",
  );
  expect((await diagnose(new RdmaError("ECONNREFUSED", "Nobody."), "gpu02", machine)).code).toBe(
    "nobody-listening",
  );
});

test("for a name on the management network, the remedy shows the RDMA network's prefix", async () => {
  const machine = healthy();
  await recentPorts(machine);
  expect(explainFailure(new RdmaError("ENOTRDMA", "No device."), "gpu02", machine)).toMatch(
    /gpu02 resolves .* management network.*192\.0\.2\.1\/24 on ens1/,
  );
});

test.each([
  [{ class: "0x020700", vendor: "0x15b3" }, "modprobe mlx5_ib"],
  [{ class: "0x020000", vendor: "0x8086", uevent: "DRIVER=ice\nPCI_CLASS=20000" }, "modprobe irdma"],
  [{ class: "0x020000", vendor: "0x8086", uevent: "DRIVER=e1000e" }, "type rxe netdev eno1"],
  [{ class: "0x060400", vendor: "0x15b3" }, "type rxe netdev eno1"],
])("with no device and the PCI function %j, the remedy is %s", async (files, remedy) => {
  const machine = new FakeMachine().netdev("lo", ["127.0.0.1/8"]).netdev("eno1", ["192.0.2.1/24"]);
  machine.write("bus/pci/devices/0000:3b:00.0", files);
  expect(await portsOf(machine)).toMatchObject([
    { status: "fail", code: "no-device", remedy: expect.stringContaining(remedy) },
  ]);
});

test("a missing device file is blamed on the module, or on the container if sysfs lists the file", async () => {
  const machine = healthy();
  const access = async () =>
    checkAccess({ ok: false, code: "ENODEVFILE", message: "" }, await readPorts(machine), [], machine);
  expect((await access()).remedy).toContain("modprobe -a ib_uverbs rdma_ucm`");
  machine.write("class/infiniband_verbs/uverbs0", { ibdev: "mlx5_0" });
  expect((await access()).remedy).toContain("modprobe -a rdma_ucm`");
  machine.write("class/misc/rdma_cm", { dev: "10:58" });
  expect(await access()).toMatchObject({ status: "fail", code: "no-device-file" });
});

test("one device of two that cannot be opened is named", async () => {
  const machine = healthy().roce("irdma0", "ens2", "198.51.100.1");
  const finding = await checkAccess({ ok: true }, await readPorts(machine), [{ name: "mlx5_0" }], machine);
  expect(finding).toMatchObject({ status: "warn", text: expect.stringContaining("cannot open irdma0:") });
});

describe("the daemon's memlock", () => {
  const daemon = { pid: 42, transport: "auto", peers: { total: 3 }, rdma: { available: true, error: null } };
  const proc = (limit, files = {}) =>
    new FakeMachine().write("42", {
      cmdline: "node\0/usr/bin/rdma-chatd\0",
      limits: `Max open files  1024  4096  files\nMax locked memory  ${limit}  unlimited  bytes`,
      status: "CapEff:\t0000000000000000",
      uid_map: "         0          0 4294967295",
      ...files,
    }).sysfs;
  const root = { status: "CapEff:\t000001ffffffffff" };

  test.each([
    ["unlimited", {}, "ok", "unlimited"],
    [8 << 20, {}, "ok", "8 MiB"],
    [1 << 20, {}, "warn", "1 MiB"],
    [65_536, {}, "fail", "64 KiB, which is too low for its 3 peers"],
    [0, root, "ok", "unlimited"],
    [0, { ...root, uid_map: "0 1000 1" }, "fail", "is 0 B,"],
    ["unlimited", { cmdline: "sshd" }, "warn", "cannot be seen"],
  ])("of %s with %j is %s", (limit, files, status, text) => {
    expect(checkDaemon(daemon, proc(limit, files))).toMatchObject([
      { status, text: expect.stringContaining(text) },
    ]);
  });

  test("does not hide that the daemon cannot open a device that the shell can", () => {
    const withoutRdma = { ...daemon, rdma: { available: false, error: "No permission." } };
    expect(checkDaemon(withoutRdma, proc("unlimited"))[0]).toMatchObject({
      status: "fail",
      code: "daemon-without-rdma",
    });
  });
});

test.each([
  [64, 1, "warn", "fail"],
  [1024, 16, "warn", "fail"],
  [8192, 63, "ok", "warn"],
  [12_288, 63, "ok", "ok"],
])(
  "%i KiB of memlock for %i links is %s with 4 KiB pages, and %s with 64 KiB pages",
  (kib, links, ...statuses) => {
    expect([4096, 65_536].map((page) => checkMemlock("daemon", kib * 1024, links, page).status)).toEqual(
      statuses,
    );
  },
);

test("the page size is the system's", () => {
  expect(pageBytes()).toBe(Number(execFileSync("getconf", ["PAGESIZE"], { encoding: "utf8" })));
});

test("the memlock remedy names a unit that is shipped", () => {
  const unit = /systemctl edit ([\w-]+)/.exec(checkMemlock("daemon", 0).remedy ?? "")?.[1];
  expect(existsSync(new URL(`../../systemd/${unit}.service`, import.meta.url))).toBe(true);
});

test("a port that has an address but does not give its state is only a warning", async () => {
  const machine = healthy().write("class/infiniband/mlx5_0/ports/1", { state: "" });
  expect(await portsOf(machine)).toMatchObject([{ status: "warn", code: "state-unknown" }]);
});

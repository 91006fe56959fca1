import { rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { canSwitchUser, Program, until } from "../support/cluster.js";
import { codeOf } from "../support/docs.js";
import { keys, openUi } from "../support/terminal.js";
import { fast, folderOf, slow, startGpuNodes } from "./gpu-nodes.js";

const linesOf = ({ stdout }, wanted: string) =>
  stdout
    .split("\n")
    .filter(Boolean)
    .map((line) => JSON.parse(line))
    .filter(({ type }) => type === wanted);

test("fabric ports reaches every node through a hub, and leads with what differs", async () => {
  const { nodes, machines } = await startGpuNodes(4);
  const leaf = nodes[1];
  const healthy = await leaf.run(["fabric", "ports"]);
  expect(healthy).toMatchObject({ status: 0, stderr: "" });
  expect(healthy.stdout).toMatch(
    /^Nothing differs among 16 ports on 4 nodes\.\n\ngpu\[01-04\]\n +mlx5_\[0-1\] +active +InfiniBand +400 Gb.*\n +mlx5_2 +down, unused/,
  );

  machines[2].write(folderOf("mlx5_1"), { rate: slow });
  machines[3].write("class/infiniband/mlx5_0/device", { current_link_width: 8 });
  machines[3].write("class/net/eth0", { mtu: 1400 });
  rmSync(join(machines[0].sysfs, "class/infiniband/mlx5_0"), { recursive: true });
  const found = await leaf.run(["fabric", "ports", "--json"]);
  expect(found.status).toBe(1);
  expect(linesOf(found, "drift")).toMatchObject([
    { node: "gpu01", device: "mlx5_0", field: "adapter", value: "missing" },
    { node: "gpu03", device: "mlx5_1", port: 1, field: "rate", value: slow, usual: fast },
    { node: "gpu04", device: "mlx5_3", field: "mtu", value: 1400, usual: 1500 },
    { node: "gpu04", device: "mlx5_0", field: "pcieWidth", value: "8", usual: "16" },
  ]);
  expect(linesOf(found, "port")).toHaveLength(15);
  expect(linesOf(found, "port")[3]).toMatchObject({
    node: "gpu02",
    state: "active",
    rate: fast,
    firmware: "28.41.1000",
  });

  expect(linesOf(await leaf.run(["fabric", "ports", "gpu03", "--json"]), "drift")).toMatchObject([
    { field: "rate" },
  ]);

  nodes[3].freeze();
  const [some, none] = await Promise.all(
    ["gpu[02,04-05]", "gpu04"].map((hosts) => leaf.run(["fabric", "ports", hosts])),
  );
  expect(some).toMatchObject({
    status: 0,
    stdout: expect.stringMatching(
      /4 ports on 1 node\.\nNo answer from gpu04\..*\nNo answer from gpu05\..* No daemon of that name/,
    ),
  });
  expect(none).toMatchObject({ status: 1, stderr: expect.stringContaining("nothing was checked") });
  expect(await leaf.run(["fabric", "ports", "gpu09"])).toMatchObject({
    status: 2,
    stderr: expect.stringContaining("gpu09"),
  });
});

test("fabric counters puts the fastest-rising first, and says what each means", async () => {
  const { nodes, machines } = await startGpuNodes(3);
  expect((await nodes[1].run(["fabric", "counters"])).stdout).toBe(
    "No trouble counter is above zero on 3 nodes.\n",
  );
  machines[0].counters("mlx5_0", { symbol_error: 65_535 });
  await nodes[1].call("fabric.counters", {});
  machines[1].counters("mlx5_0", { symbol_error: 3, port_xmit_wait: 9_000_000 });
  machines[2].counters("mlx5_1", { symbol_error: 900 });
  const { stdout } = await nodes[1].run(["fabric", "counters", "--watch", "--count", "1"]);
  expect(stdout.split("\n").slice(2, -1)).toEqual(
    [
      /^gpu03 +mlx5_1 +symbolErrors +\+[\d.]+\/s +900 +a bad cable/,
      /^gpu02 +mlx5_0 +symbolErrors +\+/,
      /^gpu02 +mlx5_0 +sendWaits +\+/,
      /^gpu01 +mlx5_0 +symbolErrors +0 +65535 +it is full/,
    ].map((row) => expect.stringMatching(row)),
  );
});

test("without RDMA a sweep tests nothing and says so, and the prolog fails only for a port of its own", async () => {
  const { nodes, machines } = await startGpuNodes(3);
  const whole = await nodes[1].run(["fabric", "sweep", "--json"]);
  expect([whole.status, linesOf(whole, "path"), linesOf(whole, "untested").length]).toEqual([1, [], 9]);
  expect((await nodes[1].run(["fabric", "sweep"])).stdout).toMatch(
    /^No path could be tested over RDMA\.\nNot tested: gpu\[01-03\] mlx5_\[0-1,3\]/,
  );
  expect((await nodes[1].call("admin.log", {})).actions[0]).toMatchObject({
    action: "sweep",
    subject: "gpu[01-03]",
  });

  const [recipe] = codeOf("bad-link.md").get("Check each node before a job");
  const prolog = (socket: string) =>
    new Program(
      "bash",
      ["-c", `rdma-chat() { node bin/rdma-chat.js "$@"; }; logger() { cat >&2; }\n${recipe}`],
      {
        env: { RDMA_CHAT_SOCKET: socket },
      },
    ).exited;
  machines[2].write(folderOf("mlx5_1"), { state: "1: DOWN" });
  const outcomes = await Promise.all([...nodes.map(({ socket }) => socket), "/nonexistent"].map(prolog));
  expect(outcomes.map(({ status }) => status)).toEqual([0, 0, 1, 0]);
  expect(outcomes[2].stderr).toContain("Suspect gpu03 mlx5_1: the port is down.");

  machines[2].write(folderOf("mlx5_1"), { state: "4: ACTIVE" });
  const again = await nodes[2].call("fabric.sweep", { local: true });
  const { report } = await until(async () => {
    const result = await nodes[2].call("fabric.result", {});
    return result.report && result;
  });
  expect(report.suspects).toHaveLength(again.repeated ? 1 : 0);
  expect((await nodes[2].call("fabric.sweep", { local: true })).repeated).toBe(true);
});

test("one sweep runs at a time, and a client that leaves ends its own", async () => {
  const { nodes } = await startGpuNodes(3);
  nodes[2].freeze();
  const client = await nodes[0].connect();
  await client.call("fabric.sweep", {});
  for (const node of nodes.slice(0, 2)) {
    const { status, stderr } = await node.run(["fabric", "sweep", "gpu[01-02]"]);
    expect({ status, stderr }).toEqual({
      status: 1,
      stderr: expect.stringContaining("A sweep from gpu01 is running"),
    });
  }
  client.close();
  await until(async () =>
    (await nodes[1].run(["fabric", "sweep", "gpu[01-02]"])).stdout.includes("No path could"),
  );
});

test.runIf(canSwitchUser || process.env.CI)("only an administrator may sweep the cluster", async () => {
  const { nodes } = await startGpuNodes(1);
  const socket = await nodes[0].socketAs("nobody");
  const run = (...args) => nodes[0].run(["--socket", socket, "fabric", "sweep", ...args]);
  expect(await run()).toMatchObject({ status: 1, stderr: expect.stringContaining("Only an administrator") });
  expect(await run("--local")).toMatchObject({ status: 0, stderr: "" });
  expect(await run("--local", "--bandwidth")).toMatchObject({ status: 2 });
});

test("--fabric-alerts posts each fault once, and its end", async () => {
  const { nodes, machines } = await startGpuNodes(2, ["--fabric-alerts", "fabric"]);
  const expectAlerts = (...texts) =>
    expect.poll(() => nodes[0].texts("#fabric"), { timeout: 60_000 }).toEqual(texts);
  const [down, dropped] = [
    "gpu02 mlx5_0 port 1 is down.",
    `gpu02 mlx5_1 port 1 has dropped in rate from ${fast} to ${slow}.`,
  ];
  machines[1].write(folderOf("mlx5_0"), { state: "1: DOWN" }).write(folderOf("mlx5_1"), { rate: slow });
  await expectAlerts(down, dropped);
  machines[1].counters("mlx5_1", { symbol_error: 70 });
  const errors = expect.stringMatching(
    /^gpu02 mlx5_1 port 1 is counting errors. Within a minute, symbol errors on the cable rose by 70\./,
  );
  await expectAlerts(down, dropped, errors);
  machines[1].write(folderOf("mlx5_0"), { state: "4: ACTIVE" });
  await expectAlerts(down, dropped, errors, "gpu02 mlx5_0 port 1 has recovered, and is active again.");
  expect((await nodes[0].history("#fabric"))[0]).toMatchObject({ from: "rdma-chatd@gpu02", level: "error" });
});

test("the fabric view leads to a live map, and from a cell to its port", async () => {
  const { nodes, machines } = await startGpuNodes(3);
  const ui = await openUi(nodes[1]);
  ui.write(keys.f2);
  await ui.see("Tab map");
  ui.write(keys.tab);
  await ui.see("Fabric map", /gpu03 \.\.\./);
  machines[2].write(folderOf("mlx5_1"), { rate: slow });
  await ui.see(/>gpu03 \.~\./, `rate is ${slow}`);
  ui.write(keys.enter);
  await ui.see("gpu03 · rail 1 · mlx5_1 port 1", /firmware +28\.41\.1000/);
});

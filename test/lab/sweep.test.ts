import { beforeAll, describe, expect, test } from "vitest";
import { lab, skipsLabOnly } from "../support/lab.js";
import { LabNode, labPatienceMs } from "../support/lab-cluster.js";
import { chatBin } from "../support/program.js";
import { keys, seeOn, Terminal } from "../support/terminal.js";
import { until } from "../support/until.js";
import { jsonLines } from "./fabric-commands.js";

const guests = lab.guests.slice(0, 3);
const [first, second, third] = guests;
/** The second rail is the lab's plain Ethernet, with an RDMA device on it. Chat uses the first. */
const netem = (guest, settings: string) => {
  guest.undoLater("tc qdisc del dev eth1 root 2>/dev/null || true");
  return guest.run(`tc qdisc replace dev eth1 root netem ${settings}`);
};

describe.skipIf(skipsLabOnly)("three nodes with two rails", () => {
  const nodes = guests.map(
    (guest) =>
      new LabNode(guest, {
        transport: "auto",
        args: [
          "--listen",
          `0.0.0.0:${guest.port}`,
          ...(guest === third ? ["--fabric-alerts", "fabric"] : []),
        ],
      }),
  );
  const [hub, , leaf] = nodes;

  beforeAll(async () => {
    for (const node of nodes.slice(1)) node.peers = [hub];
    for (const guest of guests) guest.undoLater("rdma link delete rxe1");
    await Promise.all(guests.map((guest) => guest.run("rdma link add rxe1 type rxe netdev eth1")));
    await Promise.all(nodes.map((node) => node.start()));
    await hub.waitForLinks(...nodes.slice(1));
    await until(
      async () => (await leaf.call("nodes", {})).nodes.length === 3,
      "the leaf to know all",
      labPatienceMs,
    );
  });

  /** It runs on a leaf, so that one node is reached through the hub. */
  async function sweep(...flags: string[]) {
    const { status, stdout, stderr } = await leaf.run(["fabric", "sweep", "--json", ...flags]);
    const lines = jsonLines(stdout);
    const of = (wanted) => lines.filter(({ type }) => type === wanted);
    const suspects = of("suspect").map(({ node, device, reason }) => `${node} ${device}: ${reason}`);
    return { status, suspects, paths: of("path"), summary: of("summary")[0], output: stdout + stderr };
  }

  async function expectSuspects(...patterns: RegExp[]) {
    const { status, suspects, output } = await sweep();
    expect({ status, suspects }, output).toEqual({
      status: patterns.length > 0 ? 1 : 0,
      suspects: patterns.map((pattern) => expect.stringMatching(pattern)),
    });
  }

  const resources = () => Promise.all(guests.map((guest) => guest.run("rdma resource show rxe1")));

  test("a healthy cluster has no suspect, and a sweep leaves nothing behind, even if it is interrupted", async () => {
    const before = await resources();
    const { status, paths, summary, output } = await sweep("--bandwidth", "--tos", "104");
    expect(status, output).toBe(0);
    expect(summary).toMatchObject({ nodes: 3, rails: 2, pairs: 6, tested: 6, sampled: false });
    for (const path of paths) {
      expect(path).toMatchObject({ ok: true, fault: null, toDevice: path.fromDevice, error: null });
      expect(Math.min(path.medianUs, path.p99Us, path.bytesPerSecond)).toBeGreaterThan(0);
    }
    for (let run = 0; run < Number(process.env.RDMA_LAB_SWEEPS || 2); run++) await expectSuspects();

    const terminal = new Terminal([
      process.execPath,
      chatBin,
      "--socket",
      leaf.hostSocket,
      "fabric",
      "sweep",
    ]);
    await seeOn(terminal.screen, /Testing paths .* [02] of 6/, labPatienceMs);
    terminal.write(keys.ctrl("c"));
    expect(await terminal.exited).toBe(130);
    await terminal.see("The sweep was stopped early.");
    // Completion queues are shared, and stay.
    const counts = (texts) => texts.map((text) => text.match(/(qp|cm_id|mr) \d+/g));
    await expect.poll(async () => counts(await resources())).toEqual(counts(before));
  });

  test("a node whose processor is busy is no suspect", async () => {
    await second.spawn("for n in 1 2 3; do (while :; do :; done) & done; wait");
    for (let run = 0; run < Number(process.env.RDMA_LAB_SWEEPS || 1); run++) await expectSuspects();
  });

  test("a dead port is found, and only its own node fails a local sweep", async () => {
    await netem(second, "loss 100%");
    await expectSuspects(/^node2 rxe1: all 2 paths through this port failed$/);
    const [own, partners] = await Promise.all([
      nodes[1].run(["fabric", "sweep", "--local"]),
      sweep("--local"),
    ]);
    expect(own).toMatchObject({ status: 1, stdout: expect.stringContaining("Suspect node2 rxe1") });
    expect(partners).toMatchObject({ status: 0, suspects: [expect.stringMatching(/^node2 rxe1/)] });
    expect(new Set(partners.paths.map(({ from }) => from))).toEqual(new Set(["node3"]));
  });

  test("a port that loses 3% of its packets is found", async () => {
    await netem(first, "loss 3%");
    await expectSuspects(/^node1 rxe1: all 2 paths through this port (lost packets|failed)$/);
  });

  test("a wrong MTU is found", async () => {
    second.undoLater("ip link set eth1 mtu 1500");
    await second.run("ip link set eth1 mtu 900");
    await expectSuspects(/^node2 rxe1: .* wrong MTU$/);
    const { stdout } = await hub.run(["fabric", "ports", "--json"]);
    expect(jsonLines(stdout)).toContainEqual(
      expect.objectContaining({ node: "node2", field: "mtu", value: 900 }),
    );
  });

  test("a slow port is found", async () => {
    // A sweep excuses four times a host's own delay, and an emulated host can be 20 ms late.
    await netem(third, "delay 100ms");
    await expectSuspects(/^node3 rxe1: all 2 paths through this port were slow/);
  });

  test("one bad pair names both of its ends", async () => {
    first.undoLater("tc qdisc del dev eth1 root");
    await first.run(`set -e; tc qdisc add dev eth1 root handle 1: prio
      tc qdisc add dev eth1 parent 1:3 netem loss 100%
      tc filter add dev eth1 parent 1: protocol ip u32 match ip dst ${second.plainAddress} flowid 1:3`);
    await expectSuspects(
      /^node1 rxe1: its path to node2 rxe1 failed/,
      /^node2 rxe1: its path to node1 rxe1 failed/,
    );
  });

  test("when the port that carries chat goes down, the alert takes the other rail", async () => {
    const mend = `ip link set eth0 up; ip address replace ${third.address6}/64 dev eth0 nodad`;
    third.undoLater(mend);
    const alerts = async () => (await hub.texts("#fabric")).filter((text) => text.startsWith("node3 rxe0"));
    await third.run("ip link set eth0 down");
    await expect.poll(alerts).toEqual(["node3 rxe0 port 1 is down."]);
    await third.run(mend);
    await expect
      .poll(alerts)
      .toEqual(["node3 rxe0 port 1 is down.", "node3 rxe0 port 1 has recovered, and is active again."]);
  });
});

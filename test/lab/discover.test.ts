import { describe, expect } from "vitest";
import { newKey } from "../support/cluster.js";
import { lab, labOnly, useProvider } from "../support/lab.js";
import { LabNode } from "../support/lab-cluster.js";

const [first, second, third] = lab.guests;
const discover = (guest, options = {}) =>
  new LabNode(guest, {
    args: ["--discover", "--listen", `0.0.0.0:${guest.port + (options.portOffset ?? 0)}`],
    ...options,
  }).start();
const warnings = (daemon) => daemon.call("status", {}).then((status) => status.warnings.join("\n"));
const peers = (daemon) =>
  daemon
    .call("peers", {})
    .then(({ peers }) => peers.map(({ node, state, transport }) => `${node} ${state} ${transport}`).sort());

labOnly(
  "three nodes find each other, one with a late device too, and one with another key stays out",
  async () => {
    await third.removeDevice();
    const [one, two, three, stranger] = await Promise.all([
      ...[first, second, third].map((guest) => discover(guest)),
      discover(second, { name: "stranger", portOffset: 1, key: newKey() }),
    ]);
    await expect.poll(() => warnings(three)).toMatch(/--discover.*no RDMA device/);
    await third.addDevice();
    await expect.poll(() => warnings(stranger)).toContain("keys differ");
    await expect
      .poll(() => Promise.all([one, two, three, stranger].map(peers)))
      .toEqual([
        ["node2 up rdma", "node3 up rdma"],
        ["node1 up rdma", "node3 up rdma"],
        ["node1 up rdma", "node2 up rdma"],
        [],
      ]);
    expect(await warnings(three)).not.toContain("--discover");
    await three.call("send", { to: "#general", text: "found you", wait: 2, timeoutMs: 120_000 });

    await third.removeDevice();
    await expect.poll(() => warnings(three)).toContain("--discover");
    await third.addDevice();
    await expect.poll(() => warnings(three)).not.toContain("--discover");
    await expect.poll(() => peers(three)).toEqual(["node1 up rdma", "node2 up rdma"]);
  },
);

labOnly(
  "with only IPv6, which Linux cannot multicast on RoCE v2, the daemon says to use --peer",
  async () => {
    const daemon = await discover(first, {
      args: ["--discover", "--listen", `[${first.address6}]:${first.port}`],
    });
    await expect.poll(() => warnings(daemon)).toMatch(/only from an IPv4 address.*--peer/);
  },
);

describe("on iWARP", () => {
  useProvider("siw");

  labOnly("the daemon says that there is no multicast", async () => {
    const daemon = await discover(first);
    await expect.poll(() => warnings(daemon)).toMatch(/iWARP.*no multicast.*--peer/);
  });
});

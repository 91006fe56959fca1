import { randomBytes } from "node:crypto";
import { describe, expect } from "vitest";
import { lab, labOnly, useProvider } from "../support/lab.js";
import { startDaemon } from "./fabric-commands.js";

const [first, second, third] = lab.guests;
const discover = (guest) => startDaemon(guest, `--discover --listen 0.0.0.0:${guest.port}`);
const warnings = ({ client }) => client.call("status", {}).then((status) => status.warnings.join("\n"));
const peers = ({ client }) =>
  client
    .call("peers", {})
    .then(({ peers }) => peers.map(({ node, state, transport }) => `${node} ${state} ${transport}`).sort());

labOnly(
  "three nodes find each other, one with a late device too, and one with another key stays out",
  async () => {
    await third.removeDevice();
    const [one, two, three, stranger] = await Promise.all([
      ...[first, second, third].map(discover),
      startDaemon(second, `--discover --name stranger --listen 0.0.0.0:${second.port + 1}`, {
        key: randomBytes(32).toString("base64"),
      }),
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
    await three.client.send("#general", "found you", { wait: 2, timeoutMs: 120_000 });

    await third.removeDevice();
    await expect.poll(() => warnings(three)).toContain("--discover");
    await third.addDevice();
    await expect.poll(() => warnings(three)).not.toContain("--discover");
    await expect.poll(() => peers(three)).toEqual(["node1 up rdma", "node2 up rdma"]);
  },
);

describe("on iWARP", () => {
  useProvider("siw");

  labOnly("the daemon says that there is no multicast", async () => {
    const daemon = await discover(first);
    await expect.poll(() => warnings(daemon)).toMatch(/iWARP.*no multicast.*--peer/);
  });
});

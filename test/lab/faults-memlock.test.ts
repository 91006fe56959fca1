import { beforeAll, describe, expect, test } from "vitest";
import { newKey } from "../support/cluster.js";
import { lab, skipsLabOnly } from "../support/lab.js";
import { LabNode, labPatienceMs } from "../support/lab-cluster.js";

const [firstGuest, secondGuest] = lab.guests;

describe.skipIf(skipsLabOnly)("an ordinary user's daemon, with 64 peers calling", () => {
  const leaves = 64;
  const key = newKey();
  const hub = new LabNode(firstGuest, { user: "alice", key });
  beforeAll(async () => {
    const dir = await secondGuest.tempDir();
    const crowd = await secondGuest.spawn(
      `exec node test/lab/faults/crowd.js ${leaves} ${dir} ${key} ${firstGuest.address} ${hub.port}`,
    );
    await crowd.waitFor("all started");
  });
  const startHub = (memlockKiB: number) => new LabNode(firstGuest, { ...hub.options, memlockKiB }).start();
  const linksOf = async (node: LabNode) =>
    (await node.call("peers", {})).peers.filter(({ transport }) => transport === "rdma");

  test("serves them all in 8 MiB of memlock", async () => {
    const node = await startHub(8192);
    await expect.poll(() => linksOf(node)).toHaveLength(leaves);
    const sends = Array.from({ length: 20 }, (_, index) =>
      node.call("send", {
        to: "#all",
        text: `notice ${index} `.repeat(100),
        wait: leaves,
        timeoutMs: labPatienceMs,
      }),
    );
    await Promise.all(sends);
    expect((await linksOf(node)).map(({ queued }) => queued)).toEqual(Array(leaves).fill(0));
    const pinnedKiB = Number(
      await firstGuest.run(`awk '/^VmPin/ { print $2 }' /proc/${node.process.pid}/status`),
    );
    expect(pinnedKiB).toBeGreaterThan(leaves * 8);
    expect(pinnedKiB).toBeLessThanOrEqual(8192);
  });

  test("serves some in 64 KiB, and says what to raise for the rest", async () => {
    const node = await startHub(64);
    await expect
      .poll(async () => String((await node.call("status", {})).warnings))
      .toMatch(/memlock limit of 64 KiB.*ulimit -l/);
    await node.call("send", {
      to: "#few",
      text: "small rings ".repeat(5000),
      wait: 1,
      timeoutMs: labPatienceMs,
    });
    expect((await linksOf(node)).length).toBeLessThan(leaves);
  });
});

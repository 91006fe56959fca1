import { randomBytes } from "node:crypto";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { tempDir } from "../support/cleanup.js";
import { labOnly } from "../support/lab.js";
import { labPatienceMs, startLabCluster } from "../support/lab-cluster.js";
import { until } from "../support/until.js";

labOnly("a 20 MiB file crosses RDMA with the cable cut midway, resumes, and arrives identical", async () => {
  const [a, b] = await startLabCluster(2);
  const [cwd, content] = [tempDir(), randomBytes(20 * 2 ** 20)];
  writeFileSync(join(cwd, "sent"), content);
  const sent = await a.run(["send", "data", "--file", "sent", "--json"], { cwd });
  expect(sent).toMatchObject({ status: 0, stderr: "" });
  const { id } = JSON.parse(sent.stdout);
  await until(() => b.call("message", { id }), "the message", labPatienceMs);

  // At 1 MB/s the cut cannot come too late, however fast the lab is. Mending the cable lifts this.
  a.guest.undoLater("tc qdisc del dev eth0 root 2>/dev/null || true");
  await a.guest.run("tc qdisc replace dev eth0 root netem limit 100000 rate 8mbit");
  const have = async () => (await b.call("file.fetch", { id })).have;
  const getter = b.spawn(["get", id, "-o", "got", "--timeout", "5m"], { cwd });
  await until(async () => (await have()) > content.length / 5, "a part of the file", labPatienceMs);
  await a.guest.cutCable();
  await b.waitForPeer(a, ({ state }) => state !== "up");
  const beforeCut = await have();
  expect(beforeCut).toBeGreaterThan(0);
  expect(beforeCut).toBeLessThan(content.length);

  await a.guest.restoreCable();
  expect(await getter.exited).toMatchObject({ status: 0, stderr: "" });
  expect(readFileSync(join(cwd, "got")).equals(content)).toBe(true);
  const { transport, receivedBytes } = await b.waitForPeer(a, ({ state }) => state === "up");
  expect(transport).toBe("rdma");
  // The new link carried the rest, not the whole.
  expect(receivedBytes).toBeGreaterThanOrEqual(content.length - beforeCut);
  expect(receivedBytes).toBeLessThan(content.length - beforeCut / 2);
});

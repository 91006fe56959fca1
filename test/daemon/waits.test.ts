import { expect, test } from "vitest";
import { startNode } from "../support/cluster.js";
import { residentBytes } from "./probes.js";

test("waits on a large message do not each hold its text, and a timeout still returns it", async () => {
  const node = await startNode();
  const text = "x".repeat(1024 * 1024);
  const { id } = await node.send("#ops", text);
  const client = await node.connect();
  const before = residentBytes(node.pid);
  for (let n = 0; n < 500; n++) client.call("wait", { id, timeoutMs: 600_000 }).catch(() => {});
  const error = await client.call("wait", { id, timeoutMs: 1 }).catch((error) => error);
  expect([error.code, error.data.message.id, error.data.message.text === text]).toEqual([
    "timeout",
    id,
    true,
  ]);
  // The copies would take 500 MiB.
  expect(residentBytes(node.pid) - before).toBeLessThan(250 * 1024 * 1024);
});

import { createCipheriv, createHash } from "node:crypto";
import { createReadStream } from "node:fs";
import { join } from "node:path";
import { pipeline } from "node:stream/promises";
import { expect, test } from "vitest";
import { startCluster, tempDir, until } from "../support/cluster.js";
import { memoryBytes } from "./shell.js";

const MiB = 2 ** 20;
const size = 1024 * MiB;

/** Bytes that never repeat, so that a chunk out of place changes the hash. */
function* content(hash) {
  const cipher = createCipheriv("aes-128-ctr", Buffer.alloc(16), Buffer.alloc(16));
  const zeros = Buffer.alloc(MiB);
  for (let at = 0; at < size; at += MiB) {
    const chunk = cipher.update(zeros);
    hash.update(chunk);
    yield chunk;
  }
}

async function peakBytes(program) {
  let peak = 0;
  const ended = () => {
    if (program.running) peak = memoryBytes(program.pid, "VmHWM") || peak;
    return !program.running;
  };
  await until(ended, "the transfer", 600_000);
  expect(await program.exited).toMatchObject({ status: 0, stderr: "" });
  return peak;
}

test("a 1 GiB file crosses two hops over TCP, identical and in flat memory, while chat goes on", {
  timeout: 900_000,
}, async () => {
  const { nodes } = await startCluster(3, { topology: "chain" });
  const [first, , last] = nodes;
  const cwd = tempDir();
  const sentHash = createHash("sha256");
  const sender = first.spawn(["send", "data", "--file", "-", "--name", "big", "--json"]);
  const [senderPeak] = await Promise.all([
    peakBytes(sender),
    pipeline(content(sentHash), sender.child.stdin),
  ]);
  const [{ id }] = sender.json;
  await until(() => last.call("message", { id }));

  const getterPeak = peakBytes(last.spawn(["get", id, "--timeout", "5m"], { cwd }));
  await until(async () => (await last.call("file.fetch", { id })).have > 0, "the first byte", 600_000);
  await first.call("send", { to: "#data", text: "meanwhile", wait: ["node3"] });
  const fileBytesWhenChatArrived = (await last.call("file.fetch", { id })).have;

  const peaks = [senderPeak, await getterPeak, ...nodes.map(({ pid }) => memoryBytes(pid, "VmHWM"))];
  const gotHash = createHash("sha256");
  for await (const chunk of createReadStream(join(cwd, "big"), { highWaterMark: MiB })) gotHash.update(chunk);
  expect(gotHash.digest("hex")).toBe(sentHash.digest("hex"));
  expect(fileBytesWhenChatArrived).toBeLessThan(size);
  expect(Math.max(...peaks), `peaks: ${peaks}`).toBeLessThan(size / 3);
  expect((await last.call("peers", {})).peers.map(({ node }) => node)).toEqual(["node2"]);
});

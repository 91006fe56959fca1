// A whole `rdma-chat send`, from exec to exit with its fsync, against `node -e 0`. The target is at most 2.
// Usage: node dist/bench/send-startup.js [RUNS]
import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { type Client, connect } from "../src/client/index.js";

const target = 2;
const warmUps = 5;
const runs = Number(process.argv[2] ?? 100);
if (!Number.isInteger(runs) || runs < 1) throw new Error("RUNS is a whole number from 1 up.");

const bin = (name: string) => fileURLToPath(new URL(`../../bin/${name}.js`, import.meta.url));
const folder = mkdtempSync(join(tmpdir(), "rdma-chat-bench-"));
const socket = join(folder, "daemon.sock");
// Nothing is inherited: NODE_OPTIONS or NODE_EXTRA_CA_CERTS would slow both sides, and flatter the ratio.
const env = { RDMA_CHAT_SOCKET: socket, RDMA_CHAT_CONFIG_DIR: folder };

const cases = [
  { name: "node -e 0", args: ["-e", "0"] },
  { name: "rdma-chat send ops hi", args: [bin("rdma-chat"), "send", "#ops", "hi"] },
  { name: "echo hi | rdma-chat send ops", args: [bin("rdma-chat"), "send", "#ops"], input: "hi\n" },
].map((timed) => ({ ...timed, samplesMs: [] as number[] }));

const median = (samples: number[]) => samples.toSorted((a, b) => a - b)[samples.length >> 1] ?? Number.NaN;

writeFileSync(join(folder, "config.toml"), "");
const daemon = spawn(process.execPath, [bin("rdma-chatd"), "--name", "bench", "--state-dir", folder], {
  env,
  stdio: ["ignore", "ignore", "inherit"],
});
const ended = once(daemon, "exit");
try {
  let client: Client | undefined;
  while (!client) {
    if (daemon.exitCode !== null) throw new Error("The daemon did not start.");
    client = await connect({ socket }).catch(() => sleep(50, undefined));
  }
  // The cases take turns, so that a change in the machine's load falls on all of them.
  for (let run = -warmUps; run < runs; run++) {
    for (const { name, args, input, samplesMs } of cases) {
      const start = performance.now();
      const { status, stderr } = spawnSync(process.execPath, args, { env, input });
      if (run >= 0) samplesMs.push(performance.now() - start);
      if (status !== 0) throw new Error(`${name} failed: ${stderr}`);
    }
  }
  const { store } = await client.call("status", {});
  client.close();
  if (store.messages !== 2 * (runs + warmUps))
    throw new Error(`Only ${store.messages} messages were stored.`);

  const baseMs = median(cases[0]?.samplesMs ?? []);
  console.log(`Node ${process.version}, median of ${runs} runs`);
  for (const { name, samplesMs } of cases) {
    const ms = median(samplesMs);
    console.log(`${name.padEnd(30)} ${ms.toFixed(1).padStart(6)} ms  ${(ms / baseMs).toFixed(2)}x`);
  }
  const met = cases.every(({ samplesMs }) => median(samplesMs) <= target * baseMs);
  console.log(`Target, at most ${target}x: ${met ? "met" : "missed"}`);
  process.exitCode = met ? 0 : 1;
} finally {
  daemon.kill();
  await ended;
  rmSync(folder, { recursive: true, force: true });
}

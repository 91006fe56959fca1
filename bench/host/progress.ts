// What `send --progress` and `run --progress` cost a job whose output passes through them.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { mkdtemp } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { connect } from "../../src/client/index.js";
import { interleave, pluck, scaled } from "../rounds.js";
import type { Row } from "../table.js";
import type { HostFixtures } from "./fixtures.js";
import { Pair } from "./pair.js";

const chat = fileURLToPath(new URL("../../../bin/rdma-chat.js", import.meta.url));
const frame = " 42%|####2     | 4200/10000 [00:42<00:58, 99.9it/s, loss=0.0312]";
const lastFrame = "finished";

export async function* progressRows(fixtures: HostFixtures): AsyncIterable<Row> {
  const mebibytes = scaled(fixtures.plan, 1024);
  const pair = await Pair.start(fixtures.machine);
  const client = await connect({ socket: pair.from.socket });
  const folder = await mkdtemp(join(tmpdir(), "rdma-chat-bench-"));
  const [probe, peak] = [join(folder, "probe.cjs"), join(folder, "peak")];
  // Every side loads this, so that each reports its own peak memory.
  const report = `require("fs").writeFileSync(${JSON.stringify(peak)}, String(process.resourceUsage().maxRSS))`;
  writeFileSync(probe, `process.on("exit", () => ${report});`);
  const job = `yes "$FRAME" | head -c "$BYTES"; printf '\\r${lastFrame}'`;
  const node = `"$NODE" --require "$PROBE"`;
  const pipelines = {
    plain: `sh -c "$JOB" | ${node} -e 'process.stdin.pipe(process.stdout)'`,
    send: `sh -c "$JOB" | ${node} "$CHAT" send '#progress' --progress`,
    run: `${node} "$CHAT" run --progress '#progress' -- sh -c "$JOB"`,
  };

  async function pass(side: keyof typeof pipelines, size: number) {
    const bytes = size * 2 ** 20;
    const { cursor } = await client.call("status", {});
    const variables = {
      NODE: process.execPath,
      PROBE: probe,
      CHAT: chat,
      JOB: job,
      FRAME: `\r${frame}`,
      BYTES: String(bytes),
    };
    const env = { PATH: process.env.PATH, RDMA_CHAT_SOCKET: pair.from.socket, ...variables };
    const began = performance.now();
    const check = `test "$(${pipelines[side]} | wc -c)" = ${bytes + lastFrame.length + 1}`;
    const [status] = await once(
      spawn("sh", ["-c", check], { env, stdio: ["ignore", "ignore", "inherit"] }),
      "exit",
    );
    const seconds = (performance.now() - began) / 1000;
    let hasLastFrame = side === "plain";
    for await (const { text } of await client.subscribe({ after: cursor, follow: false }))
      hasLastFrame ||= text.endsWith(lastFrame);
    if (status !== 0 || !hasLastFrame) throw new Error(`${side} lost some bytes, or the last frame.`);
    return { seconds, memory: Number(readFileSync(peak, "utf8")) / 1024 };
  }

  const results = await interleave(fixtures.plan.rounds, {
    plain: () => pass("plain", mebibytes),
    send: () => pass("send", mebibytes),
    run: () => pass("run", mebibytes),
    sendTenfold: () => pass("send", 10 * mebibytes),
    runTenfold: () => pass("run", 10 * mebibytes),
  }).finally(() => rmSync(folder, { recursive: true }));
  client.close();
  await pair.stop();
  for (const side of ["send", "run"] as const) {
    yield {
      what: `${mebibytes} MiB through ${side} --progress`,
      unit: "s",
      ours: pluck(results[side], "seconds"),
      against: { name: "a plain Node pipe", values: pluck(results.plain, "seconds") },
      target: { atMost: 2 },
    };
    yield {
      what: `peak memory of ${side} --progress, with ten times the output`,
      unit: "MiB",
      ours: pluck(results[`${side}Tenfold`], "memory"),
      against: { name: `with ${mebibytes} MiB`, values: pluck(results[side], "memory") },
      target: { atMost: 1.25 },
    };
  }
}

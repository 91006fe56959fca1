// The terminal UI under load: the real program in a pty, two real daemons on loopback, and an emulator
// that reads the screen. Run it with `npm run bench -- ui`. It exits 1 if a target is missed.

import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { parseArgs } from "node:util";
import { DemoCluster } from "../src/cli/demo/cluster.js";
import { summarise } from "../src/cli/shared/round-trips.js";
import type { Client } from "../src/client/index.js";
import { Pty } from "../test/support/pty.js";
import { cpuSeconds, residentMiB } from "./setup/resource-usage.js";

const { values } = parseArgs({
  options: {
    stored: { type: "string", default: "100000" },
    keys: { type: "string", default: "500" },
    flood: { type: "string", default: "500000" },
  },
});
const [stored, keyCount, floodCount] = [values.stored, values.keys, values.flood].map(Number) as [
  number,
  number,
  number,
];
const arrivalsPerSecond = 1000;
const p99TargetMs = 100;
const idleMs = 10_000;
const chatBin = fileURLToPath(new URL("../../bin/rdma-chat.js", import.meta.url));
// biome-ignore lint/suspicious/noControlCharactersInRegex: every way to erase a screen starts with ESC
const clearing = /\x1b\[[0-3]?J|\x1bc/;

let sent = 0;
/** Collapsing is always on. Similar messages become one run, and varied ones each need a row and are compared in vain. */
let traffic: "varied" | "similar" = "varied";

/** A made-up word with no digit, which is different for each number. */
const wordFor = (number: number) =>
  String(number).replace(/\d/g, (digit) => "ghiklmnopr".charAt(Number(digit)));

function sendOne(client: Client): Promise<unknown> {
  sent++;
  const [metric, phase] =
    traffic === "varied" ? [wordFor(sent % 9973), wordFor(sent % 9967)] : ["loss", "all-reduce"];
  return client.send(
    "#general",
    `step ${sent}. ${metric} ${(1000 / sent).toFixed(6)} on rank ${sent % 512}, ${phase} took ${sent % 97} ms`,
  );
}

async function sendMany(client: Client, count: number): Promise<void> {
  const last = sent + count;
  const lane = async () => {
    while (sent < last) await sendOne(client);
  };
  await Promise.all(Array.from({ length: 256 }, lane));
}

/** Keeps up the rate until the returned function is called, which gives the rate that it reached. */
function sendSteadily(client: Client): () => Promise<number> {
  const [startMs, first] = [performance.now(), sent];
  let last: Promise<unknown> = Promise.resolve();
  const timer = setInterval(() => {
    while (sent - first < ((performance.now() - startMs) * arrivalsPerSecond) / 1000) {
      last = sendOne(client);
      // The last one is awaited, and fails too if the daemon is gone.
      last.catch(() => {});
    }
  }, 5).unref();
  return async () => {
    clearInterval(timer);
    await last;
    return Math.round(((sent - first) * 1000) / (performance.now() - startMs));
  };
}

const caughtUp = (pty: Pty) => pty.shown(() => pty.screen.text.includes(`step ${sent}.`));

async function open(client: Client, columns: number, rows: number): Promise<Pty> {
  const env = { ...process.env, TERM: "xterm-256color", NO_COLOR: undefined };
  const pty = new Pty([process.execPath, chatBin, "--socket", client.socket], { columns, rows, env });
  await caughtUp(pty);
  return pty;
}

const cpuMs = (pid: number) => Math.round(cpuSeconds([pid]) * 1000);

function report(met: boolean, text: string): void {
  console.log(`${met ? "met   " : "MISSED"} ${text}`);
  if (!met) process.exitCode = 1;
}

function spreadOf(timesUs: number[]): string {
  const { medianUs, p99Us, maxUs } = summarise(timesUs);
  const [median, p99, max] = [medianUs, p99Us, maxUs].map((us) => (us / 1000).toFixed(1));
  return `median ${median} ms, p99 ${p99} ms, max ${max} ms`;
}

function reportLatency(what: string, timesUs: number[], medianTargetMs: number): void {
  const { medianUs, p99Us } = summarise(timesUs);
  report(
    medianUs <= medianTargetMs * 1000 && p99Us <= p99TargetMs * 1000,
    `${what}: ${spreadOf(timesUs)} (targets: median ${medianTargetMs} ms, p99 ${p99TargetMs} ms)`,
  );
}

async function timeKeyUs(pty: Pty, key: string, isThere: () => boolean, onOutput?: (text: string) => void) {
  const pressedMs = performance.now();
  pty.write(key);
  await pty.shown(isThere, onOutput);
  return (performance.now() - pressedMs) * 1000;
}

async function typing(pty: Pty, sender: Client, medianTargetMs: number): Promise<void> {
  const { cols, rows } = pty.screen.emulator;
  const { pid } = pty;
  const [startMs, startCpuMs] = [performance.now(), cpuMs(pid)];
  const stop = sendSteadily(sender);
  const timesUs: number[] = [];
  let clears = 0;
  const countClears = (text: string) => {
    if (clearing.test(text)) clears++;
  };
  // The same keys through a program that does nothing show what the rig and the machine's load cost.
  const cat = new Pty(["sh", "-c", "stty raw -echo; printf key; exec cat"], { rows: 1, env: process.env });
  await cat.shown(() => cat.screen.text === "key");
  const floorUs: number[] = [];
  for (let line = ""; timesUs.length < keyCount; ) {
    // An uneven pace, so that keys meet every phase of the drawing.
    await sleep(20 + ((timesUs.length * 37) % 41));
    const key = line.length < 50 ? String.fromCharCode(97 + (timesUs.length % 26)) : "\x15";
    line = key === "\x15" ? "" : line + key;
    const expected = `#general> ${line}`.trim();
    const isEchoed = () =>
      pty.screen
        .line(rows - 1)
        ?.translateToString()
        .trim() === expected;
    timesUs.push(await timeKeyUs(pty, key, isEchoed, countClears));
    await sleep(10);
    const mark = `key ${timesUs.length}`;
    floorUs.push(await timeKeyUs(cat, `\r${mark}`, () => cat.screen.text === mark));
  }
  pty.write("\x15");
  const behind = sent - Number([...pty.screen.text.matchAll(/step (\d+)\./g)].at(-1)?.[1]);
  const load = Math.round((100 * (cpuMs(pid) - startCpuMs)) / (performance.now() - startMs));
  const rate = await stop();
  await cat.hangUp();
  reportLatency(`${cols}×${rows}, ${traffic} messages: typed key to screen`, timesUs, medianTargetMs);
  console.log(`       the same through cat: ${spreadOf(floorUs)}`);
  report(
    rate >= arrivalsPerSecond * 0.95 && behind < arrivalsPerSecond,
    `${cols}×${rows}: ${rate} messages a second arrived; the screen was ${behind} behind, on ${load}% of a core`,
  );
  report(clears === 0, `${cols}×${rows}: ${clears} full-screen clears in ${keyCount} keys`);
}

/** A page has to be drawn whole, so this is the slowest kind of key. It is reported, and has no target. */
async function paging(pty: Pty, sender: Client): Promise<void> {
  const { cols, rows } = pty.screen.emulator;
  const stop = sendSteadily(sender);
  const top = () => Number(/step (\d+)\./.exec(pty.screen.text)?.[1]);
  const timesUs: number[] = [];
  pty.write("\x1b[5~");
  await pty.shown(() => !pty.screen.text.includes("F1 help"));
  while (timesUs.length < keyCount / 5) {
    await sleep(150);
    const before = top();
    timesUs.push(await timeKeyUs(pty, "\x1b[5~", () => top() < before));
  }
  await stop();
  pty.write("\x1b[1;3F");
  console.log(`       ${cols}×${rows}: PgUp to screen: ${spreadOf(timesUs)}`);
}

async function idling(pty: Pty): Promise<void> {
  await caughtUp(pty);
  await sleep(2000);
  const { pid } = pty;
  const startCpuMs = cpuMs(pid);
  let [last, needless, changes] = [pty.screen.text, 0, 0];
  pty.onOutput = () => {
    // A new round-trip time in the side pane is a change.
    if (pty.screen.text === last) needless++;
    else changes++;
    last = pty.screen.text;
  };
  await sleep(idleMs);
  const spent = `${cpuMs(pid) - startCpuMs} ms of CPU`;
  report(
    needless === 0 && changes <= 1,
    `idle for ${idleMs / 1000} s: ${needless} redraws of the same screen, ${changes} of a new one, ${spent}`,
  );
}

async function flooding(pty: Pty, sender: Client): Promise<void> {
  const { pid } = pty;
  const samples: number[] = [];
  while (samples.length < 20) {
    await sendMany(sender, floodCount / 20);
    await caughtUp(pty);
    samples.push(Math.round(residentMiB(pid, "now")));
  }
  // The heap grows to its working size in the first quarter, and saws up and down from then on.
  const growth = Math.max(...samples.slice(15)) / Math.max(...samples.slice(5, 10));
  report(
    growth < 1.1,
    `memory over ${floodCount} ${traffic} messages: the last quarter peaks at ${growth.toFixed(2)} of the second (under 1.1)`,
  );
  console.log(`       resident MiB: ${samples.join(" ")}`);
}

const cluster = new DemoCluster();
try {
  const [here, there] = await cluster.start("tcp", ["127.0.0.1", "127.0.0.1"]);
  if (!here || !there) throw new Error("The cluster has too few nodes.");
  await sendMany(there.client, stored);
  console.log(`${stored} messages stored, Node ${process.version}`);
  for (const [columns, rows, medianTargetMs] of [
    [80, 24, 15],
    [200, 50, 30],
  ] as const) {
    const pty = await open(here.client, columns, rows);
    try {
      for (traffic of ["varied", "similar"] as const) {
        await typing(pty, there.client, medianTargetMs);
        if (traffic === "varied") await paging(pty, there.client);
        else
          report(pty.screen.text.includes("similar messages"), `${columns}×${rows}: the flood is collapsed`);
        if (columns < 200) continue;
        await idling(pty);
        if (floodCount > 0) await flooding(pty, there.client);
      }
    } finally {
      await pty.hangUp();
    }
  }
} finally {
  await cluster.stop();
}

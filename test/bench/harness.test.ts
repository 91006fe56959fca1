import { readdirSync, readFileSync } from "node:fs";
import { chmod, mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, test } from "vitest";
import { interleave } from "../../bench/rounds.js";
import { formatRow, percentile, summarise } from "../../bench/table.js";
import { payload } from "../../bench/traffic/payload.js";
import { receiver, Sender } from "../../bench/traffic/sender.js";
import { cleanUp } from "../support/cleanup.js";
import { canSwitchUser, Program } from "../support/program.js";

const bench = (...args) => new Program(process.execPath, ["dist/bench/main.js", ...args]);

async function stateFolder() {
  const folder = await mkdtemp(join(tmpdir(), "bench-"));
  cleanUp(() => rm(folder, { recursive: true, force: true }));
  return folder;
}

function expectNothingLeft(folder) {
  expect(readdirSync(folder)).toEqual([]);
  const commandOf = (pid) => {
    try {
      return readFileSync(`/proc/${pid}/cmdline`, "utf8");
    } catch {
      return "";
    }
  };
  expect(readdirSync("/proc").map(commandOf).join("\n")).not.toContain(folder);
}

test("every host row gives figures, and leaves nothing behind", { timeout: 300_000 }, async () => {
  await new Program("bash", ["scripts/valkey.sh"]).exited;
  const folder = await stateFolder();
  const run = bench("host", "--json", "--rounds=1", "--messages=3000", "--links=2", `--dir=${folder}`);
  const { status, stderr } = await run.exited;
  expect(stderr).toBe("");
  const rows = run.json;
  expect([...new Set(rows.map(({ row }) => row))].join(" ")).toBe(
    "latency rate growth start catch-up idle fan-out file transfer mentions progress",
  );
  if (process.env.CI) expect(rows.filter(({ against }) => against?.name === "Valkey")).toHaveLength(2);
  for (const { what, ours, against, ratio } of rows) {
    expect(ours.median, what).toBeTypeOf("number");
    // At this size a process may use less CPU than the kernel counts.
    if (what.includes("CPU")) continue;
    expect(ours.median, what).toBeGreaterThan(0);
    if (against) expect(ratio.median, what).toBeCloseTo(ours.median / against.median);
  }
  expect(status).toBe(rows.some(({ met }) => met === false) ? 1 : 0);
  expectNothingLeft(folder);
});

test.runIf(canSwitchUser)("the token rows give figures, and find the idle link silent", async () => {
  const folder = await stateFolder();
  await chmod(folder, 0o711);
  const run = bench("tokens", "--json", "--rounds=1", "--messages=3000", `--dir=${folder}`);
  expect((await run.exited).stderr).toBe("");
  expect(run.json.map(({ ratio }) => ratio?.median > 0)).toEqual([true, true, true, true, false]);
  expect(run.json.at(-1)).toMatchObject({ unit: "bodies", ours: { median: 0 }, met: true });
  expectNothingLeft(folder);
});

test.runIf(canSwitchUser)(
  "the load rows give figures, and leave nothing behind",
  { timeout: 300_000 },
  async () => {
    const folder = await stateFolder();
    await chmod(folder, 0o711);
    const parts = ["subscribers", "names"].map((part) => `--only=${part}`);
    const run = bench("load", ...parts, "--json", "--rounds=1", "--messages=3000", `--dir=${folder}`);
    const { status, stderr } = await run.exited;
    expect(stderr).toBe("");
    const rows = run.json;
    expect(rows.map(({ row }) => row)).toEqual([...Array(4).fill("noisy"), ...Array(6).fill("tenfold")]);
    for (const { what, ours, target } of rows) expect(ours.median > 0, what).toBe(target.atMost > 0);
    expect(status).toBe(rows.some(({ met }) => met === false) ? 1 : 0);
    expectNothingLeft(folder);
  },
);

test("an interrupted run ends its servers", async () => {
  const folder = await stateFolder();
  const run = bench("rate", "idle", "--rounds=1", "--messages=100", `--dir=${folder}`);
  await run.waitFor(/in flight/);
  run.signal("SIGINT");
  expect((await run.exited).status).toBe(2);
  expectNothingLeft(folder);
});

test.each([
  [["latenzy"], /no row or group "latenzy"/],
  [["rate", "--only", "rooms"], /no part "rooms"/],
  [["--rounds", "0"], /--rounds takes a whole number/],
  [["--host", "192.0.2.1"], /--host twice/],
  [["--host", "gpu01", "--host", "gpu02"], /IP address/],
])("%j is refused", async (args, words) => {
  expect(await bench(...args).exited).toMatchObject({ status: 2, stderr: expect.stringMatching(words) });
});

test("a ratio is the median of each round's, and decides the target", () => {
  const against = { name: "peer", values: [10, 40, 100] };
  const row = { what: "time", unit: "µs", ours: [9, 10, 50], against };
  expect(formatRow(summarise({ ...row, target: { atMost: 0.4 } }))).toBe(
    "| time | 10 µs (9 to 50) | peer: 40 (10 to 100) | 0.5 (0.25 to 0.9) | at most 0.4: MISSED |",
  );
  expect(summarise({ ...row, target: { atLeast: 0.5 } }).met).toBe(true);
  expect(summarise({ ...row, against: undefined, target: { atMost: 9 } }).met).toBe(false);
  expect(percentile([40, 10, 20, 30], 50)).toBe(25);
});

test("the sides take turns at going first", async () => {
  let turn = 0;
  const next = async () => ++turn;
  expect(await interleave(3, { a: next, b: next })).toEqual({ a: [1, 4, 5], b: [2, 3, 6] });
});

test("a message that is lost, doubled or changed fails the run", () => {
  for (const second of [payload(3, false), payload(1, false), payload(2, false).replace("done", "gone")]) {
    const take = receiver(() => {});
    take(payload(1, false));
    expect(() => take(second)).toThrow("Step 2 was due");
  }
});

test("a flood keeps 256 messages of 64 bytes in flight, and ends only when the last is delivered", async () => {
  const sent = [];
  let [inFlight, most, ended] = [0, 0, false];
  const sender = new Sender(async (text) => {
    sent.push(text);
    most = Math.max(most, ++inFlight);
    await null;
    inFlight--;
  });
  const flood = sender.flood(1000).then(() => (ended = true));
  await new Promise(setImmediate);
  expect([sent.length, most, ended]).toEqual([1000, 256, false]);
  expect(new Set(sent.map((text) => Buffer.byteLength(text)))).toEqual(new Set([64]));
  sent.forEach(receiver(sender.onAnswer));
  await flood;
});

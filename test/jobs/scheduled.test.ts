import { join } from "node:path";
import Database from "better-sqlite3";
import { expect, test } from "vitest";
import { parseFutureTime } from "../../src/text/times.js";
import { expectFailure, jsonLines, silent } from "../cli/shell.js";
import { canSwitchUser, startNode, until } from "../support/cluster.js";

const hourMs = 3_600_000;
const waiting = async (node) => (await node.call("scheduled", {})).messages;
const shiftedClock = new URL("../daemon/shifted-clock.js", import.meta.url).href;

test("messages wait through a kill, and go once and in order when the wall clock says so", async () => {
  const env = { NODE_OPTIONS: `--import=${shiftedClock}`, CLOCK_SHIFT_MS: "0" };
  const node = await startNode({ env });
  const at = new Date(Date.now() + hourMs).toISOString();
  const { id: question } = await node.send("#ops", "when?");
  const [second] = jsonLines(
    await node.run(["send", "ops", "--in", "90m", "--json", "--level", "warn", "second"]),
  );
  expect(
    await node.run(["send", "ops", "--at", at, "--title", "T", "--reply", question], { input: "first\n" }),
  ).toEqual(silent);
  await node.run(["send", "ops", "--in", "1d", "much later"]);
  expect((await node.run(["scheduled"])).stdout).toMatch(
    new RegExp(`first\n${second.id} .* #ops +second\n.*much later\n$`),
  );
  await node.kill();

  const db = () => new Database(join(node.stateDir, "messages.db"));
  const before = db();
  const rows = before.prepare("SELECT * FROM scheduled").raw().all();
  before.close();
  env.CLOCK_SHIFT_MS = String(2 * hourMs);
  await node.start();
  await until(async () => (await waiting(node)).length === 1);
  await node.stop();

  // The daemon might have died after it sent them, and before it removed their rows.
  const after = db();
  for (const row of rows) after.prepare("REPLACE INTO scheduled VALUES (?, ?, ?, ?)").run(row);
  after.close();
  await node.start();
  await until(async () => (await waiting(node)).length === 1);
  expect(await node.history("#ops")).toMatchObject([
    { text: "when?" },
    { text: "first", title: "T", replyTo: question },
    { text: "second", level: "warn" },
  ]);
});

test("a message can be cancelled, and --once makes scheduling safe to repeat", async () => {
  const node = await startNode();
  const schedule = async () =>
    jsonLines(await node.run(["send", "ops", "--in", "1h", "--once", "k", "--json", "x"]))[0];
  const first = await schedule();
  expect(await schedule()).toEqual(first);
  expect(await node.run(["scheduled", "--cancel", first.id])).toEqual(silent);
  expectFailure(await node.run(["scheduled", "--cancel", first.id]), 1, /No message of yours waits/);
  await node.run(["send", "ops", "--in", "200ms", "soon"]);
  await expect.poll(() => node.texts("#ops"), { timeout: 60_000 }).toEqual(["soon"]);
});

test.runIf(canSwitchUser)(
  "a blocked user's message stays and says why, and a revoked token's is dropped",
  async () => {
    const node = await startNode();
    const [user, holder] = [await node.connect({ user: "nobody" }), await node.connect()];
    const { id, token } = await node.call("token.create", {});
    await holder.call("authenticate", { token });
    await Promise.all([
      user.call("schedule", { to: "#ops", text: "blocked", inMs: 3000 }),
      holder.call("schedule", { to: "#ops", text: "revoked", inMs: 3000 }),
    ]);
    await Promise.all([node.call("admin.block", { user: "nobody" }), node.call("token.revoke", { id })]);
    expect(await until(async () => (await waiting(user))[0].error)).toMatch(/has blocked you/);
    await node.call("admin.unblock", { user: "nobody" });
    await node.restart();
    await expect.poll(() => node.texts("#ops"), { timeout: 60_000 }).toEqual(["blocked"]);
  },
);

test("mistakes are refused", async () => {
  const node = await startNode();
  const cases = [
    ["--at 2h", /For a duration, use --in/],
    ["--at 90", /For a duration, use --in/],
    ["--at 2020-01-01", /in the past/],
    ["--at tomorrow 09:00", /--at "tomorrow 09:00"/],
    ["--in 400d", /at most 366d/],
    ["--in 1h --at 23:59", /do not go together/],
    ["--in 1h --wait", /do not go together/],
    ["--in 1h --file x", /do not go together/],
  ];
  for (const [flags, words] of cases)
    expectFailure(await node.run(["send", "ops", ...flags.split(" "), "x"]), 2, words);
  expect(await waiting(node)).toEqual([]);
});

test("a time of day that has passed is refused, and tomorrow's is not", () => {
  const now = new Date(2026, 11, 31, 15);
  expect(() => parseFutureTime("--at", "09:00", now)).toThrow(/write "tomorrow 09:00"/);
  expect(parseFutureTime("--at", "Tomorrow 09:00", now)).toBe(new Date(2027, 0, 1, 9).toISOString());
  expect(parseFutureTime("--at", "16:30", now)).toBe(new Date(2026, 11, 31, 16, 30).toISOString());
});

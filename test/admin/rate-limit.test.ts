import { appendFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { connect } from "../../src/client/index.js";
import { RateLimiter } from "../../src/daemon/admin/rate-limiter.js";
import { formatRate, parseRate } from "../../src/daemon/config/rate.js";
import { limits } from "../../src/limits.js";
import { codeOf, numbered, sendAll } from "../daemon/probes.js";
import { canSwitchUser, startNode, until } from "../support/cluster.js";

function limiterOf(rate: string) {
  const clock = { now: 0 };
  return { clock, limiter: new RateLimiter(parseRate(rate), () => clock.now) };
}

test("a rate reads back as it is printed, and anything else is refused", () => {
  const read = ["10", "10/s", "600 / MIN", "5/hour", "off"].map((text) => formatRate(parseRate(text)));
  expect(read).toEqual(["10/s", "10/s", "600/m", "5/h", "off"]);
  for (const text of ["", "0", "0/s", "-1", "1.5/s", "10/d", "1000001/s"])
    expect(() => parseRate(text)).toThrow(/not a rate/);
});

test("a user gets a burst, then growing delays, then refusals that cost nothing", () => {
  const { clock, limiter } = limiterOf("2/s");
  const delays = Array.from({ length: 22 }, () => limiter.take("al"));
  expect(delays).toEqual([0, ...Array.from({ length: 21 }, (_, index) => index * 500)]);
  for (const _ of [1, 2]) expect(() => limiter.take("al")).toThrow(/2\/s.*Try again in 500ms/);
  expect(limiter.take("bo")).toBe(0);
  clock.now = 500;
  expect(limiter.take("al")).toBe(limits.rateDelayMs);
  clock.now = 3_600_000;
  expect([1, 2, 3].map(() => limiter.take("al"))).toEqual([0, 0, 500]);
});

test("a user who goes over the limit is reported once for each spell", () => {
  const { clock, limiter } = limiterOf("2/s");
  const reported = [];
  limiter.onSlowed = (user) => reported.push(user);
  for (const now of [0, 1000, 60_000]) {
    clock.now = now;
    for (const user of ["al", "al", "al", "al", "bo"]) limiter.take(user);
  }
  expect(reported).toEqual(["al", "al"]);
});

test.each(["1/m", "7/m", "3/s", "10/h"])(
  "%s slows a sender before it refuses one, and holds over time",
  (text) => {
    const { clock, limiter } = limiterOf(text);
    const { messages, periodMs } = parseRate(text);
    const outcomes = [];
    while (clock.now < 100 * periodMs) {
      try {
        const delayMs = limiter.take("al");
        outcomes.push(delayMs > 0 ? "slowed" : "sent");
        clock.now += delayMs;
      } catch (error) {
        outcomes.push("refused");
        clock.now += error.data.retryAfterMs;
      }
    }
    expect(outcomes.indexOf("slowed")).toBe(messages);
    expect(outcomes.slice(0, messages)).not.toContain("refused");
    const accepted = outcomes.filter((outcome) => outcome !== "refused").length;
    expect(Math.abs(accepted - 101 * messages)).toBeLessThanOrEqual(1);
  },
);

test("it is off by default, a reload applies it, and `send --lines` outlasts its timeout and loses nothing", async () => {
  const node = await startNode();
  expect((await sendAll(node, "#free", numbered("line", 500))).filter(({ warning }) => warning)).toEqual([]);
  appendFileSync(node.configFile, 'rate-limit = "20/s"\n');
  await node.reload();
  expect(node.logText).not.toContain("restart-needed");
  const lines = numbered("line", 100);
  const outcome = await node.run(["send", "#ops", "--lines", "--timeout", "100ms"], {
    input: lines.join("\n"),
  });
  expect(outcome).toMatchObject({
    status: 0,
    stderr: expect.stringMatching(/^rdma-chat: [^\n]*20\/s[^\n]*slowed down.\n$/),
  });
  const stored = await node.history("#ops");
  expect(stored.map(({ text }) => text)).toEqual(lines);
  expect(Date.parse(stored.at(-1).time) - Date.parse(stored[0].time)).toBeGreaterThan(3500);

  node.setPeers([]);
  await node.reload();
  expect((await sendAll(node, "#free", numbered("line", 500))).filter(({ warning }) => warning)).toEqual([]);
});

describe.runIf(canSwitchUser || process.env.CI)("two users", () => {
  test("it counts all of a user's connections, spares other users, and a block catches what is waiting", async () => {
    const node = await startNode({ args: ["--rate-limit", "1/s"] });
    const socket = await node.socketAs("daemon");
    const clients = await Promise.all(Array.from({ length: 20 }, () => connect({ socket })));
    const outcomes = [];
    for (const client of clients) codeOf(client.send("#flood", "line")).then((code) => outcomes.push(code));
    await until(() => outcomes.includes("limit"));
    expect((await node.send("#ops", "not held up")).warning).toBeUndefined();
    await node.call("admin.block", { user: "daemon" });
    await until(() => outcomes.includes("forbidden"));
    expect((await node.texts("#flood")).length).toBeLessThan(11);
    for (const client of clients) client.close();
  });
});

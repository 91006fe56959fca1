import fc from "fast-check";
import { expect, test } from "vitest";
import { arrive } from "../../src/tui/state/arrivals.js";
import { applyLists } from "../../src/tui/state/attention-commands.js";
import { isReading } from "../../src/tui/state/conversations.js";
import { parseQuery } from "../../src/tui/state/filter.js";
import { applyFetched } from "../../src/tui/state/refetching.js";
import { itemsOf } from "../../src/tui/state/runs.js";
import { applyLoadedPage, nextLoad } from "../../src/tui/state/scrolling.js";
import { maxLookAhead } from "../../src/tui/state/timeline.js";
import { keys } from "../support/terminal.js";
import { cursorAt, message, screenOf, stateWith, typed } from "./fixtures.js";

const listOf = (fields: (string | object)[]) =>
  fields.map((each, index) => message(index + 1, typeof each === "string" ? { text: each } : each));
const times = (count: number, make) => Array.from({ length: count }, (_, n) => make(n));
const alert = (n: number) => ({
  from: "monitor@gpu07",
  level: "warn",
  text: `gpu${n % 8} is at ${80 + (n % 17)}C`,
});
const collapsing = (messages, ...size) => ({ ...stateWith(messages, ...size), collapsing: true });
const countsOf = (state) =>
  itemsOf(state).map(({ run }) => (run ? (run.hidden ? -run.count : run.count) : 1));
const hosts = ["atlas", "borealis", "castor", "deneb", "electra", "fomalhaut"];

/** Answers the window's requests for pages as a daemon would, until it wants no more. */
function load(start, stored) {
  let state = start;
  for (let wanted = nextLoad(state); wanted; wanted = nextLoad(state)) {
    const at = stored.findIndex(({ id }) => id === wanted.id);
    const [from, to] = {
      newest: [-58, undefined],
      before: [Math.max(0, at - 1000), at],
      after: [at + 1, at + 1001],
      around: [Math.max(0, at - 58), at + 59],
    }[wanted.at];
    const messages = stored.slice(from, to);
    const [older, newer] = [messages[0] !== stored[0], messages.at(-1) !== stored.at(-1)];
    const more = wanted.at === "newest" || wanted.at === "before" ? older : newer;
    state = applyLoadedPage(state, state.timeline.epoch, wanted, {
      messages,
      more,
      older,
      cursor: cursorAt(stored.length),
    });
  }
  return state;
}

const open = (stored) => {
  const empty = collapsing([]);
  return load({ ...empty, timeline: { ...empty.timeline, pendingLoad: { at: "newest" } } }, stored);
};

test.each([
  ["numbers", (n) => `temperature ${80 + n}.5C, fan ${n * 7}%`],
  ["hosts with digits", (n) => `gpu${n}.cluster: link down`],
  ["hosts without digits", (n) => `temperature alert on ${hosts[n % 6]}: ${n}C`],
  ["ids", (n) => `request ${["deadbeef", "0af3c2", "550e8400-e29b-41d4", "cafebabe"][n % 4]} was dropped`],
  ["Chinese", (n) => `节点gpu${n}温度过高`],
])("messages that differ in their %s are a run", (_, make) => {
  expect(countsOf(collapsing(listOf(times(12, make))))).toEqual([12]);
});

test.each([
  ["three of a kind", times(3, (n) => `gpu0${n} is drained`), [1, 1, 1]],
  [
    "other words",
    ["disk 1 is full", "fan 2 has stopped", "节点1过热", "节点2下线", "link 3 down"],
    [1, 1, 1, 1, 1],
  ],
  [
    "a failure among names",
    [...hosts.map((host) => `backup of data ${host}`), "backup of data failed"],
    [6, 1],
  ],
  ["a person who agrees now and then", ["ok", "a", "ok", "b", "ok", "c", "ok"], [1, 1, 1, 1, 1, 1, 1]],
  ["another user", times(4, (n) => ({ from: `user${n}@node2`, text: "+1" })), [1, 1, 1, 1]],
  ["a higher level", times(9, (n) => ({ ...alert(n), ...(n === 4 && { level: "error" }) })), [4, 1, 4]],
  [
    "a reaction",
    times(9, (n) => ({ ...alert(n), ...(n === 4 && { reactions: { "👀": ["bob@node2"] } }) })),
    [4, 1, 4],
  ],
  ["one bad exit status", times(9, (n) => `job ${n} exited with status ${n === 4 ? 137 : 0}`), [4, 1, 4]],
  [
    "states",
    ["running", "pending", "preempted", "out_of_memory", "idle"].map((state) => `job 7 is now ${state}`),
    [1, 1, 1, 1, 1],
  ],
  ["one other tag", times(9, (n) => ({ ...alert(n), tags: [n === 4 ? "sev1" : "sev4"] })), [4, 1, 4]],
  ["a name that occurs twice", hosts.map((name) => `user ${name} over quota on /home/${name}`), [6]],
  ["mentions", times(5, (n) => `alice: gpu${n} is hot`), [1, 1, 1, 1, 1]],
  ["two floods at once", times(20, (n) => (n % 2 ? alert(n) : `step ${n}`)), [10, 10]],
  ["one account on two nodes", times(20, (n) => ({ ...alert(n), from: `monitor@gpu${n % 2}` })), [10, 10]],
  ["one account on many nodes", times(128, (n) => ({ ...alert(n), from: `monitor@gpu${n % 64}` })), [128]],
])("the items of %s", (_, fields, counts) => {
  expect(countsOf(collapsing(listOf(fields)))).toEqual(counts);
});

test("a highlight word takes its message out of a run", () => {
  const state = collapsing(listOf(times(17, alert)));
  expect(countsOf(applyLists(state, { highlights: ["88c"] }))).toEqual([8, 1, 8]);
});

test("a flood of any length leaves the question in sight and little in memory, and F4 unfolds it", () => {
  const stored = listOf(["who has rack 4?", ...times(5000, alert)]);
  const live = stored
    .slice(1)
    .reduce((state, each) => arrive(state, each)[0], collapsing(stored.slice(0, 1)));
  for (const state of [live, open(stored)]) {
    expect(screenOf(state)).toMatch(/who has rack 4\?.*gpu7 is at 81C.*5,000 similar messages/s);
    expect(state.timeline.messages.length).toBeLessThan(400);
    const unfolded = load(typed(state, keys.f4).state, stored);
    expect(screenOf(unfolded).match(/is at \d+C/g)).toHaveLength(21);
    expect(countsOf(load(typed(unfolded, keys.f4).state, stored))).toEqual([1, 5000]);
    const reacted = { ...stored[2000], reactions: { "👀": ["bob@node2"] } };
    const counts = countsOf(applyFetched(state, state.timeline.epoch, new Map([[reacted.id, reacted]])));
    expect(counts.reduce((sum, count) => sum + count)).toBe(5001);
    expect(screenOf(applyFetched(state, state.timeline.epoch, new Map([[reacted.id, reacted]])))).toContain(
      "👀 bob",
    );
  }
});

test("a flood that is too long to fetch at once says so, and PgUp looks further", () => {
  const stored = listOf(["who has rack 4?", ...times(maxLookAhead + 5000, alert)]);
  const state = open(stored);
  expect(screenOf(state)).toContain("20,058+ similar messages");
  expect(screenOf(load(typed(state, keys.pageUp).state, stored))).toMatch(/who has rack 4.*25,000 similar/s);
});

test("however floods, chat and scrolling mix, each loaded message is counted once", () => {
  const part = fc.record({
    kind: fc.constantFrom("chat", "one", "two", "ignored"),
    length: fc.integer({ min: 1, max: 900 }),
  });
  const presses = fc.array(
    fc.constantFrom(keys.pageUp.repeat(30), keys.pageDown.repeat(30), keys.f4, keys.altEnd),
    { maxLength: 8 },
  );
  const letters = (n: number) => n.toString(10).replace(/\d/g, (digit) => "ghijklmnop"[digit]);
  const makers = {
    chat: (n) => `${letters(n)} ${letters(n + 1)}`,
    one: alert,
    two: (n) => (n % 2 ? alert(n) : `step ${n}`),
    ignored: (n) => ({ from: "bot@node2", text: letters(n) }),
  };
  const property = fc.property(
    fc.array(part, { minLength: 2, maxLength: 6 }),
    fc.nat(1500),
    presses,
    (parts, live, inputs) => {
      const stored = listOf(parts.flatMap(({ kind, length }) => times(length, makers[kind])));
      const split = Math.max(1, stored.length - live);
      let state = load(
        applyLists(open(stored.slice(0, split)), { ignored: ["bot"] }),
        stored.slice(0, split),
      );
      for (const each of stored.slice(split)) [state] = arrive(state, each);
      for (const input of ["", ...inputs]) {
        state = load(typed(state, input).state, stored);
        const { messages } = state.timeline;
        const [first, last] = [messages[0], messages.at(-1)].map(({ id }) =>
          stored.findIndex((each) => each.id === id),
        );
        expect(countsOf(state).reduce((sum, count) => sum + Math.abs(count), 0)).toBe(last - first + 1);
        expect(messages.length).toBeLessThanOrEqual(1000);
      }
    },
  );
  fc.assert(property, { seed: 1, numRuns: 25 });
});

test("what /ignore and /filter hide is counted in its place and in the status line", () => {
  const start = stateWith(
    listOf(["disk is full", alert(1), alert(2), { text: "fan failed", level: "error" }, alert(3)]),
  );
  const ignoring = applyLists(start, { ignored: ["gpu07:"] });
  expect(screenOf(ignoring)).toMatch(
    /disk is full.*2 hidden messages.*fan failed.*1 hidden message\b.*3 hidden by \/ignore/s,
  );
  expect(arrive(ignoring, message(6, { ...alert(4), text: "alice: hot" })).slice(1)).toEqual([]);
  expect(typed(ignoring, keys.shiftUp).state.selected).toBe(message(4).id);

  const filtered = (terms: string) => typed(start, `/filter ${terms}`, keys.enter).state;
  expect(countsOf(filtered("level:warn"))).toEqual([-1, 1, 1, 1, 1]);
  expect(countsOf(filtered("from:bob"))).toEqual([1, -2, 1, -1]);
  expect(countsOf(filtered("-from:monitor -DISK"))).toEqual([-3, 1, -1]);
  expect(countsOf(filtered('"is at" gpu2'))).toEqual([-2, 1, -2]);
  expect(screenOf(filtered("level:error"))).toContain("4 hidden by /filter level:error");
  expect(screenOf(filtered("level:loud"))).toContain('"loud" is not a level');
  expect(countsOf(typed(filtered("fan"), "/filter", keys.enter).state)).toEqual([1, 1, 1, 1, 1]);
});

test("a search's terms become the daemon's parameters, and other colons stay text", () => {
  expect(
    parseQuery(
      'from:@bob FROM:gpu07 in:ops level:warning has:file since:2026-01-01T00:00Z -5 http://x "in:quotes" gpu07:',
      ["gpu07"],
    ),
  ).toEqual({
    from: ["bob", "gpu07:"],
    to: "ops",
    level: "warn",
    hasFile: true,
    since: "2026-01-01T00:00:00.000Z",
    search: "-5 http://x in:quotes gpu07:",
  });
  for (const text of ["has:cats", "since:soon", "in:a in:b", "-from:bob"])
    expect(() => parseQuery(text, [])).toThrow();
});

test("/reply and /react choose the person before the flood, or the selected message", () => {
  const state = collapsing(listOf(["who has rack 4?", ...times(20, alert)]));
  expect(typed(state, "/reply me", keys.enter).effects).toMatchObject([
    { type: "send", text: "me", replyTo: message(1).id },
  ]);
  const replying = typed(state, "/reply", keys.enter).state;
  expect(screenOf(replying)).toMatch(/╭ re bob@node2: who has rack 4\?\n.*replying.*\nreply>/);
  expect(typed(replying, "me", keys.enter).effects).toMatchObject([{ replyTo: message(1).id }]);
  expect(typed(replying, "me", keys.escape, keys.enter).effects).toMatchObject([
    { text: "me", replyTo: undefined },
  ]);
  const selected = typed(state, keys.shiftUp).state;
  const [later] = arrive(selected, message(22, alert(22)));
  expect(typed(later, "/react eyes", keys.enter).effects).toMatchObject([
    { type: "react", id: message(21).id, emoji: "eyes" },
  ]);
  expect(countsOf(later)).toEqual([1, 20, 1]);
});

test("a message that arrives while /reply is being typed does not get the answer", () => {
  const typing = typed(collapsing(listOf(["may I reboot?"])), "/reply yes").state;
  const [later] = arrive(typing, message(2, { text: "may I wipe scratch?" }));
  expect(screenOf(later)).toContain("╭ re bob@node2: may I reboot?");
  expect(typed(later, keys.enter).effects).toMatchObject([{ replyTo: message(1).id }]);
});

test("a late mention is not read until the user has had a look", () => {
  const [state] = arrive(
    stateWith(listOf(times(40, alert))),
    message(41, { text: "alice: late", order: message(0).order }),
  );
  expect(isReading(state)).toBe(false);
  expect(isReading(typed(state, keys.escape).state)).toBe(true);
});

import fc from "fast-check";
import { expect, test } from "vitest";
import { escapeControls } from "../../src/text/display.js";
import { arrive } from "../../src/tui/state/arrivals.js";
import { withConversation } from "../../src/tui/state/conversations.js";
import { applyPeers, applyPorts } from "../../src/tui/state/fabric.js";
import { inputOf } from "../../src/tui/state/prompt.js";
import { applyLoadedPage, nextLoad } from "../../src/tui/state/scrolling.js";
import { formatCount, formatRtt, sparkline } from "../../src/tui/text/format.js";
import { widthOf } from "../../src/tui/text/graphemes.js";
import { wrap } from "../../src/tui/text/wrap.js";
import { keys } from "../support/terminal.js";
import { cursorAt, frameOf, message, peer, screenOf, stateWith, typed } from "./fixtures.js";

const range = (from: number, count: number) => Array.from({ length: count }, (_, index) => from + index);
const awkward = fc.constantFrom("word", " ", "語", "e\u0301", "👨‍👩‍👧", "x".repeat(50));

test("wrapping keeps every character, and no row is too wide", () => {
  const property = fc.property(fc.array(awkward), fc.integer({ min: 2, max: 40 }), (parts, columns) => {
    const rows = [...wrap(parts.join(""), columns)];
    expect(rows.join("").replaceAll(" ", "")).toBe(parts.join("").replaceAll(" ", ""));
    for (const row of rows) expect(widthOf(row)).toBeLessThanOrEqual(columns);
  });
  fc.assert(property, { seed: 3 });
  expect([...wrap("one two three", 7)]).toEqual(["one two", "three"]);
});

test("any keys at any size give a frame that fills the window and is inert", () => {
  const hostile = fc.constantFrom("\x1b]52;c;eA==\x07", "\x9b2J", "\u202e", "\n", "\t", "\r");
  const text = fc.array(fc.oneof(awkward, hostile)).map((parts) => parts.join(""));
  const { ctrl, alt, paste, ...named } = keys;
  const key = fc.oneof(
    fc.constantFrom(...Object.values(named), ...[..."leua1"].map(alt), ...[..."cnrw"].map(ctrl)),
    fc.constantFrom("/counters\r", "/search x\r", "/edit\r", "/delete\r", "/who\r"),
    text.map(paste),
  );
  const size = fc.tuple(fc.integer({ min: 1, max: 170 }), fc.integer({ min: 1, max: 30 }));
  const property = fc.property(size, fc.array(text), fc.array(key), ([columns, rows], texts, inputs) => {
    const messages = texts.map((text, at) =>
      message(at + 1, { text, from: at % 2 ? "alice@node1" : "語@n" }),
    );
    const peers = [peer("a"), peer("b", { state: "down", error: texts[0] ?? null })];
    let state = applyPeers(
      withConversation(stateWith(messages, columns, rows), "#\x1b", { joined: true }),
      peers,
      0,
    );
    for (const input of ["", ...inputs]) {
      state = typed(state, input).state;
      const frame = frameOf(state);
      const shown = frame.join("");
      expect(escapeControls(shown)).toBe(shown);
      expect(frame).toHaveLength(rows);
      if (state.view.name === "bare") continue;
      expect(frame.filter((line) => widthOf(line) > columns)).toEqual([]);
      const draft = inputOf(state);
      expect([draft.cursor.x < columns, draft.rows.length <= rows]).toEqual([true, true]);
      // Nothing above has pushed the input line out of its place.
      if (columns >= 30) expect(frame.at(-draft.rows.length)).toContain(draft.rows[0][0].text.trim());
    }
  });
  fc.assert(property, { seed: 4, numRuns: 100 });
});

test("a long message folds, and Alt-E unfolds it", () => {
  const state = stateWith([message(1, { text: range(1, 20).join("\n") })], 80, 40);
  expect(screenOf(state)).toContain("… 12 more lines · F4");
  expect(screenOf(typed(state, keys.alt("e")).state)).toContain("│ 20");
});

test("a delivered message that fills its row keeps the tick beside its last word", () => {
  for (let length = 30; length < 45; length++) {
    const own = message(1, { from: "alice@node1", text: `${"x".repeat(length)} end` });
    const state = { ...stateWith([own]), peers: [peer("node2")], delivery: new Map([[own.id, "delivered"]]) };
    expect(screenOf(state)).toContain("end ✓");
  }
});

test("each day has a line", () => {
  const state = stateWith([message(1), message(2), message(3, { time: "2026-03-04T12:00:00Z" })]);
  expect(screenOf(state).match(/── \w+ \d Mar 2026/g)).toHaveLength(2);
});

test("paging up and down meets every message, and ends up following", () => {
  let state = stateWith(
    range(1, 100).map((at) => message(at, { text: `message ${at}.${"\n".repeat(at % 4)}` })),
  );
  const seen = new Set();
  for (const key of [...Array(20).fill(keys.pageUp), ...Array(20).fill(keys.pageDown)]) {
    state = typed(state, key).state;
    for (const text of screenOf(state).match(/message \d+\./g) ?? []) seen.add(text);
  }
  expect(seen.size).toBe(100);
  expect(state.timeline.anchor).toBeNull();
});

test("paging back through a long history keeps a bounded part of it", () => {
  let state = stateWith(range(4901, 100).map((at) => message(at)));
  state = { ...state, timeline: { ...state.timeline, older: true } };
  for (let first = 4901, turns = 0; turns < 300; turns++) {
    state = typed(state, keys.pageUp).state;
    const load = nextLoad(state);
    if (load?.at !== "before") continue;
    first -= 100;
    const page = {
      messages: range(first, 100).map((at) => message(at)),
      more: first > 1,
      cursor: cursorAt(5000),
    };
    state = applyLoadedPage(state, state.timeline.epoch, load, page);
  }
  expect(screenOf(state)).toMatch(/message 1\b/);
  expect(state.timeline).toMatchObject({ messages: { length: 1000 }, newer: true, older: false });
});

test("a PgUp that outruns the daemon takes effect when the page comes", () => {
  const loaded = stateWith(range(101, 21).map((at) => message(at)));
  const { state } = typed({ ...loaded, timeline: { ...loaded.timeline, older: true } }, keys.pageUp);
  const page = { messages: range(1, 100).map((at) => message(at)), more: false, cursor: cursorAt(121) };
  expect(frameOf(applyLoadedPage(state, state.timeline.epoch, nextLoad(state), page))[1]).toMatch(
    /message 82$/,
  );
});

test("a page for a conversation that the user has left is dropped", () => {
  const before = withConversation(stateWith([]), "#ops", { joined: true });
  const { state } = typed(before, keys.ctrl("n"));
  const page = { messages: [message(1)], more: false, cursor: cursorAt(1) };
  expect(applyLoadedPage(state, before.timeline.epoch, { at: "newest" }, page)).toBe(state);
});

test("Alt-A takes mentions first, and skips what is muted", () => {
  let state = stateWith([]);
  for (const name of ["#a", "#b", "#c"])
    state = withConversation(state, name, { joined: true, muted: name === "#b" });
  const rings = [
    message(1, { to: "#a" }),
    ...["#b", "#c"].map((to, at) => message(at + 2, { to, text: "Alice?" })),
  ].map((news) => {
    const [next, ...effects] = arrive(state, news);
    state = next;
    return effects.filter(({ type }) => type === "ring").length;
  });
  expect(rings).toEqual([0, 0, 1]);
  expect(typed(state, keys.alt("a")).state.current).toBe("#c");
  expect(typed(state, keys.alt("a"), keys.alt("a")).state.current).toBe("#a");
});

test("of 500 nodes, those in trouble come first, and each can be reached or filtered", () => {
  const peers = range(1, 500).map((at) =>
    peer(`gpu${at}`, at === 377 ? { state: "down", error: "Port down." } : {}),
  );
  const chat = applyPeers(stateWith([]), peers, 0);
  expect(screenOf(chat)).toMatch(/499\/500 up.*\n.*✗ gpu377/);
  expect(screenOf(typed(chat, keys.f2).state)).toMatch(
    /NODE.*\n.*gpu377.*down: Port down\.\n.*gpu1 .*\n.*gpu2 /,
  );
  expect(screenOf(typed(chat, keys.f2, keys.altEnd).state)).toContain("── gpu500");
  expect(screenOf(typed(chat, "/peers gpu42\r").state).match(/● gpu/g)).toHaveLength(11);
});

test("rates come from two samples, and a counter that wraps gives none", () => {
  const port = (value) => ({
    ...{ device: "mlx5_0", port: 1, netdev: "ib0", state: "active" },
    counters: [
      { name: "retransmits", label: "retransmits", unit: "events" as const, trouble: true, value },
      { name: "ecn", label: "ECN marks", unit: "events" as const, trouble: true, value: null },
    ],
  });
  const sample = (state, count, atMs) =>
    applyPorts(applyPeers(state, [peer("a", { sentBytes: count * 1000 })], atMs), [port(count)], atMs);
  const rising = sample(sample(typed(stateWith([]), keys.f2).state, 10, 0), 30, 2000);
  expect(screenOf(rising)).toMatch(/mlx5_0 +12µs ▄▄ +10kB +0B[\s\S]*retransmits 30 \+10\/s/);
  expect(screenOf(sample(rising, 5, 3000))).toMatch(/retransmits 5\n/);
  expect(screenOf(typed(rising, "/counters\r").state)).toMatch(/ECN marks +not available/);
});

test("figures keep to their columns", () => {
  expect([999, 1000, 9960, 999_700, 12e6].map(formatRtt)).toEqual(["999µs", "1.0ms", "10ms", "1s", "12s"]);
  expect([0, 999, 1000, 99_999, 999_999, 2e9].map(formatCount)).toEqual([
    "0",
    "999",
    "1.0k",
    "100k",
    "999k",
    "2.0G",
  ]);
  expect(sparkline([0, null, 50, 100])).toBe("▁ ▄▇");
});

test("the status line counts the links in words", () => {
  const status = (...peers) => frameOf(applyPeers(stateWith([]), peers, 0)).at(-2);
  const tcp = (name) => peer(name, { transport: "tcp" });
  expect(status(tcp("a"), tcp("b"), tcp("c"))).toMatch(/ 3 nodes via TCP$/);
  expect(status(peer("a"), tcp("b"), peer("c", { state: "down" }))).toMatch(
    / 1 node via RDMA · 1 via TCP · 1 down$/,
  );
});

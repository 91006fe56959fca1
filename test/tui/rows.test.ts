import fc from "fast-check";
import stringWidth from "string-width";
import { expect, test, vi } from "vitest";
import { needsAttention } from "../../src/tui/state/authorship.js";
import { messageRows } from "../../src/tui/state/message-rows.js";
import { fitting } from "../../src/tui/text/graphemes.js";
import { wrap } from "../../src/tui/text/wrap.js";
import { keys } from "../support/terminal.js";
import { message, screenOf, stateWith, typed } from "./fixtures.js";

const meAs = (user: string) => ({ user, node: "node1", highlights: [], ignored: [] });

function highlighted(text: string, user: string, width: number): string {
  const options = { senderWidth: 0, bare: false, unfolded: true, selected: false, delivery: undefined };
  const rows = messageRows(message(1, { text }), { ...options, me: meAs(user), width });
  const spans = Array.from({ length: rows.length }, (_, row) => rows.at(row).spans).flat();
  return spans.map((span) => (span.tone === "strong" ? span.text : "")).join("");
}

test.each([
  ["ana", "@ana请看一下", "ana"],
  ["ana", "\x1b[31mana\x1b[0m look", "ana"],
  ["ana", "@ana.lee please look", ""],
  ["ana", `${"@ana.lee,".repeat(20)} and @ana`, "ana"],
  ["ana", `${"x,".repeat(40)}@ana,${"x,".repeat(40)}`, "ana"],
  ["cy@ad.example", "@cy hello", "cy"],
])("for %s, %j highlights %j wherever its rows end", (user, text, expected) => {
  expect(needsAttention(message(1, { text }), meAs(user))).toBe(expected !== "");
  for (let width = 30; width < 90; width++) expect(highlighted(text, user, width)).toBe(expected);
});

test("a word moves to the next row if it fits there, and is split if it does not", () => {
  expect([...wrap("/data/run7 is full", 12, { firstColumns: 4 })]).toEqual(["", "/data/run7", "is full"]);
  expect([...wrap("节点已经gpu07下线了", 10)]).toEqual(["节点已经", "gpu07下线", "了"]);
  expect([...wrap("see http://a.example/b", 10)]).toEqual(["see http:/", "/a.example", "/b"]);
});

test("the quick measurement agrees with the segmenter", () => {
  const character = fc.constantFrom(..."a語я가\u1100\u1161\u11a8\u0301\u200d\ufe0f👩🏽🇩🇪❤क्षสั\u0600");
  const property = fc.property(fc.string({ unit: character }), fc.nat(12), (text, columns) => {
    const expected = { end: 0, width: 0 };
    for (const { segment } of new Intl.Segmenter().segment(text)) {
      if (expected.width + stringWidth(segment) > columns) break;
      expected.end += segment.length;
      expected.width += stringWidth(segment);
    }
    expect(fitting(text, 0, columns)).toEqual(expected);
  });
  fc.assert(property, { seed: 1, numRuns: 1000 });
});

test("the bare view of a large message does not call the segmenter for each character", () => {
  const state = stateWith([message(1, { text: `${"节点 привет ".repeat(50_000)}END` })]);
  const segment = vi.spyOn(Intl.Segmenter.prototype, "segment");
  expect(screenOf(typed(state, keys.alt("l")).state)).toContain("END");
  expect(segment.mock.calls.length).toBeLessThan(10_000);
  segment.mockRestore();
});

function rowsOf(fields: object, width = 60) {
  const options = { senderWidth: 0, bare: false, unfolded: true, selected: false, delivery: undefined };
  const rows = messageRows(message(1, fields), { ...options, me: meAs("alice"), width });
  return Array.from({ length: rows.length }, (_, row) => rows.at(row).spans);
}

const codeIn = (text: string, width?: number) =>
  rowsOf({ text }, width).flatMap((spans) =>
    spans.filter(({ tone }) => tone === "code").map(({ text }) => text),
  );

test.each([
  ["run `ls  -l` and `x`", ["ls  -l", "x"]],
  ["``a ` b``", ["a ` b"]],
  ["No rule to make target `all', needed by `x'", []],
  ["one ` alone", []],
  ["see\n```sh\n  a   b\n\n`c`\n```\nend", ["  a   b", "", "`c`"]],
  ["```\nnever closed", []],
  ["```these words would be lost\nx\n```", []],
])("the code in %j", (text, code) => {
  expect(codeIn(text)).toEqual(code);
});

test("code keeps every space, wherever its rows end", () => {
  const code = "a  b   c    d     e      f       g        h";
  for (let width = 30; width < 90; width++) {
    expect(codeIn(`then \`${code}\` and more`, width).join("")).toBe(code);
    expect(codeIn(`\`\`\`\n${code}\n\`\`\``, width).join("")).toBe(code);
  }
});

test("a title, tags and reactions are shown, and are inert", () => {
  const fields = {
    title: "Disk\x1b[2J",
    level: "warn",
    text: "full",
    tags: ["a\nb", "c"],
    reactions: { "\x07": ["b@n", "c@n", "d@n", "alice@n"] },
  };
  expect(rowsOf(fields).map((spans) => spans.map(({ text }) => text).join(""))).toEqual(
    ["12:00 bob@node2 WARN Disk^[[2J", "    │ full [a^Jb] [c]", "    │ ^G alice, b, c +1"].map((row) =>
      expect.stringContaining(row.slice(6)),
    ),
  );
});

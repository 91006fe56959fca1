import fc from "fast-check";
import { expect, test } from "vitest";
import { withConversation } from "../../src/tui/state/conversations.js";
import { edits, emptyEditor, insert } from "../../src/tui/state/editor.js";
import { inputOf } from "../../src/tui/state/prompt.js";
import { keys } from "../support/terminal.js";
import { message, stateWith, typed } from "./fixtures.js";

const { ctrl, alt, left, up, down, tab, enter, backspace } = keys;
const family = "👨‍👩‍👧";
const start = {
  ...withConversation(stateWith([message(1, { from: "bea@node3" }), message(2)]), "#ops", { joined: true }),
  nodes: ["node1", "node2", "node3"],
};

function after(...inputs: string[]): string {
  const { text, cursor } = typed(start, ...inputs).state.editor;
  return `${text.slice(0, cursor)}|${text.slice(cursor)}`;
}

test.each([
  [["one two", ctrl("a")], "|one two"],
  [["one two", keys.home, keys.end], "one two|"],
  [["one two/three", alt("b")], "one two/|three"],
  [["one two", ctrl("a"), alt("f")], "one| two"],
  [["one two/three ", ctrl("w")], "one |"],
  [["one two/three", alt(backspace)], "one two/|"],
  [["one two", ctrl("a"), alt("d")], "| two"],
  [["one two", alt("b"), ctrl("u")], "|two"],
  [["one two", alt("b"), ctrl("k"), ctrl("a"), ctrl("y")], "two|one "],
  [["a b c", ctrl("w"), ctrl("w"), ctrl("y")], "a b c|"],
  [["teh", ctrl("t")], "the|"],
  [["oops", ctrl("c"), ctrl("y")], "oops|"],
  [[keys.delete, backspace, ctrl("d"), ctrl("w"), ctrl("k"), ctrl("u"), ctrl("t")], "|"],
  [[`a${family}b`, left, backspace], "a|b"],
  [["e\u0301🇩🇪🇫🇷", left, left, left, keys.delete], "|🇩🇪🇫🇷"],
  [["日本語", alt(enter), "abcd", up], "日本|語\nabcd"],
  [["a", alt(enter), "b", ctrl("a"), ctrl("u")], "a|b"],
  [["first", enter, "second", enter, "third", up, up], "first|"],
  [["first", enter, "half", up, "!", down], "half|"],
  [["first", enter, "half", up, enter], "half|"],
  [["b", tab], "bob: |"],
  [["b", tab, tab], "bea: |"],
  [["b", tab, tab, "\x1b[Z"], "bob: |"],
  [["ask @BE", tab], "ask @bea |"],
  [["see #o", tab], "see #ops |"],
  [["/j", tab, "o", tab], "/join #ops |"],
  [["/ping ", tab], "/ping node2 |"],
  [["/msg node3", tab], "/msg node3: |"],
  [["zz", tab], "zz|"],
  [["here", ctrl("n"), "there", ctrl("p")], "here|"],
])("%j gives %j", (inputs, expected) => {
  expect(after(...inputs)).toBe(expected);
});

test("the cursor never rests inside a grapheme", () => {
  const segmenter = new Intl.Segmenter();
  const step = fc.constantFrom(...edits.keys(), "a", " ", "語", "\u0301", family, "\u200d", "👩");
  const property = fc.property(fc.array(step, { maxLength: 30, size: "max" }), (steps) => {
    let editor = emptyEditor;
    for (const name of steps) {
      editor = edits.get(name)?.(editor) ?? insert(editor, name);
      const boundaries = [
        ...[...segmenter.segment(editor.text)].map(({ index }) => index),
        editor.text.length,
      ];
      expect(boundaries).toContain(editor.cursor);
    }
  });
  fc.assert(property, { seed: 2, numRuns: 300 });
});

test("the cursor's place counts columns, and moves to a new row when one is full", () => {
  const prompt = "#general> ".length;
  expect(inputOf(typed(start, `日本${family}e\u0301`).state).cursor).toEqual({ x: prompt + 7, y: 0 });
  expect(inputOf(typed(start, "x".repeat(80 - prompt)).state).cursor).toEqual({ x: prompt, y: 1 });
});

test("a draft of a megabyte shows the rows around its cursor", () => {
  const { rows, cursor } = inputOf(typed(start, keys.paste(`${"語 ".repeat(250_000)}\nlast`)).state);
  expect(rows).toHaveLength(8);
  expect(rows[cursor.y].at(-1).text).toMatch(/last$/);
});

import fc from "fast-check";
import { expect, test } from "vitest";
import { escapeControls, quoted } from "../../src/text/display.js";
import { readableLines } from "../../src/text/terminal-output.js";

const seeded = { seed: 7471, numRuns: 1000 };
/** By Unicode's own properties, so that the list in the code is checked against another source. */
const steering = /[\p{Cc}\p{Bidi_Control}\p{Zl}\p{Zp}]/u;
const pieces = [
  "\x1b",
  "[",
  "31m",
  "\x1b[0m",
  "\x1b]52;c;",
  "\x07",
  "\x9b",
  "\r",
  "\n",
  "\t",
  "\u202e",
  "a",
  "😀",
];
const hostile = fc.string({ unit: fc.constantFrom(...pieces), maxLength: 100, size: "max" });

test("of all characters, exactly those that steer a terminal are replaced", () => {
  const wrong = [];
  for (let code = 0; code <= 0x10ffff; code++) {
    const character = String.fromCodePoint(code);
    if ((escapeControls(character) !== character) !== steering.test(character)) wrong.push(code);
  }
  expect(wrong).toEqual([]);
});

test("inert text is one line that cannot steer, however often it is made so", () => {
  const property = fc.property(hostile, (text) => {
    expect(escapeControls(text)).not.toMatch(steering);
    expect(escapeControls(escapeControls(text))).toBe(escapeControls(text));
  });
  fc.assert(property, seeded);
});

test("a message keeps its number of lines, and of its controls only the tabs", () => {
  const property = fc.property(hostile, (text) => {
    const lines = readableLines(text);
    expect(lines).toHaveLength(text.split("\n").length);
    expect(lines.join("").replaceAll("\t", "")).not.toMatch(steering);
  });
  fc.assert(property, seeded);
});

test("a quotation is short and inert, and splits no character", () => {
  const property = fc.property(hostile, (text) => {
    expect(quoted(text)).not.toMatch(steering);
    expect(quoted(text)).not.toMatch(/\p{Cs}/u);
    expect(quoted(text).length).toBeLessThanOrEqual(80 * "<U+202E>".length + 3);
  });
  fc.assert(property, seeded);
});

test("a job log reads as it did on the terminal", () => {
  const log = "\x1b[1;32mok\x1b[0m\r\n 10%\r 50%\x1b[K\r100%\r\nbell\x07";
  expect(readableLines(log)).toEqual(["ok", "100%", "bell^G"]);
});

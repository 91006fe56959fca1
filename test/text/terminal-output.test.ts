import xterm from "@xterm/headless";
import fc from "fast-check";
import { expect, test } from "vitest";
import { limits } from "../../src/limits.js";
import { lastLines, readableLines, visibleText, withoutStaleFrames } from "../../src/text/terminal-output.js";

const seeded = { seed: 7471, numRuns: 500 };
const note = "[+ hidden text]";
const outputOf = (...pieces: string[]) =>
  fc.string({ unit: fc.constantFrom(...pieces), maxLength: 25, size: "max" });
const movements = ["\r", "\b", "\n", "\x1b7", "\x1b[A", "\x1b[2C", "\x1b[3D", "\x1b[4G", "\x1b[F", "\x1b[H"];
const erasures = ["\x1b[K", "\x1b[1K", "\x1b[2K", "\x1b[J"];

test.each([
  ["\x1b[31mERROR\x1b[0m disk", "ERROR disk"],
  ["\x1b[32mPASS\x1b(B\x1b[m ok", "PASS ok"],
  ["\x1b[32mPASS\x1b[m\x0f ok", "PASS ok"],
  ["\x1b[38:2::255:0:0mred\x1b[8m concealed", "red concealed"],
  ["\x1b[?25lworking\x1b[?25h", "working"],
  ["step 1/3\b\b\b2/3", "step 2/3"],
  [" 10%\r 50%\x1b[K\r100%\r\nnext", "100%\nnext"],
  ["wait |\b/\b-\b\\\b.", "wait ."],
  ["a 1/2\nb 1/2\n\x1b[2Aa 2/2\nb 2/2\n", "a 2/2\nb 2/2\n"],
  ["1/2\x1b7 of all\x1b8\b\b\b2", "2/2 of all"],
  ["N\bNo _\bX", "No X"],
  ["\x1b[1mname\tsize\x1b[m\n节点\t👩‍🔬 e\u0301", "name\tsize\n节点\t👩‍🔬 e\u0301"],
  ["\x1b[H\x1b[2J\x1b[3Jfresh", "fresh"],
])("%j is shown and matched as %j", (output, shown) => {
  expect(readableLines(output).join("\n")).toBe(shown);
  expect(visibleText(output)).toBe(shown);
});

test.each([
  ["one\rtwo\rthree", "three"],
  ["line 1\rline 2\rline 3", "line 3"],
  ["secret 10%\r       20%", "       20%"],
  ["secret\b\b\b\b\b\bpublic", "public"],
  ["secret\x1b[2K\rpublic", "public"],
  ["secret\nmore\x1b[2Jpublic", "public"],
  ["see \x1b]8;;https://example.org\x1b\\this\x1b]8;;\x1b\\", "see this"],
  ["\x1b]0;secret\x07public", "public"],
  ["下载中\rdone!!", "done!!"],
])("%j is shown as %j, with a note that is not matched", (output, shown) => {
  expect(readableLines(output)).toEqual([`${shown} ${note}`]);
  expect(visibleText(output)).toBe(shown);
});

test.each([
  ["\x1b]0;never ended\nnext line", ["^[]0;never ended", "next line"]],
  ["\x1bPsecret\x1b\\", ["^[Psecret^[\\"]],
  ["\x1b[秘密m", ["^[[秘密m"]],
  ["cut short \x1b[3", ["cut short ^[[3"]],
])("the unknown or broken sequence in %j is shown as text", (output, lines) => {
  expect(readableLines(output)).toEqual(lines);
});

test("a control character does not change the word that follows it", () => {
  expect(visibleText("\x07ERROR \0disk")).toMatch(/^ERROR\b.*\bdisk$/);
});

test("the lines are those that xterm.js shows", async () => {
  const output = outputOf("ab", "xyz ", "节点", "e\u0301", "\x1b[31m", ...movements, ...erasures);
  const property = fc.asyncProperty(output, async (text) => {
    const terminal = new xterm.Terminal({ cols: 200, rows: 30, convertEol: true, allowProposedApi: true });
    await new Promise<void>((resolve) => terminal.write(text, resolve));
    const rows = Array.from({ length: 30 }, (_, y) => terminal.buffer.active.getLine(y)?.translateToString());
    terminal.dispose();
    const trimmed = (lines: string) => lines.replace(/ +$/gm, "").trimEnd();
    expect(trimmed(visibleText(text))).toBe(trimmed(rows.join("\n")));
  });
  await fc.assert(property, seeded);
});

test("whatever surrounds a word, it is shown or there is a note, and nothing reaches the terminal", () => {
  const openers = ["\x1b", "\x1b[", "\x1b]8;", "\x1b_", "\x1b(", "\x9b", "\x1b\\", "\x07", "\x1b[2J"];
  const noise = outputOf("x", "  ", "m", "1%", "\t", ...openers, ...movements, ...erasures);
  const property = fc.property(noise, noise, (before, after) => {
    const shown = readableLines(`${before}тайна${after}`).join("");
    expect(shown).toMatch(/тайна|\[\+ hidden text\]/);
    expect(shown.replaceAll("\t", "")).not.toMatch(/\p{Cc}/u);
  });
  fc.assert(property, { ...seeded, numRuns: 2000 });
});

test.each(["\x1b[999999999Cx\n", "\x1b[999999999Bx", "\x1b[9999;9999Hx", "\tx\b"])(
  "the largest message made of %j does not grow much",
  (unit) => {
    const text = unit.repeat(limits.textBytes / unit.length);
    expect(visibleText(text).length).toBeLessThan(2 * text.length);
  },
);

test("shortening the start of the output does not change its last lines", () => {
  const output = outputOf("1% ", "22% ", "\n", "\r", "\x1b[A", "\x1b[K");
  const drawn = (text: string) =>
    lastLines(text, 99).join("\n").replaceAll(note, "").replace(/ +$/gm, "").trimEnd();
  const property = fc.property(output, fc.constantFrom("\r", "\n"), output, (start, cut, rest) => {
    expect(drawn(withoutStaleFrames(start, 99) + cut + rest)).toBe(drawn(start + cut + rest));
  });
  fc.assert(property, seeded);
});

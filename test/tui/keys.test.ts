import fc from "fast-check";
import { expect, test } from "vitest";
import { KeyReader } from "../../src/tui/hooks/key-reader.js";
import { keysFrom } from "./fixtures.js";

const names = (...chunks: string[]) => keysFrom(...chunks).map((key) => key.text ?? `<${key.name}>`);

test.each([
  ["\x1b[H\x1bOH\x1b[1~\x1b[7~", "<home><home><home><home>"],
  ["\x1b[F\x1bOF\x1b[4~\x1b[8~", "<end><end><end><end>"],
  ["\x1bOP\x1b[11~\x1b[[A", "<f1><f1><f1>"],
  ["\x1b[1;3A\x1b\x1b[A\x1b[1;5D", "<alt-up><alt-up><ctrl-left>"],
  ["\x1b\r\x1b[13;2u\x1b[27;2;13~", "<alt-enter><shift-enter><shift-enter>"],
  ["\x7f\b\x1b\x7f\x1b[3~", "<backspace><backspace><alt-backspace><delete>"],
  ["a\x01b\x1b1\x1b[27u", "a<ctrl-a>b<alt-1><escape>"],
  ["\x1bOQ\x1b[B\x1bOP", "<f2><down><f1>"],
  ["\x1bOR\x1bOS", "<f3><f4>"],
  ["x\x1b[O\x1b[I", "x<blur><focus>"],
  ["\x1b[Z\x1b<A", "<shift-tab><alt-<>A"],
  ["a\x1b[27;2;13~b\x1bOwc", "a<shift-enter>b<end>c"],
  ["\x1bOd\x1bOc", "<ctrl-left><ctrl-right>"],
  ["\x1bOq\x1bOw \x1bOX\x1bOM", "17 =<enter>"],
  ["\x1b[200~\x1bOq\x1b[201~\x1bOq", "\x1bOq1"],
  ["\x1b[?62;4cx", "x"],
  ["hello\r", "hello<enter>"],
  ["hello\r\n", "hello<enter>"],
  ["/jo\t", "/jo<tab>"],
])("%j reads as %s", (input, expected) => {
  expect(names(input).join("")).toBe(expected);
});

test("lines that come at once are a paste, whatever ends them", () => {
  for (const end of ["\r", "\n", "\r\n"])
    expect(names(`a${end}\tb${end}${end}c${end}`)).toEqual(["a\n\tb\n\nc"]);
});

test("keys inside a bracketed paste are text", () => {
  expect(names("\x1b[200~/quit\r\x03\x1b[A\x1b[201~\r")).toEqual(["/quit\n\x03\x1b[A", "<enter>"]);
});

test("Enter waits for silence, and plain typing does not", async () => {
  const keys = [];
  const reader = new KeyReader((more) => keys.push(...more));
  reader.input("a", {});
  await null;
  expect(keys).toEqual([{ name: "text", text: "a" }]);
  reader.input("\r", { return: true });
  await null;
  expect(keys).toHaveLength(1);
  await expect.poll(() => keys.at(-1)).toEqual({ name: "enter" });
});

test("where the input is cut into pieces makes no difference", () => {
  const part = fc.constantFrom(
    "é",
    "\x1bOq",
    "\x1bOw",
    "\x01",
    "\x1b[1;3A",
    "\x1bOP",
    "\x1bb",
    "\x1b[200~x\ry\x1b[201~",
    "\x7f",
  );
  const property = fc.property(fc.array(part), fc.nat(), (parts, cut) => {
    // Whether `ESC O w` is a 7 depends on the key before it, which must not be one from the last run.
    const input = `é${parts.join("")}`;
    const at = cut % (input.length + 1);
    expect(names(input.slice(0, at), input.slice(at)).join("")).toBe(names(input).join(""));
  });
  fc.assert(property, { seed: 1 });
});

test("a long paste comes out whole, wherever its chunks end", () => {
  const text = "語 line\r\n".repeat(30_000).trim();
  const input = `\x1b[200~${text}\x1b[201~\x01`;
  // With the last two sizes, the end mark is split just where the paste would be cut.
  for (const size of [1000, 4095, Math.ceil((input.length - 4) / 2), Math.ceil((input.length - 5) / 3)]) {
    const chunks = input.match(new RegExp(`.{1,${size}}`, "gs"));
    const [pasted, ...rest] = names(...chunks);
    expect([pasted === text.replaceAll("\r", ""), rest]).toEqual([true, ["<ctrl-a>"]]);
  }
});

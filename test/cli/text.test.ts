import fc from "fast-check";
import { expect, test } from "vitest";
import { readLines } from "../../src/cli/send/piped-lines.js";
import { readText } from "../../src/cli/send/text.js";
import { limits } from "../../src/limits.js";

const utf16 = (text) => Buffer.from(`\ufeff${text}`, "utf16le");
const forms = {
  clean: (text) => Buffer.from(text),
  "with a BOM": (text) => Buffer.from(`\ufeff${text}`),
  "with CRLF": (text) => Buffer.from(text.replaceAll("\n", "\r\n")),
  "as PowerShell's UTF-16": (text) => utf16(text.replaceAll("\n", "\r\n")),
  "as big-endian UTF-16": (text) => utf16(text).swap16(),
};

function* inPieces(bytes, size) {
  for (let at = 0; at < bytes.length; at += size) yield bytes.subarray(at, at + size);
}

async function linesOf(source) {
  const lines = [];
  for await (const batch of readLines(source)) lines.push(...batch);
  return lines;
}

test.each(Object.entries(forms))(
  "text saved %s reads the same, however the pipe splits it",
  async (_, save) => {
    const line = fc.string({ unit: fc.constantFrom("a", " ", "\t", "ü", "日", "😀") });
    const holds = async (lines, size) => {
      const bytes = save(`${lines.join("\n")}\n`);
      expect(await readText(inPieces(bytes, size))).toBe(lines.join("\n"));
      expect((await linesOf(inPieces(bytes, size))).map(({ text }) => text)).toEqual(lines.filter(Boolean));
    };
    await fc.assert(fc.asyncProperty(fc.array(line), fc.integer({ min: 1, max: 9 }), holds), { seed: 1 });
  },
);

test.each([
  ["one final newline is dropped", "610a0a", "a\n"],
  ["a bare CR stays", "610d62", "a\rb"],
  ["Latin-1 letters become U+FFFD", "4772fcdf65", "Gr\ufffd\ufffde"],
  ["a truncated character becomes U+FFFD", "61e697", "a\ufffd"],
  ["half a BOM becomes U+FFFD", "ff", "\ufffd"],
  ["a NUL stays", "610062", "a\0b"],
])("%s", async (_, hex, text) => {
  expect(await readText([Buffer.from(hex, "hex")])).toBe(text);
});

test("endless input is refused, not read to its end", async () => {
  function* endless() {
    for (;;) yield Buffer.alloc(65_536, "y");
  }
  await expect(readText(endless())).rejects.toMatchObject({ code: "too_large" });
});

test("a line at the limit is kept, and longer ones are marked without losing their neighbours", async () => {
  const full = "x".repeat(limits.textBytes);
  const lines = await linesOf(
    inPieces(Buffer.from(`${full}\r\n${full}y\n\n${full.repeat(3)}\nlast`), 65_536),
  );
  expect(lines.map(({ number, text }) => [number, text?.length])).toEqual([
    [1, limits.textBytes],
    [2, undefined],
    [4, undefined],
    [5, 4],
  ]);
});

import { stripVTControlCharacters } from "node:util";
import { beforeEach, expect, test, vi } from "vitest";
import { printTable } from "../../src/cli/shared/table.js";

const printed = vi.hoisted((): string[] => []);
vi.mock("../../src/cli/shared/output.js", () => ({
  print: (text) => text.split("\n").map((line) => printed.push(line)),
  paint: (style, text) => (style ? `\x1b[1m${text}\x1b[0m` : text),
}));
beforeEach(() => void printed.splice(0));

test("columns line up despite colour, wide characters and control characters", () => {
  printTable(
    ["ROOM", "UNREAD"],
    [
      ["#日本語", 1],
      [{ text: "#😀", style: "red" }, null],
      ["#a\nb", ""],
    ],
  );
  expect(printed.map(stripVTControlCharacters)).toEqual([
    "ROOM     UNREAD",
    "#日本語  1",
    "#😀      -",
    "#a^Jb",
  ]);
});

test("a table may have more rows than a function call may have arguments", () => {
  printTable(
    null,
    Array.from({ length: 200_000 }, (_, index) => [index, "x"]),
  );
  expect([printed.length, printed[0], printed.at(-1)]).toEqual([200_000, "0       x", "199999  x"]);
});

import { existsSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import Database from "better-sqlite3";
import { expect, test } from "vitest";
import { migrations } from "../../src/daemon/store/database/schema.js";
import { limits } from "../../src/limits.js";
import { bodySchema, frameSchemas } from "../../src/protocol/wire/frames.js";
import { parseSizeBytes } from "../../src/text/units.js";

const rowsOf = (page: string) =>
  readFileSync(page, "utf8")
    .split("\n")
    .filter((line) => line.startsWith("| `"));

test("the limits page gives every limit, with its value", () => {
  // The table under "The disk" lists files, and has three columns.
  const rows = rowsOf("docs/limits.md").filter((row) => row.split(" | ").length !== 3);
  const stated = rows.map((row) => {
    const [, name, value] = row.split("|").map((cell) => cell.replace(/[`,]/g, "").trim());
    return [name, parseSizeBytes(value)];
  });
  expect(Object.fromEntries(stated)).toEqual(limits);
});

test("the protocol page names every frame with its fields, and every table", () => {
  const rows = rowsOf("docs/protocol.md");
  const rowOf = (name) => rows.find((row) => row.split("|")[1].includes(`\`${name}\``));
  const bodies = bodySchema.options.map((body) => [body.shape.t.value, body]);
  for (const [type, { shape }] of [...Object.entries(frameSchemas), ...bodies]) {
    for (const field of Object.keys(shape).filter((name) => name !== "t"))
      expect(rowOf(type), type).toContain(`\`${field}\``);
  }
  const db = new Database(":memory:").exec(migrations.join(";"));
  for (const table of db.prepare("SELECT name FROM sqlite_schema WHERE type = 'table'").pluck().all())
    expect(rowOf(table), table).toBeDefined();
});

test("the README lists every page, and no page links to a file or a heading that is not there", () => {
  const pages = readdirSync("docs")
    .filter((name) => name.endsWith(".md"))
    .map((name) => `docs/${name}`);
  for (const page of pages) expect(readFileSync("README.md", "utf8")).toContain(`(${page})`);
  for (const page of ["README.md", "CONTRIBUTING.md", ...pages]) {
    const prose = readFileSync(page, "utf8").replace(/```.*?```|`[^`\n]*`/gs, "");
    for (const [, file, anchor] of prose.matchAll(/\]\((?!https?:)([^)#]*)#?([^)]*)\)/g)) {
      const path = file ? join(dirname(page), file) : page;
      expect(existsSync(path), `${page}: ${file}`).toBe(true);
      if (!anchor) continue;
      const headings = [...readFileSync(path, "utf8").matchAll(/^#+ (.*)/gm)];
      const anchors = headings.map(([, text]) =>
        text
          .toLowerCase()
          .replace(/[^\w -]/g, "")
          .replaceAll(" ", "-"),
      );
      expect(anchors, `${page}: ${file}`).toContain(anchor);
    }
  }
});

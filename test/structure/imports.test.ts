import { spawnSync } from "node:child_process";
import { copyFileSync, mkdirSync, readdirSync, writeFileSync } from "node:fs";
import { dirname, join, relative, resolve } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { tempDir } from "../support/cleanup.js";

// These tests plant imports in a scratch copy of the source tree, and see which of them the real linter accepts.
const sources = readdirSync("src", { recursive: true }).filter((path) => /\.tsx?$/.test(path));
const folders = [...new Set(sources.map(dirname))].filter((folder) => folder !== ".");
const topFiles = ["errors.ts", "command-line.ts"];
const parts = [...folders, ...topFiles, "new-folder"];
const packages = ["node:fs", "node:fs/promises", "node:net", "better-sqlite3", "ink", "react"];
const allowed = new Map();

const fileIn = (part) => join("src", topFiles.includes(part) ? part : join(part, "planted.ts"));

function specifier(from, to) {
  if (packages.includes(to)) return to;
  const path = relative(dirname(fileIn(from)), fileIn(to)).replace(/\.ts$/, ".js");
  return path.startsWith(".") ? path : `./${path}`;
}

beforeAll(() => {
  const scratch = tempDir();
  for (const config of ["biome.json", "biome-imports.jsonc"]) copyFileSync(config, join(scratch, config));
  const targets = [...parts, ...packages];
  for (const part of parts) {
    const file = join(scratch, fileIn(part));
    mkdirSync(dirname(file), { recursive: true });
    writeFileSync(file, targets.map((to) => `import "${specifier(part, to)}";\n`).join(""));
  }
  const { stdout, stderr, status } = spawnSync(
    resolve("node_modules/.bin/biome"),
    ["lint", "--vcs-enabled=false", "--reporter=github", "--max-diagnostics=none", "src"],
    { cwd: scratch, encoding: "utf8", maxBuffer: 2 ** 26 },
  );
  expect(status, stderr).toBe(1);
  const refusals = stdout.split("\n").filter((line) => /^::error title=\S*noRestrictedImports/.test(line));
  const refused = new Set(refusals.map((line) => /\/(src\/[^,]*,line=\d+)/.exec(line)[1]));
  for (const part of parts) {
    const accepted = targets.filter((to, i) => to !== part && !refused.has(`${fileIn(part)},line=${i + 1}`));
    allowed.set(part, accepted);
  }
});

/** The groups that can reach themselves, when each part is counted as the group that `groupOf` gives. */
function inCycles(groupOf) {
  const edges = [...allowed]
    .flatMap(([from, targets]) => targets.map((to) => [groupOf(from), groupOf(to)]))
    .filter(([from, to]) => from !== to);
  return [...new Set(parts.map(groupOf))].filter((start) => {
    const reached = new Set([start]);
    for (const group of reached) for (const [from, to] of edges) if (from === group) reached.add(to);
    return edges.some(([from, to]) => to === start && reached.has(from));
  });
}

const topFoldersUsedBy = (pattern) =>
  [...allowed]
    .filter(([from]) => pattern.test(from))
    .flatMap(([, targets]) => targets.filter((to) => folders.includes(to)).map((to) => to.split("/")[0]));

test.each([1, 2, 3])("the linter lets no folders import each other, %i deep", (depth) => {
  expect(inCycles((part) => part.split("/").slice(0, depth).join("/"))).toEqual([]);
});

test("the UI and the integrations can reach the daemon only through the client", () => {
  expect(new Set(topFoldersUsedBy(/^tui/))).toEqual(new Set(["tui", "client", "protocol", "text"]));
  expect(new Set(topFoldersUsedBy(/^integrations/))).toEqual(new Set(["client", "protocol", "text"]));
  expect(topFoldersUsedBy(/^cli\b/)).not.toContain("daemon");
});

test("the RDMA library knows nothing of chat, and neither does a folder that has no rule yet", () => {
  for (const part of ["rdma", "new-folder"]) {
    expect(allowed.get(part).filter((to) => parts.includes(to))).toEqual([]);
  }
});

test.each(["text", "protocol/model", "protocol/wire", "protocol/api", "daemon/replication", "tui/state"])(
  "%s can do no I/O",
  (folder) => {
    const io = ["node:fs", "node:fs/promises", "node:net", "better-sqlite3", "client"];
    expect(allowed.get(folder).filter((to) => io.includes(to))).toEqual([]);
  },
);

test("the UI's state cannot import the view", () => {
  const view = ["ink", "react", "tui", "tui/components", "tui/hooks"];
  expect(allowed.get("tui/state").filter((to) => view.includes(to))).toEqual([]);
  expect(allowed.get("tui/components")).toContain("tui/state");
});

import { execFileSync, spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { commands } from "../../src/cli/command-table.js";
import { tempDir } from "../support/cleanup.js";
import { Program } from "../support/program.js";
import { shell } from "./installation.js";

// test/lab/service.test.ts installs the package and runs it.
const tree = tempDir();
let deb = "";

beforeAll(async () => {
  deb = (await shell(`npm run --silent deb -- ${tempDir()}`, ".")).trim();
  await shell(`dpkg-deb --extract ${deb} ${tree}`, ".");
});

test("it depends on no Node, compiler or RDMA package", async () => {
  const field = (name: string) => execFileSync("dpkg-deb", ["--field", deb, name], { encoding: "utf8" });
  expect(field("Depends")).toContain("libc6");
  expect(field("Depends")).not.toMatch(/nodejs|g\+\+|cmake|rdma|verbs/);
  expect(field("Recommends")).toMatch(/libibverbs1.*librdmacm1.*ibverbs-providers/);
});

test("every file belongs to root, and everyone may read it", async () => {
  const lines = (await shell(`dpkg-deb --contents ${deb}`, ".")).trim().split("\n");
  expect(lines.filter((line) => !/^(l.{9}|.rw.r-.r-.) root\/root /.test(line))).toEqual([]);
});

test("every module loads from the packaged files alone", async () => {
  const home = join(tree, "usr/lib/rdma-chat");
  // Ink's debugger is packed into a file of its own, which is never loaded.
  const script = `import { readdirSync } from "node:fs";
    const files = readdirSync("dist/src", { recursive: true }).filter((file) => /(?<!main|worker|devtools)\\.js$/.test(file));
    for (const file of files) await import("./dist/src/" + file);
    console.log(files.join());`;
  const node = new Program(join(home, "node/bin/node"), ["--input-type=module", "-e", script], { cwd: home });
  expect(await node.exited).toMatchObject({ status: 0, stderr: "", stdout: expect.stringContaining("tui/") });
});

test("each program and command has a manual page that man shows without a warning", () => {
  const pages = ["rdma-chat", "rdma-chatd", ...Object.keys(commands).map((name) => `rdma-chat-${name}`)];
  for (const page of pages) {
    const flags = ["--warnings", "--manpath", join(tree, "usr/share/man"), page];
    const { status, stdout, stderr } = spawnSync("man", flags, { encoding: "utf8" });
    expect({ page, status, stderr }).toEqual({ page, status: 0, stderr: "" });
    expect(stdout).toMatch(/SYNOPSIS.*--help/s);
  }
});

test.each([
  ["bash", "bash-completion/completions/rdma-chat"],
  ["zsh", "zsh/vendor-completions/_rdma-chat"],
  ["fish", "fish/vendor_completions.d/rdma-chat.fish"],
])("the completion for %s is where that shell looks", async (name, path) => {
  const expected = await shell(`node bin/rdma-chat.js completion ${name}`, ".");
  expect(readFileSync(join(tree, "usr/share", path), "utf8")).toBe(expected);
});

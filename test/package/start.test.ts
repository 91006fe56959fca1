import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { tempDir } from "../support/cleanup.js";
import { leftoversIn } from "../support/leftovers.js";
import { keys, Terminal } from "../support/terminal.js";
import { freshClone, shell, shellEnv, tryShell } from "./installation.js";

let clone = "";

beforeAll(async () => {
  clone = await freshClone();
});

test("in a fresh clone, npm start builds, prints one exchange and leaves nothing running", async () => {
  const TMPDIR = tempDir();
  const stdout = await shell("npm start", clone, { TMPDIR });
  expect(stdout).toMatch(/linked over (TCP|RDMA).*Hello from node1.*@node2.*\[script\]/s);
  expect(leftoversIn(TMPDIR)).toEqual([]);
});

test("set-up then has nothing to do", async () => {
  expect(await tryShell("npm run --silent setup", clone)).toMatchObject({
    status: 0,
    stdout: "",
    stderr: "",
  });
});

test("on a terminal, npm start opens the chat window, and the script answers", async () => {
  const TMPDIR = tempDir();
  const terminal = new Terminal(["npm", "start", "--prefix", clone], { env: { ...shellEnv, TMPDIR } });
  await terminal.see("I am a script");
  await terminal.enter("hello");
  await terminal.see("got your 5 bytes");
  terminal.write("/quit");
  await terminal.seeInput("/quit");
  terminal.write(keys.enter);
  expect(await terminal.exited).toBe(0);
  expect(leftoversIn(TMPDIR)).toEqual([]);
});

test("where it may not install packages, set-up prints the commands for apt and dnf", async () => {
  // A machine with no compiler and no package manager.
  const PATH = tempDir();
  const tools = await shell("type -P bash node cat dirname id", clone);
  for (const tool of tools.trim().split("\n")) symlinkSync(tool, join(PATH, tool.replace(/.*\//, "")));
  const { status, stderr } = await tryShell(`PATH=${PATH} bash scripts/setup.sh`, clone);
  expect(status).toBe(1);
  expect(stderr).toMatch(
    /apt-get install .*cmake make g\+\+ python3\n.*dnf install cmake make gcc-c\+\+ python3\n/,
  );
});

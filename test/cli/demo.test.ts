import { readdirSync, readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { availability } from "../../src/rdma/index.js";
import { tempDir, until } from "../support/cluster.js";
import { expectFailure, inTerminal, isAlive, launch, noDaemon, sh } from "./shell.js";

const childrenOf = (pid) =>
  readFileSync(`/proc/${pid}/task/${pid}/children`, "utf8").split(" ").filter(Boolean).map(Number);

function watched(flags) {
  const TMPDIR = tempDir();
  const demo = launch(noDaemon, ["rdma-chat", "demo", ...flags], { env: { TMPDIR }, input: "" });
  const daemons = until(() => childrenOf(demo.pid).length === 3 && childrenOf(demo.pid));
  const left = async () => [...(await daemons).filter(isAlive), ...readdirSync(TMPDIR)];
  return { demo, daemons, left };
}

test("without a terminal it prints one exchange, says what it runs over, and leaves nothing", async () => {
  const { demo, left } = watched(["--transport", "tcp"]);
  const { status, stdout, stderr } = await demo.exited;
  expect({ status, stderr }).toEqual({ status: 0, stderr: "" });
  expect(stdout).toMatch(
    /^Three daemons are linked over TCP.*\n.*@node1: Hello from node1\n.*@node2: \[script\] .* 16 bytes.* over TCP .*\n$/,
  );
  expect(await left()).toEqual([]);
});

test.each(["SIGTERM", "SIGKILL"])("%s leaves nothing either", async (signal) => {
  const { demo, daemons, left } = watched(["--transport", "tcp"]);
  await daemons;
  demo.signal(signal);
  await expect.poll(left, { timeout: 60_000 }).toEqual([]);
});

test.skipIf(availability().ok)(
  "with no RDMA it falls back and says why, unless RDMA was demanded",
  async () => {
    const { message } = availability();
    expect((await sh(noDaemon, "rdma-chat demo")).stdout).toContain(`over TCP on loopback. ${message}`);
    expectFailure(await sh(noDaemon, "rdma-chat demo --transport rdma"), 1, /RDMA/);
  },
);

test("on a terminal the window opens, and the script answers what is typed", async () => {
  const TMPDIR = tempDir();
  const terminal = inTerminal(noDaemon, "rdma-chat demo --transport tcp", { env: { TMPDIR } });
  const type = (keys) => terminal.child.stdin.write(keys);
  await terminal.waitFor(/I am a script on node2/);
  type("knock");
  await terminal.waitFor(/knock/);
  type("\r");
  await terminal.waitFor(/node2 got your 5 bytes/);
  type("/quit");
  await terminal.waitFor(/knock.*got your.*\/quit/s);
  type("\r");
  expect((await terminal.exited).status).toBe(0);
  expect(readdirSync(TMPDIR)).toEqual([]);
});

import { beforeAll, expect, test } from "vitest";
import { startNode } from "../support/cluster.js";
import { expectFailure, startShell, textsOf } from "./shell.js";

const runaway = `${"a".repeat(40)}!`;
let node;
beforeAll(async () => {
  node = await startNode();
});

const tail = (room, ...args) => node.run(["tail", room, "--all", "--json", ...args]);

test("--match sees the visible text, and --json prints the exact text", async () => {
  const coloured = "\x1b[31mERROR\x1b[0m disk";
  for (const text of ["ERROR\rfine!", coloured]) await node.send("#colour", text);
  expect(textsOf(await tail("#colour", "--match", "^ERROR", "-c", "1"))).toEqual([coloured]);
});

test("lookarounds and back-references work with -i", async () => {
  for (const text of ["link up up", "link down", "LINK Down down"]) await node.send("#links", text);
  const outcome = await tail("#links", "-i", "--match", String.raw`(?<=link )(?!up)(\w+) \1`, "-c", "1");
  expect(textsOf(outcome)).toEqual(["LINK Down down"]);
});

test("a message on which the pattern runs away is skipped with a warning", async () => {
  const { id } = await node.send("#skip", runaway);
  await node.send("#skip", "only words");
  const outcome = await tail("#skip", "-i", "--match", String.raw`^(\w+\s?)+$`, "-c", "1");
  expect(textsOf(outcome)).toEqual(["only words"]);
  expect(outcome).toMatchObject({ status: 0, stderr: expect.stringContaining(`Skipped message ${id}`) });
});

test("--timeout holds through a backlog of such messages", async () => {
  const client = await node.connect();
  await Promise.all(Array.from({ length: 500 }, () => client.send("#backlog", runaway)));
  const outcome = await tail("#backlog", "-i", "--match", String.raw`^(\w+\s?)+$`, "--timeout", "900ms");
  expectFailure(outcome, 4, /Timed out after 900ms/);
});

test("--timeout holds when nothing reads the output", async () => {
  await node.send("#stalled", "x".repeat(1_000_000));
  const shell = startShell(
    node,
    "{ rdma-chat tail stalled --all --timeout 1s; echo status $? >&2; } | sleep 600",
  );
  await expect.poll(() => shell.stderr, { timeout: 60_000 }).toMatch(/Timed out.*\nstatus 4/);
});

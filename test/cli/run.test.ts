import { readFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { startCluster, startNode, tempDir } from "../support/cluster.js";
import { expectFailure, inTerminal, launch, sh, silent } from "./shell.js";

let a;
let b;
beforeAll(async () => {
  [a, b] = (await startCluster(2)).nodes;
});

/** Read on the other node with no waiting, since run itself has waited. */
const notice = async () => (await b.history("#jobs")).at(-1);

test("stdin, other descriptors and the command's own options pass through", async () => {
  const cwd = tempDir();
  const script =
    "echo in | rdma-chat run jobs --label copy -- bash -c 'cat - $1; echo three >&3; echo $0' --help <(echo sub) 3>three";
  expect(await sh(a, script, { cwd, env: { SLURM_JOB_ID: "42" } })).toEqual({
    ...silent,
    stdout: "in\nsub\n--help\n",
  });
  expect(readFileSync(join(cwd, "three"), "utf8")).toBe("three\n");
  expect(await notice()).toMatchObject({
    level: "info",
    text: expect.stringMatching(/^done \(exit 0\) after \S+: copy \[job 42\]$/),
  });
});

test("the command gets none of Node's own descriptors", async () => {
  const listing = "sh -c 'ls /proc/$$/fd'";
  expect((await sh(a, `rdma-chat run jobs -- ${listing}`)).stdout).toBe((await sh(a, listing)).stdout);
});

test("--tail keeps the streams apart and whole, and sends the last lines readably", async () => {
  const outcome = await a.run([
    "run",
    "--tail",
    "2",
    "jobs",
    "--",
    "sh",
    "-c",
    "seq 100000; echo oops >/dev/stderr",
  ]);
  expect([outcome.stdout.length, outcome.stderr]).toEqual([588_895, "oops\n"]);
  const script = String.raw`rdma-chat run --tail 2 jobs -- sh -c 'echo 1; echo 2 >&2; printf "9%%\r\033[32m100%%\r\n"' 2>&1`;
  await sh(a, script);
  expect((await notice()).text.split("\n").slice(1)).toEqual(["2", "100%"]);
});

test("--tail shows nested progress bars as they ended, however long they ran", async () => {
  // This is how tqdm draws a bar inside a bar, and then clears the inner one.
  const inner = (step) => `\n\rbatch: ${step}%|██▌       | ${step}/100 [00:00<00:00, 889.00it/s]\x1b[A`;
  const epoch = (number) =>
    `${Array.from({ length: 100 }, (_, step) => inner(step)).join("")}\n\r${" ".repeat(60)}\x1b[A\repoch: ${number}/200`;
  const bars = Array.from({ length: 200 }, (_, number) => epoch(number + 1)).join("");
  const input = `loading data\n\repoch: 0/200${bars}\naccuracy 0.93\n`;
  const outcome = await a.run(["run", "--tail", "8", "jobs", "--", "cat"], { input });
  expect(outcome.stdout === input).toBe(true);
  expect((await notice()).text.split("\n").slice(1)).toEqual([
    "loading data",
    "epoch: 200/200",
    "accuracy 0.93",
  ]);
});

test("--tail does not wait for the command's background processes, or for a reader that has gone", async () => {
  expect(await sh(a, "rdma-chat run --tail 1 jobs -- sh -c 'sleep 600 & echo left'")).toEqual({
    ...silent,
    stdout: "left\n",
  });
  expect(await sh(a, "rdma-chat run --tail 1 jobs -- yes | head -1")).toEqual({
    ...silent,
    status: 141,
    stdout: "y\n",
  });
});

test.each(["SIGTERM", "SIGINT", "SIGUSR1"])(
  "%s reaches the command, which decides the status",
  async (signal) => {
    const script = `trap 'exit 9' ${signal.slice(3)}; echo ready; while :; do sleep 0.05; done`;
    const run = launch(a, ["rdma-chat", "run", "jobs", "--", "sh", "-c", script]);
    await run.waitFor(/ready/);
    run.signal(signal);
    expect(await run.exited).toMatchObject({ status: 9, stderr: "" });
  },
);

test("a command killed by a signal gives 128 plus the signal's number", async () => {
  expect((await a.run(["run", "jobs", "--", "sh", "-c", "kill -9 $$"])).status).toBe(137);
  expect((await notice()).text).toMatch(/^killed by SIGKILL \(exit 137\)/);
});

test("Ctrl-C ends the command, is reported, and ends the shell's loop", async () => {
  const loop = `exec bash -c 'for i in 1 2; do rdma-chat run jobs -- sh -c "echo round $i; exec sleep 600"; done'`;
  const terminal = inTerminal(a, loop);
  await terminal.waitFor(/round 1/);
  terminal.child.stdin.write("\x03");
  expect((await terminal.exited).stdout).not.toContain("round 2");
  expect((await notice()).text).toMatch(/^killed by SIGINT/);
});

test("a command that cannot start has the shell's status, and is reported", async () => {
  expectFailure(await a.run(["run", "jobs", "--", "/dev/null"]), 126, /permission denied/);
  expectFailure(await a.run(["run", "--tail", "1", "jobs", "--", "/nonexistent/x"]), 127, /not found/);
  expect(await notice()).toMatchObject({
    level: "error",
    text: expect.stringContaining("command not found"),
  });
});

test("a refused target, no peer, or a stopped daemon never changes the status", async () => {
  const [lonely, stopped] = await Promise.all([startNode(), startNode()]);
  stopped.freeze();
  const run = (node, to) => node.run(["run", to, "--", "true"]);
  const outcomes = await Promise.all([run(a, "node9:"), run(lonely, "jobs"), run(stopped, "jobs")]);
  expectFailure(outcomes[0], 0, /notification failed.*node9/);
  expectFailure(outcomes[1], 0, /stays queued/);
  expectFailure(outcomes[2], 0, /gave no answer/);
});

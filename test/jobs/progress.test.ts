import { expect, test } from "vitest";
import { newestFrame } from "../../src/text/progress-frame.js";
import { expectFailure, noDaemon, sh, silent, startShell } from "../cli/shell.js";
import { startNode, tempDir, until } from "../support/cluster.js";

const shows = (node, ...texts) => expect.poll(() => node.texts("#ops"), { timeout: 60_000 }).toEqual(texts);

test.each([
  ["one\ntwo\n\n", "two"],
  ["\r 10%|#   | 1/10\r100%|####| 10/10\n", "100%|####| 10/10"],
  ["\ra much longer frame\rshort", "short"],
  ["\router 1/2\n\rinner 3/9\x1b[A", "inner 3/9"],
  ["\x1b[32mgreen\x1b[0m\r\x1b[K", "green"],
  ["50%\b\b\b75%", "75%"],
  ["a\x00b\u202e", "a^@b<U+202E>"],
  [`${"x".repeat(5000)}end`, `…${"x".repeat(996)}end`],
  ["\r   \r\n", null],
])("frame %#", (output, frame) => {
  expect(newestFrame(output)).toBe(frame);
});

test("one message follows the output across a restart, and ends with the last frame", async () => {
  const node = await startNode({ keys: "local" });
  const job = node.spawn(["send", "ops", "--progress", "copy", "--level", "warn"]);
  job.child.stdin.write("\r 1%");
  await shows(node, "copy: 1%");
  await node.stop();
  job.child.stdin.write("\r 2%");
  await job.waitFor(/not being reported/);
  await node.start();
  await shows(node, "copy: 2%");
  job.child.stdin.end("\r99%\r100%\n");
  expect(await job.exited).toMatchObject({ status: 0, stdout: "\r 1%\r 2%\r99%\r100%\n" });
  expect(await node.history("#ops")).toMatchObject([{ text: "copy: 100%", level: "warn" }]);
});

test("updates are a second apart, however fast the frames come", async () => {
  const node = await startNode({ keys: "local" });
  const job = startShell(node, "seq 1 inf | rdma-chat send ops --progress >/dev/null");
  const times = [];
  for await (const { time } of await (await node.connect()).subscribe({ oldest: true }))
    if (times.push(Date.parse(time)) === 3) break;
  await job.kill();
  expect(Math.min(times[1] - times[0], times[2] - times[1])).toBeGreaterThanOrEqual(990);
});

test.each(["missing", "frozen", "refusing"])(
  "with a %s daemon, every byte passes and the status is the job's",
  async (fault) => {
    const node = fault === "missing" ? noDaemon : await startNode({ keys: "local" });
    if (fault === "frozen") node.freeze();
    const to = fault === "refusing" ? "@%no-such-group" : "ops";
    const script = `set -e; head -c 20M /dev/urandom >in; echo end >>in
    (rdma-chat run --progress --silent-for 1h --heartbeat 1m ${to} -- sh -c 'cat in; exit 7' >ran || echo $?) &
    cat in | rdma-chat send ${to} --progress | cmp - in
    wait; cmp in ran`;
    const outcome = await sh(node, script, { cwd: tempDir() });
    expect(outcome).toMatchObject({
      status: 0,
      stdout: "7\n",
      stderr: expect.stringMatching(/not being reported/),
    });
  },
);

test("the last frame reaches a daemon that was frozen when the job ended", async () => {
  const node = await startNode({ keys: "local" });
  const job = node.spawn(["send", "ops", "--progress"]);
  job.child.stdin.write("first\n");
  await shows(node, "first");
  job.child.stdin.write("second\n");
  await shows(node, "second");
  node.freeze();
  job.child.stdin.end("last\n");
  expect((await job.exited).status).toBe(0);
  node.thaw();
  await shows(node, "last");
});

test("a deleted message is replaced, and a signal to the pipeline lets the job finish", async () => {
  const node = await startNode({ keys: "local" });
  const job = node.spawn(["send", "ops", "--progress"]);
  job.child.stdin.write("working\n");
  await node.call("delete", { id: (await until(async () => (await node.history("#ops"))[0])).id });
  job.signal("SIGTERM");
  job.child.stdin.end("saved\n");
  expect(await job.exited).toEqual({ ...silent, stdout: "working\nsaved\n" });
  expect(await node.texts("#ops")).toEqual(["", "saved"]);
});

test("a reader that goes away ends it quietly, and a full disk does not", async () => {
  const node = await startNode({ keys: "local" });
  const closed = await sh(node, "yes | rdma-chat send ops --progress | head -1; echo $((PIPESTATUS[1]))");
  expect(closed).toEqual({ ...silent, stdout: "y\n0\n" });
  expectFailure(await sh(node, "echo a | rdma-chat send ops --progress >/dev/full"), 1, /Cannot copy/);
});

test("run --silent-for warns once, and says when the output resumes", async () => {
  const node = await startNode({ keys: "local" });
  const job = node.spawn(["run", "--silent-for", "1s", "--label", "job", "ops", "--", "head", "-1"]);
  await shows(node, "silent for 1s, with no output: job");
  job.child.stdin.end("awake\n");
  expect(await job.exited).toEqual({ ...silent, stdout: "awake\n" });
  expect((await node.history("#ops")).map(({ level, text }) => `${level} ${text}`)).toEqual([
    "warn silent for 1s, with no output: job",
    expect.stringMatching(/^info output resumed after .* of silence: job$/),
    expect.stringMatching(/^info done /),
  ]);
});

test("a process that the job leaves in the background outlives run, and loses no output", async () => {
  const node = await startNode({ keys: "local" });
  // The second reader is slow, so that output is still waiting inside run when it hands the pipe over.
  const script = `set -e; mkfifo go
    { rdma-chat run --progress ops -- sh -c '(cat go; echo late >&2) & echo started'; echo ended; echo on >go; } | cat
    rdma-chat run --progress ops -- sh -c 'seq 3000000 &' | (sleep 1; cmp - <(seq 3000000))`;
  expect(await sh(node, script, { cwd: tempDir() })).toEqual({
    ...silent,
    stdout: "started\nended\non\n",
    stderr: "late\n",
  });
});

import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { chatBin, startNode, tempDir, until } from "../support/cluster.js";
import { littleGarbage } from "../support/program.js";
import { expectFailure, memoryBytes, noDaemon, sh, silent, textsOf } from "./shell.js";

// Mistakes that notification tools commonly make when shell scripts call them.

let node;
beforeAll(async () => {
  node = await startNode();
});

test("a while-read loop sends every line, because send leaves stdin alone", async () => {
  const loop = 'while read l; do rdma-chat send loop "$l"; done';
  expect(await sh(node, loop, { input: "one\ntwo\nthree\n" })).toEqual(silent);
  expect(await sh(node, loop.replace("loop", "loop --"), { input: "-\nfive\n" })).toEqual(silent);
  expect(await node.texts("#loop")).toEqual(["one", "two", "three", "-", "five"]);
});

test("piped text is sent unchanged, with stdout on /dev/null and with cron's bare environment", async () => {
  const bare = `env -i LANG=C "${process.execPath}" "${chatBin}" --socket "$RDMA_CHAT_SOCKET"`;
  const script = `echo hi | rdma-chat send cron >/dev/null && echo Grüße | ${bare} send cron >/dev/null && ${bare} send cron Grüße <&- >&-`;
  expect(await sh(node, script)).toEqual(silent);
  expect(await node.texts("#cron")).toEqual(["hi", "Grüße", "Grüße"]);
});

test("text that starts with a dash is sent after --, and without it the error says so", async () => {
  expect(await sh(node, "rdma-chat send weather -- -5 degrees")).toEqual(silent);
  expectFailure(await sh(node, "rdma-chat send weather -5 degrees"), 2, /Put -- before/);
  expect(await node.texts("#weather")).toEqual(["-5 degrees"]);
});

test("a target that the shell took for a comment is explained", async () => {
  expectFailure(await sh(node, "rdma-chat send #ops hi"), 2, /# starts a shell comment/);
});

test("the same text twice at once is two messages", async () => {
  await Promise.all([node.send("#twice", "same"), node.send("#twice", "same")]);
  await node.run(["send", "twice", "--lines"], { input: "same\nsame\n" });
  expect(await node.texts("#twice")).toEqual(["same", "same", "same", "same"]);
});

test("a job log with CRLF, colours and progress bars reads well", async () => {
  const input = "\x1b[1;32mstart\x1b[0m\r\n 10%\r 60%\r\x1b[K100%\r\ndone\r\n";
  await node.run(["send", "joblog"], { input });
  const { stdout } = await node.run(["history", "joblog"]);
  expect(stdout).toMatch(/^[\d-]+ [\d:]+ #joblog \S+@node1: start\n {4}\| 100%\n {4}\| done\n$/);
});

test("tail ends quietly with its reader, even with nothing more to write", async () => {
  await node.send("#head", "only");
  const outcome = await sh(node, "rdma-chat tail head -n 1 | head -1");
  expect(outcome).toEqual({ ...silent, stdout: expect.stringMatching(/: only\n$/) });
});

test("history ends quietly with its reader", async () => {
  await Promise.all(Array.from({ length: 500 }, (_, index) => node.send("#long", `${index} `.repeat(500))));
  const outcome = await sh(node, "rdma-chat history long --all | head -1");
  expect(outcome).toEqual({ ...silent, stdout: expect.stringMatching(/^.*: 0 0 .*\n$/) });
});

test("tail resumes across restarts with no gap and no repeat", async () => {
  const own = await startNode();
  await own.send("#ops", "0");
  const tail = own.spawn(["tail", "ops", "-n", "1", "--count", "4", "--json"]);
  await tail.waitFor(/"text":"0"/);
  tail.signal("SIGSTOP");
  await own.restart();
  await own.send("#ops", "1");
  await own.send("#ops", "2");
  tail.signal("SIGCONT");
  await tail.waitFor(/"text":"2"/);
  await own.kill();
  await own.start();
  await own.send("#ops", "3");
  expect(await tail.exited).toMatchObject({ status: 0, stderr: "" });
  expect(textsOf(tail)).toEqual(["0", "1", "2", "3"]);
});

test("a reader that stops reading costs no memory, and later gets everything", async () => {
  const own = await startNode({ env: littleGarbage });
  const [count, filler] = [800, "x".repeat(256 * 1024)];
  const tail = own.spawn(["tail", "--all", "--json", "--count", `${count}`], { env: littleGarbage });
  const numbers = [];
  let partial = "";
  tail.child.stdout.removeAllListeners("data").on("data", (text) => {
    const lines = (partial + text).split("\n");
    partial = lines.pop();
    numbers.push(...lines.map((line) => Number.parseInt(JSON.parse(line).text, 10)));
  });
  const send = async (from, to) => {
    for (let at = from; at < to; at += 10) {
      await Promise.all(
        Array.from({ length: 10 }, (_, index) => own.send("#flood", `${at + index} ${filler}`)),
      );
    }
  };
  // The first part lets both heaps reach their working size.
  await send(0, 200);
  await until(() => numbers.length === 200);
  tail.child.stdout.pause();
  const before = [own.pid, tail.pid].map((pid) => memoryBytes(pid, "VmRSS"));
  await send(200, count);
  const grown = [own.pid, tail.pid].map((pid, at) => memoryBytes(pid, "VmRSS") - before[at]);
  expect(Math.max(...grown)).toBeLessThan((600 * filler.length) / 2);
  tail.child.stdout.resume();
  expect((await tail.exited).status).toBe(0);
  expect(numbers).toEqual(Array.from({ length: count }, (_, index) => index));
});

test("run passes on the output and the status, with a daemon and with none", async () => {
  const script = "rdma-chat run jobs -- sh -c 'echo x; exit 7'";
  const alone = await startNode({ keys: "local" });
  expect(await sh(alone, script)).toEqual({ ...silent, status: 7, stdout: "x\n" });
  expect(await alone.history("#jobs")).toMatchObject([
    {
      level: "error",
      text: expect.stringMatching(/^failed \(exit 7\) after [\d.]+m?s: sh -c 'echo x; exit 7'/),
    },
  ]);
  const outcome = await sh(noDaemon, script);
  expectFailure(outcome, 7, /notification failed/);
  expect(outcome.stdout).toBe("x\n");
});

test("an untidy host file gives each host once, on the default port", async () => {
  const cwd = tempDir();
  writeFileSync(
    join(cwd, "hosts"),
    "\ufeff# rack 1\r\ngpu01 slots=8\r\n\r\ngpu02:4\r\ngpu01\r\ngpu03 # spare\r\n",
  );
  const { status, stdout } = await sh(
    noDaemon,
    "rdma-chatd --check --insecure --state-dir . --peers-file hosts",
    { cwd },
  );
  expect([status, stdout.match(/gpu[\w:]+/g)]).toEqual([0, ["gpu01:7471", "gpu02:7471", "gpu03:7471"]]);
});

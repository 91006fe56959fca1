import { existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import type { CommandLine } from "../../src/cli/check-hosts/agent-command.js";
import { daemonsStep } from "../../src/cli/check-hosts/daemon-steps.js";
import { Host } from "../../src/cli/check-hosts/host.js";
import { Step } from "../../src/cli/check-hosts/step.js";
import { availability } from "../../src/rdma/index.js";
import { version } from "../../src/version.js";
import { cleanUp, tempDir } from "../support/cleanup.js";
import { leftoversIn } from "../support/leftovers.js";
import { chatBin } from "../support/program.js";
import { until } from "../support/until.js";
import { expectFailure, jsonLines, launch, noDaemon } from "./shell.js";

const pathSteps = ["connect", "messages", "read-write", "daemons", "discovery", "speed", "perftest"];

/** Runs the check with a script in place of ssh. After `login`, the script runs the command on this machine. */
function check(args: string[], login = "") {
  const [cwd, TMPDIR, ssh] = [tempDir(), tempDir(), join(tempDir(), "ssh")];
  writeFileSync(ssh, `#!/bin/sh\n${login}\nexec sh -c "$2"\n`, { mode: 0o755 });
  const words = ["rdma-chat", "check-hosts", "--ssh", ssh, ...args];
  const program = launch(noDaemon, words, { cwd, env: { TMPDIR }, input: "" });
  const ended = program.exited.then((outcome) => ({
    ...outcome,
    get steps() {
      return Object.fromEntries(jsonLines(outcome).map((line) => [line.step, line]));
    },
    get report() {
      return readFileSync(join(cwd, readdirSync(cwd)[0]), "utf8");
    },
  }));
  return { program, ended, cwd, left: () => leftoversIn(TMPDIR) };
}

/** A login line that makes the host's first worker run `code` before anything else. */
function inFirstWorker(code: string) {
  const [preload, marker] = ["preload.cjs", "started"].map((name) => join(tempDir(), name));
  writeFileSync(
    preload,
    `const fs = require("node:fs"), marker = ${JSON.stringify(marker)};
    if (process.argv[1]?.endsWith("worker.js") && !fs.existsSync(marker)) { fs.writeFileSync(marker, ""); ${code} }`,
  );
  return { login: `export NODE_OPTIONS=--require=${preload}`, started: () => existsSync(marker) };
}
const block = "Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0)";

test.each([
  [[], /needs a HOST/],
  [["--", "-oProxyCommand=x"], /is not a host/],
  [["a; touch b"], /is not a host/],
  [["a", "--ssh", " "], /--ssh is empty/],
  [["a", "--address", "x", "--address", "y", "--address", "z"], /once for each/],
  [["a", "--timeout", "soon"], /not a duration/],
  [["a", "--report", "/nonexistent/report"], /no such file/],
  [["a", "--report", chatBin], /exists already/],
])("%j exits 2 and writes no report", async (args, words) => {
  const { ended, cwd } = check(args);
  expectFailure(await ended, 2, words);
  expect(readdirSync(cwd)).toEqual([]);
});

test("a host that refuses is reported as text, and this host is still examined", async () => {
  const { ended, left } = check(["far"], String.raw`printf 'denied\033[2J\nok    forged\n' >&2; exit 255`);
  const { status, stdout, report } = await ended;
  expect(status).toBe(1);
  for (const text of [stdout, report]) {
    expect(text).toMatch(
      /^fail {2}hosts +far: .* exited with status 255\.\n +denied\^\[\[2J\n +ok {4}forged$/m,
    );
    expect(text).toMatch(/^(ok|fail) +devices/m);
    expect(text).toMatch(/^skip {2}perftest +It needs both hosts/m);
  }
  expect(report).toMatch(/rdma-chat \d.*, Node \d.*\n.*kernel \d.*page size \d+\n.*memlock (\d+|unlimited)/);
  expect(stdout).toMatch(/8 skipped\. The report is in rdma-chat-check-\d{8}T\d{6}Z\.txt\n$/);
  expect(left()).toEqual([]);
});

test("--program is one word to the remote shell, and another release is refused", async () => {
  const program = join(tempDir(), "it's $(touch made) here");
  const answer = JSON.stringify({ id: 1, result: { version: "0.0.1", facts: [] } });
  writeFileSync(program, `#!/bin/sh\nread request; echo '${answer}'; read end\n`, { mode: 0o755 });
  const { ended, cwd } = check(["far", "--program", program, "--json"]);
  expect((await ended).steps.hosts.text).toBe(`far has release "0.0.1". Install ${version} there too.`);
  expect(readdirSync(cwd)).toHaveLength(1);
});

describe.skipIf(availability().ok)("with no RDMA", () => {
  test("it says why for each host, whatever a login script prints", async () => {
    const { ended, left } = check(["one", "two", "--json"], `printf 'Welcome\\n{"id":"x"}\\nno newline'`);
    const { status, steps } = await ended;
    expect(status).toBe(1);
    expect(steps.hosts.status).toBe("ok");
    expect(steps.devices).toMatchObject({
      status: "fail",
      text: expect.stringMatching(/^one: .*RDMA.*\ntwo: /),
    });
    expect(steps.addresses.text).toBe("one has no active RDMA port with an IP address.");
    expect(pathSteps.map((name) => steps[name].status)).toEqual(pathSteps.map(() => "skip"));
    expect(left()).toEqual([]);
  });

  test.each([
    ["hangs", block, /did not finish in 15s\. It was waiting for far to answer "adapters"/],
    ["crashes", 'console.error("last words"); process.kill(process.pid, 9)', /far: .*SIGKILL\.\nlast words/],
  ])("a step that %s is reported, and the next one runs", async (_, code, words) => {
    const flags = ["--address", "127.0.0.1", "--timeout", "15s", "--json"];
    const { program, ended, left } = check(["far", ...flags], inFirstWorker(code).login);
    await program.waitFor(/"step":"connect".*\n/);
    program.signal("SIGTERM");
    const { steps } = await ended;
    expect(steps.devices).toMatchObject({ status: "fail", text: expect.stringMatching(words) });
    expect(steps.connect).toMatchObject({ status: "fail", text: expect.stringMatching(/^far: .*\[E[A-Z]+/) });
    expect(left()).toEqual([]);
  });
});

test.each(["Ctrl-C", "SIGKILL"])("%s during a hung step leaves nothing on either host", async (how) => {
  const { login, started } = inFirstWorker(block);
  const { program, ended, left } = check(["far"], login);
  await until(started);
  expect(left()).not.toEqual([]);
  if (how === "SIGKILL") program.signal("SIGKILL");
  else process.kill(-program.pid, "SIGINT");
  const { status, report } = await ended;
  expect(report).toMatch(/^ok +hosts/m);
  if (how === "Ctrl-C")
    expect([status, report]).toEqual([130, expect.stringMatching(/check was interrupted/)]);
  await expect.poll(left, { timeout: 60_000 }).toEqual([]);
});

describe("the scratch daemons", () => {
  function localHost(name: string) {
    const folder = tempDir();
    const command: CommandLine = [
      "env",
      `TMPDIR=${folder}`,
      process.execPath,
      chatBin,
      "check-hosts",
      "--agent",
    ];
    const host = new Host(name, command);
    cleanUp(() => host.close(true));
    return { host, address: "127.0.0.1", folder };
  }

  test("link, and carry a message and a file each way", async () => {
    const [a, b] = [localHost("a"), localHost("b")];
    const never = new AbortController().signal;
    const outcome = await new Step(100_000).run("daemons", (step) => daemonsStep(step, [a, b], "tcp"), never);
    expect(outcome).toMatchObject({
      status: "ok",
      text: expect.stringMatching(/over TCP.*each way unchanged/),
    });
  });

  test("explain a failure to start, notice changed data, and go with a killed agent", async () => {
    const { host, folder } = localHost("a");
    const key = Buffer.alloc(32, 7).toString("base64");
    await expect(host.call("startDaemon", { key, flags: ["--tos", "999"] })).rejects.toThrow(
      /^a: The scratch daemon exited with status 2\.\n.*999/,
    );
    await host.call("startDaemon", { key, flags: ["--no-listen"] });
    const [scratch] = readdirSync(folder);
    const socket = readdirSync(join(folder, scratch), { recursive: true }).find((path) =>
      path.endsWith("sock"),
    );
    const words = ["rdma-chat", "send", "general", "hello", "--json"];
    const [{ id }] = jsonLines(await launch({ socket: join(folder, scratch, socket) }, words).exited);
    await expect(host.call("checkSample", { id, textHash: "0", fileHash: "0" })).rejects.toThrow(
      "arrived changed",
    );

    const agent = leftoversIn(folder)
      .flatMap((path) => /^\/proc\/(\d+)/.exec(path)?.[1] ?? [])
      .find((pid) => readFileSync(`/proc/${pid}/cmdline`, "utf8").includes("--agent"));
    process.kill(Number(agent), "SIGKILL");
    await expect.poll(() => leftoversIn(folder), { timeout: 60_000 }).toEqual([]);
  });
});

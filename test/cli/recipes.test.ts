import { mkdirSync, readdirSync, readFileSync, statSync, symlinkSync, writeFileSync } from "node:fs";
import { userInfo } from "node:os";
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { startCluster, tempDir, until } from "../support/cluster.js";
import { codeOf } from "../support/docs.js";
import { jsonLines, launch, noDaemon, sh, silent, startShell } from "./shell.js";

const root = new URL("../..", import.meta.url).pathname;
const env = { USER: userInfo().username, RUN_ID: "7", SLURM_JOB_ID: "42" };
const me = `@${env.USER}`;

const recipes = codeOf("recipes.md");
const api = codeOf("api.md");
const tested = [];
let a;
let b;
beforeAll(async () => {
  [a, b] = (await startCluster(2)).nodes;
});

function recipe(title, run) {
  tested.push(title);
  test(title, () => run(recipes.get(title), { cwd: tempDir(), env }));
}

const program = (cwd, name, body) => writeFileSync(join(cwd, name), `#!/bin/sh\n${body}\n`, { mode: 0o755 });

/** As a user's project would, with the package installed and strict types. */
async function compile(cwd, source) {
  mkdirSync(join(cwd, "node_modules"));
  symlinkSync(root, join(cwd, "node_modules/rdma-chat"));
  symlinkSync(join(root, "node_modules/@types"), join(cwd, "node_modules/@types"));
  writeFileSync(join(cwd, "main.mts"), source);
  const flags = "--strict --skipLibCheck --module nodenext --target es2023 --types node";
  expect(await sh(a, `${root}/node_modules/.bin/tsc ${flags} main.mts`, { cwd })).toEqual(silent);
}

recipe("Tell me when my job ends", async ([code], options) => {
  program(options.cwd, "train.sh", "seq 30; exit 7");
  expect((await sh(a, code, options)).status).toBe(7);
  expect((await b.texts(me)).at(-1)).toMatch(
    /^failed \(exit 7\) after .*: \.\/train\.sh --epochs 3.*\n11\n.*\n30$/s,
  );
});

recipe("A progress line that updates in place", async ([wrapped, piped], options) => {
  program(options.cwd, "train.sh", "printf '\\r 50%%\\r100%%' >&2");
  expect(await sh(a, wrapped, options)).toEqual({ ...silent, stderr: "\r 50%\r100%" });
  expect(await sh(a, piped, options)).toEqual({ ...silent, stdout: "\r 50%\r100%" });
  await expect
    .poll(() => b.texts("#ops"), { timeout: 60_000 })
    .toEqual(["training [job 42]: 100%", expect.stringMatching(/^done /), "training: 100%"]);
});

recipe("Tell me if the nightly backup stops", async ([code], options) => {
  program(options.cwd, "backup.sh", "true");
  expect(await sh(a, code, options)).toEqual(silent);
  expect(await until(async () => (await b.call("heartbeats", {})).heartbeats[0])).toMatchObject({
    to: "#ops",
    name: "nightly-backup",
    withinMs: 25 * 3_600_000,
  });
});

// This one needs Slurm and ntfy, so test/interop/slurm.test.ts runs it.
tested.push("From sbatch to your phone");

recipe('Wait for "go" from another job', async ([wait, go], options) => {
  program(options.cwd, "stage2.sh", "echo started");
  const early = startShell(b, wait, options);
  await until(async () => (await b.call("who", {})).people.length > 0);
  await a.send("#run-7", "no go");
  expect(await sh(a, `${go}${go}`, options)).toEqual(silent);
  for (const outcome of [await early.exited, await sh(b, wait, options)])
    expect(outcome.stdout).toMatch(/^.*: go\nstarted\n$/);
  expect(await b.texts("#run-7")).toEqual(["no go", "go"]);
});

recipe("Ship a log", async ([ship, collect], options) => {
  const [a, b] = (await startCluster(2)).nodes;
  const [log, copy] = [join(options.cwd, "job.log"), join(options.cwd, "copy.log")];
  const copied = () => until(() => readFileSync(copy, "utf8") === readFileSync(log, "utf8"));
  writeFileSync(log, "one\ntwo\n");
  const ends = [startShell(a, ship, options), startShell(b, collect, options)];
  await copied();
  await Promise.all([a.stop(), b.stop()]);
  writeFileSync(log, "three\n", { flag: "a" });
  await Promise.all([a.start(), b.start()]);
  await copied();
  expect(ends.map(({ running }) => running)).toEqual([true, true]);
});

recipe("Send a result file", async ([send, get], options) => {
  mkdirSync(join(options.cwd, "results"));
  writeFileSync(join(options.cwd, "results/loss"), "0.03");
  expect(await sh(a, send, options)).toEqual(silent);
  const cwd = tempDir();
  a.freeze();
  expect(await sh(b, get, { cwd, env }).finally(() => a.thaw())).toEqual(silent);
  expect(readFileSync(join(cwd, "results/loss"), "utf8")).toBe("0.03");
});

test("the recipes fail, and say why, when there is no daemon", async () => {
  const titles = ['Wait for "go" from another job', "Ship a log", "Send a result file"];
  for (const code of titles.flatMap((title) => recipes.get(title))) {
    const cwd = tempDir();
    mkdirSync(join(cwd, "results"));
    // A user's shell does not have pipefail on, unless the recipe sets it. The log ends here, which `tail -F` never does.
    const outcome = await sh(noDaemon, `set +o pipefail; touch job.log\n${code.replace(" -F", "")}`, {
      cwd,
      env,
    });
    expect(outcome.status, code).not.toBe(0);
    expect(outcome.stderr, code).toMatch(/^rdma-chat: /m);
  }
});

recipe("A Python client", async ([code]) => {
  expect(code.trimEnd().split("\n")).toHaveLength(10);
  const [a, b] = (await startCluster(2)).nodes;
  const client = launch(a, ["python3", "-c", code]);
  await client.waitFor(/@node1 'hello from Python'\n/);
  await b.send("#ops", "hello back");
  await client.waitFor(/@node2 'hello back'\n/);
  await a.stop();
  expect(await client.exited).toMatchObject({ status: 1, stderr: "The daemon closed the connection.\n" });
});

recipe("A bot in TypeScript", async ([code], { cwd }) => {
  const [a, b] = (await startCluster(2)).nodes;
  await compile(cwd, code);
  await launch(b, ["node", "main.mjs"], { cwd }).waitFor(/listening/);
  await b.stop();
  await a.send("#ops", "!load");
  await b.start();
  await until(async () => /: load \d+\.\d\d$/.test((await a.texts("#ops")).at(-1)));
});

recipe("Slurm: job mail as messages", async ([code], options) => {
  // Its stdin stays open, and must not be waited for.
  expect(await startShell(a, code, options).exited).toEqual(silent);
  expect((await a.history(me)).at(-1)).toMatchObject({
    level: "error",
    text: "Slurm job 42 (train) failed with exit code 7 after 2h 14m.",
  });
});

recipe("Slurm: a job on a node without the service", async ([makeToken, job], { cwd }) => {
  const [login1, login2] = (await startCluster(2, { args: ["--remote-clients"] })).nodes;
  const atHome = { ...env, HOME: cwd };
  expect(await sh(login1, makeToken, { cwd, env: atHome })).toEqual(silent);
  expect(statSync(join(cwd, ".rdma-chat-token")).mode & 0o777).toBe(0o600);
  const token = await until(async () => (await login2.call("token.list", {})).tokens[0]);
  expect(token).toMatchObject({ sendOnly: true, to: [me] });
  await login1.stop();

  program(cwd, "train.sh", "true");
  const script = job.replace("login1,login2", `${login1.address},${login2.address}`);
  expect(script).not.toMatch(/login/);
  expect(
    await sh(noDaemon, script, { cwd, env: { ...atHome, RDMA_CHAT_NATIVE_DIR: "/nonexistent" } }),
  ).toEqual(silent);
  expect(await login2.history(me)).toMatchObject([{ text: expect.stringMatching(/^done .*\[job 42\]$/) }]);
  expect(readdirSync(cwd).sort()).toEqual([".rdma-chat-token", "train.sh"]);
});

test("every recipe has a test", () => {
  expect(tested).toEqual([...recipes.keys()]);
});

test("the examples of the API page run", async () => {
  expect(jsonLines(await sh(a, api.get("The socket")[0]))).toMatchObject([
    { id: 1, result: { to: "#ops", text: "hi" } },
  ]);
  const cwd = tempDir();
  writeFileSync(join(cwd, "plot.png"), "pixels");
  await compile(cwd, api.get("The typed client")[0]);
  expect(await sh(a, "node main.mjs", { cwd })).toEqual({ ...silent, stdout: "still queued\n" });
  expect(readFileSync(join(cwd, "copy.png"), "utf8")).toBe("pixels");
});

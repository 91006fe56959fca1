import { readFileSync, writeFileSync } from "node:fs";
import { userInfo } from "node:os";
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { findToken } from "../../src/client/token.js";
import { expectFailure, jsonLines, noDaemon, sh, silent, textsOf } from "../cli/shell.js";
import { numbered } from "../daemon/probes.js";
import { tempDir, until } from "../support/cluster.js";
import { listOf, makeToken, remoteEnv, runRemote, spawnRemote, startServers } from "./servers.js";

const me = userInfo().username;
let nodes;
let token;
let sendOnly;
beforeAll(async () => {
  ({ nodes, token } = await startServers(2));
  sendOnly = (await makeToken(nodes, { sendOnly: true })).token;
});

function fileWith(content) {
  const path = join(tempDir(), "token");
  writeFileSync(path, content, { mode: 0o600 });
  return path;
}

test("the reading commands work, and options may come before the command and win over the variables", async () => {
  const run = (...args) => runRemote(nodes, token, args);
  const [{ id }] = jsonLines(await run("send", "#files", "--json", "--file", fileWith("bytes"), "a file"));
  expect((await run("get", id, "-o", "-")).stdout).toBe("bytes");
  expect(textsOf(await run("history", "#files", "--json"))).toEqual(["a file"]);
  expect((await run("__complete", "tail", "fil")).stdout).toBe("words\nfiles\n");
  const flags = ["--server", nodes[1].address, "--token-file", fileWith(`${token}\n`)];
  const { stdout } = await runRemote(nodes, sendOnly, [...flags, "status"], {
    env: { RDMA_CHAT_SOCKET: noDaemon.socket },
  });
  expect(stdout).toMatch(new RegExp(`^node +node2\n.*\nserver +${nodes[1].address}\n`, "s"));
});

test("a send-only token is enough for send, mail and their options, and not for reading", async () => {
  const script = `set -e
    rdma-chat send '#job' --once key --wait first
    echo data | rdma-chat send '#job' --file - --wait file
    printf 'one\\ntwo\\n' | rdma-chat send '#job' --lines --wait
    rdma-chat-mail -s mail '#job,${me}@node2,${me}@example.org'`;
  expect(await sh(noDaemon, script, { env: remoteEnv(nodes, sendOnly) })).toEqual(silent);
  const sent = (await nodes[0].history()).slice(-7).map(({ to, text }) => `${to} ${text}`);
  expect(sent).toEqual([
    "#job first",
    "#job file",
    "#job one",
    "#job two",
    "#job mail",
    `${me}@node2 mail`,
    `@${me} mail`,
  ]);
  expectFailure(await runRemote(nodes, sendOnly, ["tail"]), 1, /can only send/);
});

test("run gives the token neither to its command nor to the readers of its message", async () => {
  const cwd = tempDir();
  const path = fileWith(sendOnly);
  const script = `rdma-chat run --token-file /dev/fd/7 --tail 5 '#run' -- sh -c 'env >env; ls /proc/$$/fd >fds; cat ${path}; exit 5' ${sendOnly} 7<${path} 8</etc/passwd`;
  expect(await sh(noDaemon, script, { cwd, env: remoteEnv(nodes, undefined) })).toMatchObject({
    status: 5,
    stderr: "",
  });
  const [text] = await nodes[0].texts("#run");
  expect(text).toMatch(/^failed \(exit 5\).*\nrct_\w{12}_…$/);
  expect(text + readFileSync(join(cwd, "env"), "utf8")).not.toContain(sendOnly.slice(17, 33));
  const descriptors = readFileSync(join(cwd, "fds"), "utf8").split("\n");
  expect([descriptors.includes("7"), descriptors.includes("8")]).toEqual([false, true]);

  const outcome = await runRemote(nodes, undefined, [
    "run",
    "--token-file",
    join(cwd, "absent"),
    "ops",
    "--",
    "echo",
    "ran",
  ]);
  expect(outcome).toMatchObject({
    status: 0,
    stdout: "ran\n",
    stderr: expect.stringMatching(/no message will be sent. Cannot read/),
  });
});

test("a token file may be saved by any editor, and anything else is refused without being shown", async () => {
  const read = (content) => findToken({ tokenFile: fileWith(content) });
  for (const content of [
    token,
    `${token}\r\n`,
    `\ufeff${token}\n\n`,
    ` ${token} `,
    Buffer.from(`\ufeff${token}\r\n`, "utf16le"),
  ])
    expect(await read(content)).toBe(token);
  for (const content of ["", `${token}\n${token}\n`, JSON.stringify({ token }), token.repeat(100)]) {
    const error = await read(content).catch((error) => error);
    expect(error.code).toBe("invalid");
    expect(error.message).not.toContain("rct_");
  }
});

test.each([
  ["no token", () => [undefined, "who"], 2, /needs a token/],
  ["a token that was cut short", () => [token.slice(0, -1), "who"], 1, /not a token/],
  ["a token in place of its file", () => [undefined, "who", "--token-file", token], 2, /path of a file/],
  ["a token as an argument", () => [token, "who", token], 2, /does not expect the argument "rct_\w{12}_…"/],
  ["making a token", () => [token, "token", "create"], 1, /token cannot/],
  ["administering", () => [token, "admin", "log"], 1, /token cannot/],
  [
    "a command for this machine",
    () => [token, "completion", "bash", "--server", listOf(nodes)],
    2,
    /cannot use --server, because/,
  ],
])("%s gets a clear error", async (_, line, status, words) => {
  const [given, ...args] = line();
  const outcome = await runRemote(nodes, given, args);
  expectFailure(outcome, status, words);
  expect(outcome.stderr).not.toContain(token.slice(17, 33));
});

test("a token file with no server is not ignored", async () => {
  expectFailure(await nodes[0].run(["who", "--token-file", fileWith(token)]), 2, /A token is for a server/);
});

test("no line is lost or doubled when the server restarts under send --lines", async () => {
  const { nodes, token } = await startServers(2);
  const [a, b] = nodes;
  const texts = numbered("line", 3000);
  const tail = spawnRemote(nodes, token, ["tail", "#log", "--all", "--json"]);
  await until(async () => (await a.call("who", {})).people.length > 0);
  const lines = spawnRemote(nodes, token, ["send", "#log", "--lines"]);
  lines.child.stdin.write(`${texts.slice(0, 2500).join("\n")}\n`);
  await until(async () => (await a.call("status", {})).store.messages > 0);
  await a.restart();
  lines.child.stdin.end(texts.slice(2500).join("\n"));
  expect(await lines.exited).toEqual(silent);
  await a.waitForLinks(b);
  await a.call("send", { to: "#log", text: "end", wait: true });
  await until(() => tail.json.length > texts.length);
  const expected = [...texts, "end"].sort();
  expect((await b.texts()).sort()).toEqual(expected);
  expect(textsOf(tail).sort()).toEqual(expected);
});

test("tail and send --lines outlive a server, and a send says whether it may have been stored", async () => {
  const { nodes, token } = await startServers(2);
  const [a, b] = nodes;
  const tail = spawnRemote(nodes, token, ["tail", "#log", "--all", "--json"]);
  const lines = spawnRemote(nodes, token, ["send", "#log", "--lines", "--json", "--timeout", "1s"]);
  lines.child.stdin.write("one\n");
  await Promise.all([
    tail.waitFor(/"one"/),
    lines.waitFor(/"one"/),
    until(async () => (await b.texts()).length === 1),
  ]);
  const waiting = spawnRemote(nodes, token, ["send", "#ops", "--wait-for", "2", "waits"]);
  await until(async () => (await b.texts("#ops")).length === 1);

  // The line is written while the server is frozen, and the answer from the other one shows that time has passed.
  a.freeze();
  lines.child.stdin.write("unanswered\n");
  expect(await runRemote([b], token, ["send", "#log", "two"])).toEqual(silent);
  await a.kill();
  expectFailure(await waiting.exited, 3, new RegExp(`may have been stored on ${a.address}`));
  await lines.waitFor(/Line 2 may have been stored on/);
  lines.child.stdin.end("three\n");
  expect((await lines.exited).status).toBe(3);
  expect(await runRemote(nodes, token, ["send", "#log", "four"])).toEqual(silent);
  await tail.waitFor(/"four".*\n/);
  expect(textsOf(tail)).toEqual(["one", "two", "three", "four"]);
  expect(await b.texts("#ops")).toEqual(["waits"]);

  await b.stop();
  const outcome = await runRemote(nodes, token, ["send", "#log", "five"]);
  expectFailure(outcome, 3, new RegExp(`${a.address}.*${b.address}`));
  expect(outcome.stderr).not.toMatch(/stored/);
});

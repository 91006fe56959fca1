import { randomBytes } from "node:crypto";
import { existsSync, readdirSync, readFileSync, symlinkSync, truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { limits } from "../../src/limits.js";
import { canSwitchUser, startCluster, tempDir, until } from "../support/cluster.js";
import { expectFailure, inTerminal, jsonLines, sh, silent } from "./shell.js";

const content = randomBytes(1_500_000);
const source = join(tempDir(), "data.bin");
writeFileSync(source, content);
let a;
let b;
beforeAll(async () => {
  [a, b] = (await startCluster(2)).nodes;
});

async function share(...args) {
  const outcome = await a.run(["send", "files", "--json", "--wait", ...args]);
  expect(outcome.stderr).toBe("");
  return jsonLines(outcome)[0];
}

test("a file arrives identical, under its name, in a folder, or on stdout", async () => {
  const cwd = tempDir();
  const { id, file } = await share("--file", source, "the data");
  expect((await b.run(["history", "files", "-n", "1"])).stdout).toContain(
    `: the data\n    | [file data.bin, 1.4 MiB] rdma-chat get ${id}\n`,
  );
  expect(await b.run(["get", id], { cwd })).toEqual({ ...silent, stdout: "data.bin\n" });
  expect(readdirSync(cwd)).toEqual(["data.bin"]);
  expect(readFileSync(join(cwd, "data.bin")).equals(content)).toBe(true);
  const other = tempDir();
  expect(jsonLines(await b.run(["get", id, "-o", other, "--json"]))).toEqual([
    { id, path: join(other, "data.bin"), ...file },
  ]);
  expect((await sh(b, `rdma-chat get ${id} -o - | sha256sum`)).stdout).toContain(file.sha256);
  expect(await sh(b, `rdma-chat get ${id} -o - | head -c 0`)).toEqual(silent);
});

test("an empty file, a pipe and a file in /proc can be sent, and --file leaves stdin alone", async () => {
  const cwd = tempDir();
  const send = "rdma-chat send odd --file";
  const script = `: >empty; echo kept | { ${send} empty && ${send} <(echo pipe) && ${send} /proc/version && cat; }`;
  expect(await sh(a, script, { cwd })).toEqual({ ...silent, stdout: "kept\n" });
  const copies = (await a.history("#odd")).map(
    async ({ id }) => (await a.run(["get", id, "-o", "-"])).stdout,
  );
  expect(await Promise.all(copies)).toEqual(["", "pipe\n", readFileSync("/proc/version", "utf8")]);
});

test("get overwrites nothing without --force, and never writes through a symbolic link", async () => {
  const cwd = tempDir();
  const { id } = await share("--file", source);
  writeFileSync(join(cwd, "mine"), "mine");
  symlinkSync("elsewhere", join(cwd, "data.bin"));
  expectFailure(await b.run(["get", id], { cwd }), 2, /exists already.*--force/);
  expectFailure(await b.run(["get", id, "-o", "mine"], { cwd }), 2, /exists already/);
  expectFailure(await b.run(["get", id, "-o", "no/such"], { cwd }), 2, /no such file or folder/);
  expect(readFileSync(join(cwd, "mine"), "utf8")).toBe("mine");
  expect((await b.run(["get", id, "-o", "mine", "--force"], { cwd })).status).toBe(0);
  expect(readFileSync(join(cwd, "mine")).equals(content)).toBe(true);
  expect(readdirSync(cwd).sort()).toEqual(["data.bin", "mine"]);
});

test("the sender's name cannot choose where the file lands", async () => {
  const [cwd, outside] = [tempDir(), join(tempDir(), ".profile")];
  const { id } = await share("--file", source, "--name", `../..${outside}`);
  await b.run(["get", id], { cwd });
  expect([readdirSync(cwd), existsSync(outside)]).toEqual([["_profile"], false]);
});

test("a file past the limit, a message with no file, and a deleted file are clear errors", async () => {
  const cwd = tempDir();
  writeFileSync(join(cwd, "huge"), "");
  truncateSync(join(cwd, "huge"), limits.fileBytes + 1);
  expectFailure(await a.run(["send", "files", "--file", "huge"], { cwd }), 2, /over 2 GiB/);
  expectFailure(await a.run(["get", (await a.send("#files", "words")).id], { cwd }), 1, /has no file/);
  const { id } = await share("--file", source);
  await a.run(["delete", id]);
  expectFailure(await a.run(["get", id], { cwd }), 1, /deleted/);
});

test.runIf(canSwitchUser)("only a direct message's audience can get its file", async () => {
  const [{ id }] = jsonLines(await a.run(["send", "@bin", "--file", source, "--wait", "--json"]));
  const get = async (user) => b.run(["get", id, "-o", "/dev/null", "--socket", await b.socketAs(user)]);
  expectFailure(await get("nobody"), 1, /message/);
  expect((await get("bin")).status).toBe(0);
});

test("while the node with the file is down, get times out or is interrupted and leaves nothing; later it works", async () => {
  const cwd = tempDir();
  const [holder, other] = (await startCluster(2)).nodes;
  const [{ id }] = jsonLines(await holder.run(["send", "ops", "--file", source, "--json"]));
  await until(() => other.call("message", { id }));
  await holder.stop();
  expectFailure(await other.run(["get", id, "--timeout", "100ms"], { cwd }), 4, /No linked node/);
  const interrupted = other.spawn(["get", id], { cwd });
  await until(() => readdirSync(cwd).length > 0);
  interrupted.signal("SIGINT");
  expect([(await interrupted.exited).signal, readdirSync(cwd)]).toEqual(["SIGINT", []]);
  const patient = other.run(["get", id], { cwd });
  await holder.start();
  expect(await patient).toEqual({ ...silent, stdout: "data.bin\n" });
});

test("a terminal gets a progress bar, which is then cleared", async () => {
  const line = `rdma-chat get $(rdma-chat send files --file ${source} --json | jq -r .id)`;
  const { stdout } = await inTerminal(a, line, { cwd: tempDir() }).exited;
  const redraws = stdout.replaceAll("\x1b[1G", "\r");
  expect(redraws).toMatch(/\rsending \[#+-+\] \d+% of 1\.4 MiB.*\rsaving \[/s);
  expect(redraws.endsWith("\r\x1b[2Kdata.bin\r\n")).toBe(true);
});

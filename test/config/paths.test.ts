import { randomInt } from "node:crypto";
import {
  chmodSync,
  chownSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  symlinkSync,
} from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { choosePaths } from "../../src/daemon/config/paths.js";
import { userStateDir } from "../../src/protocol/api/default-paths.js";
import {
  canSwitchUser,
  cleanUp,
  daemonBin,
  Program,
  spawnChat,
  spawnDaemon,
  tempDir,
} from "../support/cluster.js";
import { fileWith } from "./files.js";

const unit = { STATE_DIRECTORY: "/var/lib/rdma-chat", RUNTIME_DIRECTORY: "/run/rdma-chat" };
const service = ["/var/lib/rdma-chat", "/run/rdma-chat/daemon.sock", true];
const own = ["/var/tmp/rdma-chat-1000", "/var/tmp/rdma-chat-1000/daemon.sock", false];
const modeOf = (path) => statSync(path).mode & 0o777;
const ready = /"event":"ready"/;

test.each([
  ["root", {}, 0, {}, service],
  ["the service", {}, 61_234, unit, service],
  ["the service on systemd 239", {}, 61_234, { RDMA_CHAT_RUNTIME_DIRECTORY: "/run/rdma-chat" }, service],
  ["a user", {}, 1000, { XDG_RUNTIME_DIR: "/run/user/1000", HOME: "/nfs/alice" }, own],
  [
    "a job under another unit",
    {},
    1000,
    { RUNTIME_DIRECTORY: "/run/slurm", STATE_DIRECTORY: "/var/lib/slurm" },
    own,
  ],
  ["a user's unit", {}, 1000, { RUNTIME_DIRECTORY: "/run/user/1000/rdma-chat" }, own],
  ["a user with --state-dir", { "state-dir": "/s" }, 1000, {}, ["/s", "/s/daemon.sock", false]],
  ["root with --state-dir", { "state-dir": "/s" }, 0, {}, ["/s", "/s/daemon.sock", true]],
  ["the service with a state-dir", { "state-dir": "/s" }, 61_234, unit, ["/s", service[1], true]],
])("%s gets the right paths", (_, values, uid, env, [stateDir, socket, socketOpen]) => {
  expect(choosePaths(values, uid, env)).toEqual({ stateDir, socket, socketOpen });
});

test("a state folder open to all, a file in its place, and a file in the socket's place are refused", async () => {
  const [open, file] = [tempDir(), fileWith("precious")];
  chmodSync(open, 0o777);
  const refusal = async (...args) => {
    const { status, stderr } = await spawnDaemon(args).exited;
    expect(status).toBe(2);
    return stderr;
  };
  expect(await refusal("--state-dir", open)).toMatch(/written by every user/);
  expect(await refusal("--state-dir", file)).toMatch(/is a file/);
  expect(await refusal("--state-dir", tempDir(), "--socket", file)).toMatch(/is not a socket/);
  expect(readFileSync(file, "utf8")).toBe("precious");
});

test.runIf(canSwitchUser)(
  "root can check the service's settings, but cannot run a daemon in its folder",
  async () => {
    const script = `mount -t tmpfs none /var/lib; install -d -o 63631 -m 700 /var/lib/rdma-chat; exec "$@"`;
    const run = (...args) =>
      new Program("unshare", ["--mount", "sh", "-ec", script, "sh", process.execPath, daemonBin, ...args])
        .exited;
    expect(await run("--check")).toMatchObject({ status: 0, stderr: "" });
    expect(await run()).toMatchObject({ status: 2, stderr: expect.stringContaining("belongs to uid 63631") });
  },
);

/** A user who exists for this test alone, so that their default folder is the test's own. */
function newUser() {
  const uid = randomInt(1_000_000, 2_000_000);
  const dir = userStateDir(uid);
  expect(existsSync(dir)).toBe(false);
  cleanUp(() => rmSync(dir, { recursive: true, force: true }));
  return { uid, dir };
}

test.runIf(canSwitchUser)("a user's daemon is private, and their client finds it with no flags", async () => {
  const { uid, dir } = newUser();
  const env = { XDG_RUNTIME_DIR: "/nonexistent", HOME: "/nonexistent", RDMA_CHAT_SOCKET: undefined };
  await spawnDaemon(["--name", "solo"], { user: uid, env }).waitFor(ready);
  expect(modeOf(dir)).toBe(0o700);
  const { stdout } = await spawnChat(["status", "--json"], { user: uid, env }).exited;
  expect(JSON.parse(stdout)).toMatchObject({ node: "solo", user: String(uid), security: "local" });
});

test.runIf(canSwitchUser)(
  "a user's default folder is refused if somebody else made it, or made it a link",
  async () => {
    const { uid, dir } = newUser();
    mkdirSync(dir);
    expect((await spawnDaemon([], { user: uid }).exited).stderr).toMatch(/belongs to uid 0/);
    rmSync(dir, { recursive: true });
    const elsewhere = tempDir();
    chownSync(elsewhere, uid, uid);
    symlinkSync(elsewhere, dir);
    expect((await spawnDaemon([], { user: uid }).exited).stderr).toMatch(/is a link/);
    expect(readdirSync(elsewhere)).toEqual([]);
  },
);

test.runIf(canSwitchUser).each(["000", "077"])(
  "under umask %s, root's socket is open and its store is not",
  async (umask) => {
    const state = join(tempDir(), "new", "state");
    const command = [`umask ${umask}; exec "$0" "$@"`, process.execPath, daemonBin, "--state-dir", state];
    await new Program("sh", ["-c", ...command]).waitFor(ready);
    const input = '{"jsonrpc":"2.0","id":1,"method":"send","params":{"to":"#ops","text":"hi"}}\n';
    const client = new Program("socat", ["-", `UNIX-CONNECT:${state}/daemon.sock`], { user: "nobody" });
    client.child.stdin.write(input);
    await client.waitFor(/"from":"nobody@/);
    const others = readdirSync(state).filter((name) => name !== "daemon.sock");
    expect(others).not.toEqual([]);
    expect(others.filter((name) => modeOf(join(state, name)) & 0o077)).toEqual([]);
  },
);

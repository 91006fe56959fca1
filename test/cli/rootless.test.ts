import { randomInt } from "node:crypto";
import { chownSync, copyFileSync, existsSync, rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { userStateDir } from "../../src/protocol/api/default-paths.js";
import {
  canSwitchUser,
  cleanUp,
  spawnChat,
  spawnDaemon,
  startNode,
  tempDir,
  until,
} from "../support/cluster.js";
import { isAlive, jsonLines, silent } from "./shell.js";

/** A job of a user who has no name, no home and no runtime folder. Its daemon is on the default paths. */
async function startJob(login) {
  const user = randomInt(1_000_000_000, 2_000_000_000);
  expect(existsSync(userStateDir(user))).toBe(false);
  cleanUp(() => rmSync(userStateDir(user), { recursive: true, force: true, maxRetries: 5 }));
  const key = join(tempDir(), "cluster.key");
  copyFileSync(login.keyFile, key);
  chownSync(key, user, user);
  const env = { RDMA_CHAT_SOCKET: undefined, HOME: "/nonexistent", XDG_RUNTIME_DIR: `/run/user/${user}` };
  const options = { user, env, input: "", cwd: "/" };
  const flags = ["--detach", "--no-listen", "--name", "gpu01", "--transport", "tcp", "--key-file", key];
  expect(await spawnDaemon([...flags, "--peer", login.address], options).exited).toMatchObject({ status: 0 });
  const chat = (...args) => spawnChat(args, options).exited;
  const [{ pid, listening }] = jsonLines(await chat("status", "--json"));
  cleanUp(() => isAlive(pid) && process.kill(pid, "SIGKILL"));
  expect(listening).toEqual([]);
  return { user, pid, chat };
}

test.runIf(canSwitchUser)(
  "a job's last message has been delivered when run returns, even if its daemon is then killed",
  async () => {
    const login = await startNode();
    const { user, pid, chat } = await startJob(login);
    expect(await chat("run", "jobs", "--", "true")).toEqual(silent);
    process.kill(pid, "SIGKILL");
    expect(await login.history("#jobs")).toMatchObject([{ from: `${user}@gpu01` }]);
  },
);

test.runIf(canSwitchUser)(
  "a user's daemon finds the config and key of `service install --user`",
  async () => {
    const [user, home] = [randomInt(1_000_000_000, 2_000_000_000), tempDir()];
    chownSync(home, user, user);
    const env = { HOME: home, XDG_CONFIG_HOME: undefined, RDMA_CHAT_CONFIG_DIR: undefined };
    const options = { user, env, input: "", cwd: "/" };
    const install = async () => (await spawnChat(["service", "install", "--user"], options).exited).stdout;
    expect(await install()).not.toContain("restart");
    expect(await install()).toContain("systemctl --user restart rdma-chatd");
    const check = async (...flags) => (await spawnDaemon(["--check", ...flags], options).exited).stdout;
    for (const file of ["config.toml", "cluster.key"])
      expect(await check()).toContain(`${home}/.config/rdma-chat/${file}`);
    expect(await check("--state-dir", join(home, "scratch"))).toMatch(/^# No config file was found/);
  },
);

test.runIf(canSwitchUser)("a message sent with no wait is handed over on SIGTERM", async () => {
  const login = await startNode();
  const { pid, chat } = await startJob(login);
  await chat("peers", "--expect", "1");
  expect(await chat("send", "jobs", "last words")).toEqual(silent);
  process.kill(pid, "SIGTERM");
  await until(() => !isAlive(pid));
  expect(await login.texts("#jobs")).toEqual(["last words"]);
});

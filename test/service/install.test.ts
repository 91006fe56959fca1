import { execFileSync, spawnSync } from "node:child_process";
import {
  appendFileSync,
  chmodSync,
  cpSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  realpathSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { tempDir } from "../support/cleanup.js";
import { canSwitchUser, chatBin, daemonBin, Program, spawnChat, spawnDaemon } from "../support/program.js";

const read = (path: string) => readFileSync(path, "utf8");
const modeOf = (path: string) => statSync(path).mode & 0o777;
const unitIn = (root: string) => join(root, "etc/systemd/system/rdma-chatd.service");

function install(root: string, bin = chatBin) {
  const words = [process.execPath, bin, "service", "install", "--root", root];
  return new Program("sh", ["-c", 'umask 077; exec "$@"', "sh", ...words]).exited;
}

async function installed() {
  const root = tempDir();
  expect(await install(root)).toMatchObject({ status: 0, stderr: "" });
  return root;
}

/** A copy of the command in a folder of that name. */
function copyIn(name: string) {
  const folder = join(tempDir(), name);
  for (const part of ["package.json", "bin", "dist/src", "systemd"]) {
    cpSync(part, join(folder, part), { recursive: true });
  }
  symlinkSync(realpathSync("node_modules"), join(folder, "node_modules"));
  return { folder, bin: join(folder, "bin/rdma-chat.js") };
}

function verify(words: string[], env = {}) {
  const { status, stdout, stderr } = spawnSync("systemd-analyze", ["verify", "--man=no", ...words], {
    encoding: "utf8",
    env: { ...process.env, ...env },
  });
  expect({ status, output: stdout + stderr }).toEqual({ status: 0, output: "" });
}

test("it writes a unit, a config and a key that the daemon accepts, and says what comes next", async () => {
  const root = tempDir();
  const { stdout } = await install(root);
  expect(stdout).toContain("systemctl enable --now rdma-chatd");
  expect(read(unitIn(root))).toContain(`ExecStart=${process.execPath} ${daemonBin}\n`);
  expect(read(unitIn(root))).not.toContain("/usr/bin/rdma-chat");
  const folder = join(root, "etc/rdma-chat");
  expect(["", "config.toml", "cluster.key"].map((name) => modeOf(join(folder, name)))).toEqual([
    0o755, 0o644, 0o600,
  ]);
  const flags = ["--check", "--state-dir", tempDir()];
  const check = await spawnDaemon(flags, { env: { RDMA_CHAT_CONFIG_DIR: folder } }).exited;
  expect(check).toMatchObject({ status: 0, stdout: expect.stringContaining(join(folder, "cluster.key")) });
});

test("a second run changes nothing", async () => {
  const root = await installed();
  appendFileSync(join(root, "etc/rdma-chat/config.toml"), 'peer = "gpu01"\n');
  const snapshot = () => execFileSync("find", [root, "-printf", "%p %i %s %T@\n"], { encoding: "utf8" });
  const before = snapshot();
  expect((await install(root)).stdout).toMatch(/up to date\n.*config.toml: kept\n.*cluster.key: kept\n/);
  expect(snapshot()).toBe(before);
});

test("an edited unit is kept beside the new one, every time", async () => {
  const root = await installed();
  const original = read(unitIn(root));
  for (const edit of ["# first", "# second"]) {
    writeFileSync(unitIn(root), edit);
    await install(root);
  }
  expect(["", ".old", ".old2"].map((end) => read(unitIn(root) + end))).toEqual([
    original,
    "# first",
    "# second",
  ]);
});

test("a masked unit stays masked", async () => {
  const root = tempDir();
  mkdirSync(join(unitIn(root), ".."), { recursive: true });
  symlinkSync("/dev/null", unitIn(root));
  expect((await install(root)).stdout).toContain("it is masked");
  expect(realpathSync(unitIn(root))).toBe("/dev/null");
});

test("systemd-analyze finds no fault in the units, and rates each 2.0 or less", async () => {
  const folder = join(unitIn(await installed()), "..");
  const units = readdirSync(folder);
  expect(units).toEqual(["rdma-chat-bridge.service", "rdma-chat-http.service", "rdma-chatd.service"]);
  verify(units.map((name) => join(folder, name)));
  for (const name of units) {
    const report = execFileSync("systemd-analyze", ["security", "--offline=true", join(folder, name)]);
    expect(Number(/Overall exposure level.*: ([\d.]+)/.exec(String(report))?.[1])).toBeLessThanOrEqual(2);
  }
});

test("--user writes under XDG_CONFIG_HOME, or else the home", async () => {
  const home = tempDir();
  for (const [XDG_CONFIG_HOME, base] of [
    [undefined, ".config"],
    [join(home, "other"), "other"],
  ]) {
    const { stdout } = await spawnChat(["service", "install", "--user"], {
      env: { HOME: home, XDG_CONFIG_HOME },
    }).exited;
    expect(stdout).toContain("systemctl --user enable --now rdma-chatd");
    expect(readdirSync(join(home, base, "rdma-chat"))).toEqual(["cluster.key", "config.toml"]);
    verify(["--user", join(home, base, "systemd/user/rdma-chatd.service")], { XDG_RUNTIME_DIR: tempDir() });
  }
});

test("without the right to write, it points to root and to --user", async () => {
  const root = tempDir();
  chmodSync(root, 0o555);
  const user = canSwitchUser ? "nobody" : undefined;
  const { status, stderr } = await spawnChat(["service", "install", "--root", root], { user }).exited;
  expect({ status, stderr }).toEqual({ status: 2, stderr: expect.stringMatching(/as root, or add --user/) });
});

test("a path with a space and a percent sign is quoted, and mounted where the service would not see it", async () => {
  const { folder, bin } = copyIn("my 100%");
  const root = tempDir();
  await install(root, bin);
  const written = folder.replace("%", "%%");
  expect(read(unitIn(root))).toContain(` "${written}/bin/rdma-chatd.js"\n`);
  expect(read(unitIn(root))).toContain(`BindReadOnlyPaths="${written}"\n`);
  verify([unitIn(root)]);
});

test.each([
  ["two\nlines", 0o755, /A unit cannot name/],
  ["private", 0o700, /private" is closed to other users/],
])("a copy in %j that the service could not run is refused before any write", async (name, mode, message) => {
  const { folder, bin } = copyIn(name);
  chmodSync(folder, mode);
  const root = tempDir();
  expect(await install(root, bin)).toMatchObject({ status: 2, stderr: expect.stringMatching(message) });
  expect(readdirSync(root)).toEqual([]);
});

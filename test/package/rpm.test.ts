import { appendFileSync, existsSync, readFileSync, statSync } from "node:fs";
import { join, resolve } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { tempDir } from "../support/cleanup.js";
import { freshClone, shell, tryShell } from "./installation.js";
import { basePackage, oldRoot } from "./rhel8.js";

let rpm = "";
let root = "";

beforeAll(async () => {
  rpm = (await shell(`npm run --silent rpm -- ${tempDir()}`, ".")).trim();
  root = await oldRoot();
});

/** rpm changes its root to run the package's scripts, so they run on glibc 2.28. */
const inRoot = (command: string) => `unshare --map-root-user ${command}`;
const rpmCommand = (words: string) => inRoot(`rpm --root ${root} --dbpath /var/lib/rpm ${words}`);
const runRpm = (words: string) => shell(rpmCommand(words), ".");
const installedVersion = () => shell(inRoot(`chroot ${root} /usr/bin/rdma-chat --version`), ".");
const settings = () =>
  ["config.toml", "cluster.key"].map((name) => readFileSync(join(root, "etc/rdma-chat", name), "utf8"));

/** The root has no systemd, so this makes it look as if one were running, and records what it is asked. */
async function systemctlCallsOf(words: string) {
  await shell(
    `mkdir -p run/systemd/system; : >calls
    printf '#!/bin/sh\\necho "$*" >>/calls\\n' | install /dev/stdin usr/bin/systemctl`,
    root,
  );
  await runRpm(words);
  return readFileSync(join(root, "calls"), "utf8").trim().split("\n");
}

test("it needs no Node, compiler or RDMA package", async () => {
  expect(rpm).toMatch(/\/rdma-chat-\d+\.\d+\.\d+-1\.\w+\.rpm$/);
  expect(await runRpm(`--query --requires --package ${rpm}`)).not.toMatch(/node|gcc-|cmake|rdma|verbs/);
  expect(await runRpm(`--query --recommends --package ${rpm}`)).toMatch(/libibverbs.*librdmacm/s);
});

test("it holds the same files as the Debian package", async () => {
  const deb = (await shell(`bash packaging/deb.sh ${tempDir()}`, ".")).trim();
  const folder = tempDir();
  await shell(
    `mkdir rpm; rpm2cpio ${rpm} | cpio --quiet -idD rpm; dpkg-deb --extract ${deb} deb
    mv deb/lib/systemd/system deb/usr/lib/systemd; rm -r deb/lib
    mv deb/usr/share/zsh/{vendor-completions,site-functions}`,
    folder,
  );
  expect(await tryShell("diff -rq --no-dereference deb rpm", folder)).toMatchObject({
    status: 0,
    stdout: "",
  });
});

// One node's life: each of these tests goes on from the one before.
test("an install creates a config and a private key, and starts nothing", async () => {
  expect((await tryShell(rpmCommand(`--install ${rpm}`), ".")).stderr).toContain("GLIBC_2.28");
  await runRpm(`--install ${await basePackage(root)}`);
  expect(await systemctlCallsOf(`--install ${rpm}`)).toEqual(["daemon-reload"]);
  expect(settings()).toEqual([readFileSync("systemd/config.toml", "utf8"), expect.stringMatching(/\S{44}/)]);
  expect(statSync(join(root, "etc/rdma-chat/cluster.key")).mode & 0o777).toBe(0o600);
  expect(existsSync(join(root, "etc/systemd/system/rdma-chatd.service"))).toBe(false);
  expect(await runRpm("--verify rdma-chat")).toBe("");
});

test("an upgrade keeps the config and the key, and restarts a running service", async () => {
  const clone = await freshClone();
  const newer = await shell(
    `ln -s '${resolve("node_modules")}' .; cp -a '${resolve("dist")}' .
    npm pkg set version=99.0.0-rc.1; echo 'export const version = "99.0.0-rc.1";' >dist/src/version.js
    node_modules/.bin/rolldown -c >/dev/null
    bash packaging/rpm.sh`,
    clone,
  );
  appendFileSync(join(root, "etc/rdma-chat/config.toml"), 'peer = "gpu[01-16]"\n');
  const before = settings();
  const calls = await systemctlCallsOf(`--upgrade ${newer.trim()}`);
  expect(calls.filter((call) => call !== "daemon-reload")).toEqual([
    "try-restart rdma-chatd.service rdma-chat-bridge.service rdma-chat-http.service",
  ]);
  expect(await installedVersion()).toContain("99.0.0-rc.1");
  expect(settings()).toEqual(before);
});

test("a removal stops and disables the service, and leaves only the config and the key", async () => {
  const before = settings();
  const wants = "etc/systemd/system/multi-user.target.wants";
  await shell(`mkdir -p ${wants}; ln -s /usr/lib/systemd/system/rdma-chatd.service ${wants}`, root);
  expect(await systemctlCallsOf("--erase rdma-chat")).toContain(
    "stop rdma-chat-bridge.service rdma-chat-http.service rdma-chatd.service",
  );
  expect(await shell("find . -name '*rdma-chat*'", root)).toBe("./etc/rdma-chat\n");
  expect(settings()).toEqual(before);
});

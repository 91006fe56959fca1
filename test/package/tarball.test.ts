import { readdirSync, readFileSync, renameSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { tempDir } from "../support/cleanup.js";
import { expectChat, shell, tryShell } from "./installation.js";
import { oldRoot, toolchain } from "./rhel8.js";

const home = "/home/alice/my tools";
let archive = "";
let root = "";
let top = "";
let asAlice: string[] = [];

beforeAll(async () => {
  archive = (await shell(`npm run --silent tarball -- ${tempDir()}`, ".")).trim();
  root = await oldRoot();
  top = join(root, home);
  await shell(`mkdir -p '${top}' work; tar -xzf ${archive} -C '${top}' --strip-components 1`, root);
  const enter = `mount --rbind /dev $0/dev; mount --rbind /proc $0/proc; mount --bind -o ro $0/home $0/home
    exec env -i "$(command -v unshare)" --map-user 1000 --map-group 1000 --root $0 --wd /work "$@"`;
  asAlice = ["unshare", "--map-root-user", "--mount", "sh", "-ec", enter, root];
});

const binaries = async () =>
  (await shell(`find lib -type f '(' -name '*.node' -o -name '*.so*' -o -name node ')'`, top))
    .trim()
    .split("\n");

const runAsAlice = (script: string) =>
  tryShell([...asAlice, "/bin/sh", "-ec", script].map((word) => `'${word}'`).join(" "), ".");

/** memlockBytes() is a call into the RDMA addon that needs no device. */
function callRdmaAddon(variables: string) {
  const script = 'import("./dist/src/rdma/index.js").then((rdma) => console.log(typeof rdma.memlockBytes()))';
  return runAsAlice(`cd "${home}/lib/rdma-chat"; ${variables} node/bin/node -e ${JSON.stringify(script)}`);
}

test("it has one top folder, with the three programs in bin", async () => {
  const folders = (await shell(`tar -tzf ${archive} | cut -d/ -f1 | uniq`, ".")).trim();
  expect(archive).toMatch(/\/rdma-chat-\d+\.\d+\.\d+-linux-\w+\.tar\.gz$/);
  expect(archive.endsWith(`/${folders}.tar.gz`)).toBe(true);
  expect(readdirSync(join(top, "bin"))).toEqual(["rdma-chat", "rdma-chat-mail", "rdma-chatd"]);
});

test("no binary needs a symbol version that is newer than glibc 2.28, GCC 8 or rdma-core 32", async () => {
  const newest = { GLIBC: "2.28", GLIBCXX: "3.4.25", CXXABI: "1.3.11", IBVERBS: "1.11", RDMACM: "1.3" };
  const files = await binaries();
  expect(files.filter((file) => file.endsWith(".node"))).toHaveLength(3);
  const symbols = await shell(`objdump -T ${files.join(" ")} | grep -F '*UND*'`, top);
  expect(symbols).toContain("IBVERBS_1.1");
  const tooNew = [...symbols.matchAll(/\b(GLIBC|GLIBCXX|CXXABI|IBVERBS|RDMACM)_([\w.]+).*/g)].filter(
    ([, family, version]) => version.localeCompare(newest[family], "en", { numeric: true }) > 0,
  );
  expect(tooNew.map(([line]) => line)).toEqual([]);
});

test("the addons name no folder of the build machine, and load with 64 KiB pages", async () => {
  for (const file of (await binaries()).filter((name) => name.endsWith(".node"))) {
    const headers = await shell(`objdump -p ${file}`, top);
    expect(headers).not.toMatch(/RPATH|RUNPATH/);
    expect(new Set(headers.match(/(?<=LOAD .* align ).*/g))).toEqual(new Set(["2**16"]));
  }
});

test("the build's own check refuses the addon that this machine's compiler makes", async () => {
  const check = await tryShell("node packaging/too-new.js readelf build/Release/rdma.node", ".");
  expect(check).toMatchObject({ status: 1, stdout: expect.stringMatching(/RHEL 8 lacks: .*GLIBC/) });
});

test("an ordinary user chats from a read-only home on glibc 2.28, over TCP for lack of RDMA's libraries", async () => {
  expect((await runAsAlice(`touch "${home}/file"`)).stderr).toContain("Read-only file system");
  const { peer } = await expectChat(join(home, "bin"), {}, { folder: join(root, "work"), runner: asAlice });
  expect(peer).toMatchObject({ transport: "tcp" });
  expect((await callRdmaAddon("")).stderr).toContain("The RDMA libraries are missing");
});

test("the RDMA addon loads on glibc 2.28, with every symbol bound", async () => {
  await shell(
    `mkdir rdma; cp -L '${await toolchain()}'/lib/lib{rdmacm,ibverbs,nl-3,nl-route-3}.so.* rdma`,
    root,
  );
  expect(await callRdmaAddon("LD_BIND_NOW=1 LD_LIBRARY_PATH=/rdma")).toMatchObject({
    stdout: "number\n",
    stderr: "",
  });
});

test("a program runs through a symbolic link and with no PATH, as Slurm runs MailProg", async () => {
  const link = join(tempDir(), "mail");
  symlinkSync(join(top, "bin/rdma-chat-mail"), link);
  expect(await shell(`env -i ${link} --help`, ".")).toContain("rdma-chat mail");
});

test("check-hosts finds the unpacked copy on a host that shares the home, and runs its checks there", async () => {
  const folder = tempDir();
  writeFileSync(join(folder, "ssh"), '#!/bin/sh\nexec sh -c "$2"\n', { mode: 0o755 });
  await tryShell(`'${top}/bin/rdma-chat' check-hosts far --ssh ./ssh --report report`, folder);
  const report = readFileSync(join(folder, "report"), "utf8");
  expect(report).toMatch(/^ok +hosts/m);
  expect(report).toMatch(/far: .*memlock limit/);
});

test("`service install --user` writes a unit that runs the unpacked copy, wherever it has been moved", async () => {
  const [moved, config] = [join(root, "moved"), tempDir()];
  renameSync(top, moved);
  await shell(`${moved}/bin/rdma-chat service install --user`, ".", { XDG_CONFIG_HOME: config });
  renameSync(moved, top);
  const app = `${moved}/lib/rdma-chat`;
  expect(readFileSync(join(config, "systemd/user/rdma-chatd.service"), "utf8")).toContain(
    `\nExecStart=${app}/node/bin/node ${app}/bin/rdma-chatd.js\n`,
  );
});

test("without conda, the build says what it lacks", async () => {
  const script = "source packaging/toolchain.sh; type() { false; }; toolchain";
  const { status, stderr } = await tryShell(script, ".", { XDG_CACHE_HOME: tempDir() });
  expect({ status, stderr }).toEqual({
    status: 1,
    stderr: expect.stringMatching(/needs micromamba.*sysroot/),
  });
});

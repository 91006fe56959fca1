import { existsSync } from "node:fs";
import { hostname } from "node:os";
import { join, resolve } from "node:path";
import { expect, test } from "vitest";
import { flagNames } from "../../src/daemon/config/flags.js";
import { version } from "../../src/version.js";
import { tempDir } from "../support/cleanup.js";
import { spawnDaemon } from "../support/program.js";
import { load } from "./files.js";

test("with no flags, the daemon serves its own node for 30 days and 1 GiB", async () => {
  expect((await load([])).settings).toMatchObject({
    node: hostname().split(".")[0].toLowerCase(),
    security: { mode: "local" },
    listen: [],
    transport: "auto",
    retainMs: 30 * 86_400_000,
    retainBytes: 2 ** 30,
    retainFileBytes: 8 * 2 ** 30,
  });
  expect((await load(["--insecure"])).settings.listen).toEqual([{ host: "", port: 7471 }]);
});

test("every flag reaches its setting", async () => {
  const line = `--name GPU01 --listen Ib0 --listen=[fd00::1]:9,*:10 --peer gpu[1-2]:9 --peer GPU1:9,10.0.0.1 --discover
    --insecure --transport RDMA --tos 0x68 --state-dir state --socket /tmp/s --retain 2h --retain-size 5MB
    --retain-files 1g --import-user alice --import-user 1001 --metrics :9471 --log-level debug`;
  expect(await load(line.split(/\s+/))).toMatchObject({
    settings: {
      node: "gpu01",
      listen: [
        { host: "Ib0", port: 7471 },
        { host: "fd00::1", port: 9 },
        { host: "", port: 10 },
      ],
      peers: [
        { host: "gpu1", port: 9 },
        { host: "gpu2", port: 9 },
        { host: "10.0.0.1", port: 7471 },
      ],
      discover: true,
      security: { mode: "insecure" },
      transport: "rdma",
      tos: 104,
      stateDir: resolve("state"),
      socket: "/tmp/s",
      retainMs: 7_200_000,
      retainBytes: 5e6,
      retainFileBytes: 2 ** 30,
      importUsers: ["alice", "1001"],
    },
    metrics: { host: "", port: 9471 },
    logLevel: "debug",
  });
});

test.each([
  ["--pear a", /Unknown option "--pear". Did you mean --peer\?/],
  ["--constructor", /Unknown option/],
  ["--peer a b", /Unexpected "b"/],
  ["--peer --insecure", /--peer needs a value/],
  ["--name", /--name needs a value/],
  ["--insecure=false", /--insecure takes no value/],
  ["--insecure --key-file k", /--insecure cannot be used with key-file/],
  ["--listen ib0 --no-listen", /--no-listen cannot be used with listen/],
  ["--listen 7500", /write ADDR:7500/],
  ["--listen=", /names no address/],
  ["--state-dir=", /--state-dir: "" is not a path/],
  ["--transport ib", /not one of auto, rdma, tcp/],
  ["--tos 256", /0 to 255/],
  ["--tos -1", /0 to 255/],
  ["--retain 0", /would keep nothing/],
  ["--retain-size lots", /--retain-size: "lots" is not a size/],
  ["--metrics localhost", /needs a port/],
  ["--name a/b", /not a node name/],
  ["--import-user a,b", /not one user's name/],
  [`--socket /tmp/${"s".repeat(103)}`, /over 107 bytes/],
  ["--peer a", /need a cluster key.*rdma-chat keygen/],
  ["--listen ib0", /need a cluster key/],
  ["--discover", /need a cluster key/],
])("%s is refused, with the cause", async (line, cause) => {
  await expect(load(line.split(" "))).rejects.toMatchObject({
    exitStatus: 2,
    message: expect.stringMatching(cause),
  });
});

test("a refusal is exit 2 and a line on stderr", async () => {
  expect(await spawnDaemon(["--check", "--pear"]).exited).toMatchObject({
    status: 2,
    stdout: "",
    stderr: 'rdma-chatd: Unknown option "--pear". Did you mean --peer?\n',
  });
});

test("--help names every flag, and --version the release", async () => {
  const help = await spawnDaemon(["-h"]).exited;
  for (const name of flagNames) expect(help.stdout).toMatch(new RegExp(`^  (-\\w, )?--${name} `, "m"));
  expect(await spawnDaemon(["--version"]).exited).toMatchObject({ status: 0, stdout: `${version}\n` });
});

test("--check prints every host, even into a slow pipe, and makes nothing", async () => {
  const state = join(tempDir(), "state");
  const args = ["--check", "--insecure", "--state-dir", state, "--peer", "gpu[00001-16000]"];
  const { status, stdout } = await spawnDaemon(args).exited;
  expect(status).toBe(0);
  expect(stdout.match(/"gpu\d{5}:7471"/g)).toHaveLength(16_000);
  expect(stdout).toContain(`socket = "${state}/daemon.sock"`);
  expect(existsSync(state)).toBe(false);
});

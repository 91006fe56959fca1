import { readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { connect } from "../../src/client/index.js";
import {
  Cluster,
  cleanUp,
  daemonBin,
  newKey,
  Program,
  startCluster,
  startNode,
  tempDir,
  until,
} from "../support/cluster.js";
import { fileWith } from "./files.js";

/** Runs a line of bash in which `daemon` starts rdma-chatd on the given state folder. */
function shell(line: string, state: string, env = {}) {
  const daemon = `daemon() { exec '${process.execPath}' '${daemonBin}' --name solo --state-dir '${state}' "$@"; }`;
  return new Program("bash", ["-c", `${daemon}; ${line}`], { env });
}

/** Finds the daemon that the test started on this folder, which is no child of the test's, and ends it later. */
async function adopt(state: string) {
  const client = await connect({ socket: join(state, "daemon.sock") });
  const status = await client.call("status", {});
  cleanUp(() => {
    client.close();
    process.kill(status.pid, "SIGKILL");
  });
  return { client, status };
}

test("SIGHUP links to a new peer, and says what needs a restart", async () => {
  const [one, two] = (await startCluster(2, { topology: "none" })).nodes;
  writeFileSync(one.configFile, `peer = "${two.address}"\nretain = "1d"\n`);
  expect(await one.reload()).toMatchObject({ event: "reloaded", peers: 1, keys: 1 });
  expect(one.logs.find(({ event }) => event === "restart-needed").settings).toEqual(["retain"]);
  await one.waitForLinks(two);
});

test("a reload with a bad config or a bad key changes nothing", async () => {
  const [one, two] = (await startCluster(2, { topology: "chain" })).nodes;
  const before = (await two.call("peers", {})).peers[0].since;
  writeFileSync(two.configFile, "peers = []\n");
  expect(await two.reload()).toMatchObject({
    event: "reload-failed",
    level: 50,
    error: expect.stringContaining("Did you mean peer?"),
  });
  two.setPeers([]);
  two.setKeys(["oops"]);
  expect((await two.reload()).event).toBe("reload-failed");
  await two.call("send", { to: "#ops", text: "still linked", wait: [one.name] });
  expect((await two.call("peers", {})).peers[0].since).toBe(before);
});

test("a reload never turns encryption off", async () => {
  const dir = tempDir();
  fileWith(newKey(), { dir, name: "cluster.key" });
  const node = await startNode({ keys: "local", args: ["--no-listen"], env: { RDMA_CHAT_CONFIG_DIR: dir } });
  writeFileSync(node.configFile, "insecure = true\n");
  expect((await node.reload()).error).toBe("Changing from a key to --insecure needs a restart.");
  expect((await node.call("status", {})).security).toBe("key");
});

test.each(["SIGTERM", "SIGINT"] as const)(
  "%s ends it with 0, and its log holds no text and no key",
  async (signal) => {
    const cluster = await startCluster(2, { args: ["--log-level", "trace"] });
    const [one, two] = cluster.nodes;
    await one.call("send", { to: "#ops", text: "swordfish", wait: true });
    one.process.signal("SIGUSR1");
    await one.reload();
    one.process.signal(signal);
    expect(await one.process.exited).toMatchObject({ status: 0, stderr: "" });
    expect(one.logs.at(-1).event).toBe("stopped");
    for (const secret of ["swordfish", cluster.key]) expect(one.logText + two.logText).not.toContain(secret);
  },
);

test("it outlives the reader of its log", async () => {
  const node = await startNode({ keys: "local" });
  node.process.child.stdout.destroy();
  node.process.signal("SIGHUP");
  expect((await node.send("#ops", "hi")).text).toBe("hi");
  expect((await node.stop()).status).toBe(0);
});

test("--detach lets go of its pipes once the socket answers, and a second one names the first", async () => {
  const state = tempDir();
  const cluster = new Cluster({ keys: "insecure" });
  const peer = await cluster.add();
  const flags = `--detach --insecure --transport tcp --no-listen --config <(echo 'peer = "${peer.address}"')`;
  const first = await shell(`daemon ${flags}`, state).exited;
  const { status } = await adopt(state);
  expect(first.status).toBe(0);
  expect(JSON.parse(first.stdout)).toMatchObject({ pid: status.pid, logFile: join(state, "daemon.log") });
  expect(readFileSync(join(state, "daemon.log"), "utf8")).toContain('"event":"ready"');
  await until(async () => (await peer.call("status", {})).peers.up === 1);
  process.kill(status.pid, "SIGHUP");
  const reloaded = await until(() =>
    /"event":"reload.*/.exec(readFileSync(join(state, "daemon.log"), "utf8")),
  );
  expect(reloaded[0], "what came through a pipe still holds").toContain('"reloaded","peers":1');

  const second = await shell("daemon --detach", state).exited;
  expect(second.status).not.toBe(0);
  expect(second.stderr).toContain(String(status.pid));
});

test("on a terminal the log is readable lines", async () => {
  const state = tempDir();
  const command = `'${process.execPath}' '${daemonBin}' --name solo --state-dir '${state}'`;
  const terminal = new Program("script", ["-qefc", command, "/dev/null"], { env: { SHELL: "/bin/sh" } });
  await terminal.waitFor(/^\d\d:\d\d:\d\d INFO +Ready node=solo /m);
  await adopt(state);
  expect(terminal.stdout).not.toContain('"level"');
});

test("in the journal each line has its priority, and only there", async () => {
  const journal = fileWith("");
  const { dev, ino } = statSync(journal, { bigint: true });
  const env = { JOURNAL_STREAM: `${dev}:${ino}` };
  const lines = () => readFileSync(journal, "utf8");
  await shell(`daemon --pear 2>>'${journal}'`, tempDir(), env).exited;
  expect(lines()).toMatch(/^<3>rdma-chatd: Unknown option/);
  shell(`daemon --insecure --no-listen --transport tcp >>'${journal}'`, tempDir(), env);
  await until(() => /^<6>\{.*"event":"ready"/m.test(lines()));
  expect(lines()).toMatch(/^<4>\{.*"event":"insecure"/m);
  await shell("daemon", tempDir(), env).waitFor(/^\{.*"event":"ready"/m);
});

test("systemd is notified of readiness, peers, reloads, the watchdog and the stop", async () => {
  const path = join(tempDir(), "notify");
  const systemd = new Program("socat", ["-u", `UNIX-RECV:${path}`, "-"]);
  await until(() => statSync(path));
  const cluster = new Cluster();
  const node = await cluster.add({ env: { NOTIFY_SOCKET: path, WATCHDOG_USEC: "300000" } });
  await systemd.waitFor(/READY=1\nSTATUS=node1: no peers yet/);
  await systemd.waitFor(/(WATCHDOG=1.*){3}/s);
  await cluster.add({ peers: [node] });
  await systemd.waitFor(/STATUS=node1: 1 of 1 peers up, 0 on RDMA, 1 on TCP/);
  writeFileSync(node.configFile, "nonsense");
  await node.reload();
  await systemd.waitFor(/RELOADING=1\nMONOTONIC_USEC=\d+.*READY=1/s);
  await node.stop();
  await systemd.waitFor(/STOPPING=1/);
});

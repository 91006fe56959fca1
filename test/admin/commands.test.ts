import { appendFileSync, readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import admin from "../../src/cli/commands/admin.js";
import { parseInvocation } from "../../src/cli/invocation.js";
import { AdminLog } from "../../src/daemon/admin/admin-log.js";
import { limits } from "../../src/limits.js";
import { expectFailure, jsonLines, noDaemon } from "../cli/shell.js";
import { codeOf, numbered, sendAll } from "../daemon/probes.js";
import { canSwitchUser, spawnChat, startCluster, startNode, until } from "../support/cluster.js";

const chat = (line: string) =>
  spawnChat(line.split(" "), { input: "", env: { RDMA_CHAT_SOCKET: noDaemon.socket } }).exited;
const logOf = async (node) => (await node.call("admin.log", { limit: limits.adminRows })).actions;

test.each([
  ["admin", /admin needs delete\|/],
  ["admin purge", /not "purge"/],
  ["admin delete", /ids of messages, or --from/],
  ["admin delete a-1 --from al", /do not go together/],
  ["admin delete --from= --yes", /--from is empty/],
  ["admin delete --from al --since soon", /takes a time/],
  ["admin block", /admin block needs USER/],
  ["admin block al --for 0", /--for takes a duration/],
  ["admin usage --sort size", /bytes or messages or rate/],
])("`%s` exits 2 without contacting a daemon", async (line, words) =>
  expectFailure(await chat(line), 2, words),
);

test("every subcommand's examples parse, and the manual has it and its options", async () => {
  const page = ["commands", "administration"].map((name) => readFileSync(`docs/${name}.md`, "utf8")).join();
  for (const [name, { load }] of Object.entries(admin.subcommands)) {
    const command = (await load()).default;
    for (const example of command.examples) {
      const [, words] = new RegExp(`rdma-chat admin ${name}\\b([^|>#]*)`).exec(example);
      parseInvocation(name, command, words.split(" ").filter(Boolean));
    }
    for (const word of [`admin ${name}`, ...Object.keys(command.options).map((option) => `--${option}`)])
      expect(page).toContain(word);
  }
});

test("help and completion reach the subcommands", async () => {
  expect((await chat("admin --help")).stdout).toMatch(/Commands:\n {2}delete +Erase/);
  expect((await chat("help admin block")).stdout).toMatch(/^Usage: rdma-chat admin block .*--for T/s);
  expect((await chat("__complete admin un")).stdout).toBe("words\nunblock\n");
  expect((await chat("__complete admin delete --si")).stdout).toBe("words\n--since\n");
});

test("the log reaches every node, outlives retention and a restart, and holds no text", async () => {
  const [a, b] = (await startCluster(2, { args: ["--retain", "1s"] })).nodes;
  const { user } = await a.call("status", {});
  const { id } = await a.send("#ops", "zzsecretzz");
  await a.call("admin.delete", { ids: [id] });
  await a.call("admin.block", { user: "al", forMs: 60_000 });
  await until(async () => (await logOf(b)).length === 2);
  await b.call("admin.unblock", { user: "al" });
  for (const _ of [1, 2]) await b.call("admin.usage", {});
  await until(async () => (await a.history()).length === 0 && (await logOf(a)).length === 4);
  await b.stop();
  await a.restart();
  const lines = jsonLines(await a.run(["admin", "log", "--json"]));
  expect(lines.map(({ time, ...rest }) => rest)).toEqual([
    { user, node: "node1", action: "delete", subject: id, count: 1 },
    { user, node: "node1", action: "block", subject: "al for 1m" },
    { user, node: "node2", action: "unblock", subject: "al" },
    { user, node: "node2", action: "usage", subject: "" },
  ]);
  expect((await a.run(["admin", "log", "-n", "1"])).stdout).toMatch(
    /^TIME.*\n[\d-]+ [\d:]+ +\S+@node2 +usage +- +-\n$/,
  );
});

test("the log keeps only a node's newest lines, and cuts a long subject short", async () => {
  const records = new Map();
  const sharedMap = {
    get: (_, key) => records.get(key),
    all: () => [...records.values()],
    set: (record) => records.set(record.key, record),
  };
  const log = new AdminLog("node1", sharedMap, { info() {} });
  const users = numbered("user", limits.adminLogLines + 3);
  for (const user of users) await log.record("root", "block", user);
  expect(log.newest(limits.adminRows).actions.map(({ subject }) => subject)).toEqual(users.slice(3));
  await log.record("root", "forget", "n".repeat(5000));
  expect(log.newest(1)).toMatchObject({
    actions: [{ subject: expect.stringMatching(/^n{255}…$/) }],
    more: true,
  });
});

test("an admin-group that does not exist gets a warning in the log", async () => {
  const node = await startNode({ args: ["--admin-group", "no-such-group"] });
  await node.process.waitFor(/"event":"config-warning","group":"no-such-group"/);
  expect((await node.call("admin.log", {})).actions).toEqual([]);
});

describe.runIf(canSwitchUser || process.env.CI)("other users", () => {
  test("only members of admin-group administer, and a reload changes the group", async () => {
    const node = await startNode();
    const [member, other] = [await node.connect({ user: "daemon" }), await node.connect({ user: "bin" })];
    expectFailure(await node.run(["admin", "log"], { user: "daemon" }), 1, /Only an administrator/);
    appendFileSync(node.configFile, 'admin-group = "daemon"\n');
    await node.reload();
    expect(await member.call("admin.block", { user: "bin" })).toMatchObject({ by: "daemon@node1" });
    expect(await codeOf(other.call("admin.unblock", { user: "bin" }))).toBe("forbidden");
    node.setPeers([]);
    await node.reload();
    expect(await codeOf(member.call("admin.log", {}))).toBe("forbidden");
  });

  test("usage adds up by user and by room, and names no direct conversation", async () => {
    const node = await startNode();
    const user = await node.connect({ user: "daemon" });
    await user.send("#ops", "x".repeat(5000));
    const file = { upload: await user.upload([Buffer.alloc(700)]), name: "f" };
    await user.send("@nobody", "private", { file });
    const [first, second] = await sendAll(node, "#flood", ["a", "b", "c"]);
    await node.call("send", { to: "#flood", text: "edit", replace: first.id });
    await node.call("delete", { id: second.id });
    await node.call("import", { to: "#ops", from: "cy", via: "east", key: "1", text: "hi" });

    const { users, rooms } = await node.call("admin.usage", {});
    expect(users).toMatchObject([
      { user: "daemon", messages: 2, fileBytes: 700, lastMinute: 2 },
      { user: "root", messages: 2, bytes: 3 * 160 + 6, fileBytes: 0, lastMinute: 4, lastHour: 4 },
      { user: ":imports", messages: 1 },
    ]);
    expect(users.reduce((sum, { bytes }) => sum + bytes, 0)).toBe(
      (await node.call("status", {})).store.bytes,
    );
    expect(rooms).toMatchObject([
      { room: "#ops", messages: 2, fileBytes: 0 },
      { room: "#flood", messages: 2 },
    ]);
    const busiest = jsonLines(await node.run(["admin", "usage", "--sort", "rate", "-n", "1", "--json"]));
    expect(busiest).toMatchObject([
      { type: "user", user: "root" },
      { type: "room", room: "#flood" },
    ]);
    const { stdout } = await node.run(["admin", "usage"]);
    expect(stdout).toMatch(/^USER .*\ndaemon +2 .*\n\nROOM .*\n#ops +2 /s);
    expect(stdout).not.toContain("nobody");
  });
});

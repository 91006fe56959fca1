import { describe, expect, test } from "vitest";
import { expectFailure, inTerminal, jsonLines } from "../cli/shell.js";
import { codeOf, filesHolding, listen, numbered, rawClient, sendAll } from "../daemon/probes.js";
import { canSwitchUser, startCluster, startNode, until } from "../support/cluster.js";
import { openUi } from "../support/terminal.js";

describe.runIf(canSwitchUser || process.env.CI)("admin delete", () => {
  test("erases a message with its edit and its file on every node, and readers see who did", async () => {
    const [a, b] = (await startCluster(2)).nodes;
    const sender = await a.connect({ user: "daemon" });
    const file = { upload: await sender.upload([Buffer.from("zzfilezz")]), name: "key.txt" };
    const { id } = await sender.send("#ops", "zzfirstzz", { file, wait: true });
    const edit = await sender.send("#ops", "zzsecondzz", { replace: id, wait: true });
    await until(async () => (await b.call("history", { search: "zzsecondzz" })).messages.length === 1);
    const heard = await listen(sender);

    const outcome = await b.run(["admin", "delete", edit.id, "--json"]);
    expect(jsonLines(outcome)).toEqual([{ id: edit.id, deleted: true }]);
    const erased = { from: "daemon@node1", text: "", deleted: true, deletedBy: "root@node2" };
    expect(await until(() => heard[0])).toMatchObject({ ...erased, replaces: id });
    for (const node of [a, b]) {
      expect(await node.history()).toMatchObject([{ ...erased, id }]);
      expect((await node.call("history", { search: "zzsecondzz" })).messages).toEqual([]);
      await until(() =>
        ["zzfirstzz", "zzsecondzz", "zzfilezz"].every((text) => filesHolding(node, text).length === 0),
      );
    }
    for (const command of ["history ops", "tail ops --all --count 1"])
      expect((await a.run(command.split(" "))).stdout).toMatch(/daemon@node1 \(deleted by root@node2\)\n$/);
    expect(await codeOf(sender.send("#ops", "again", { replace: id }))).toBe("not_found");

    const { cursor } = await b.call("status", {});
    expect(await b.call("admin.delete", { ids: [id] })).toEqual({ deleted: [id] });
    expect((await b.call("status", {})).cursor).toBe(cursor);
  });

  test.each([
    ["@nobody", 1],
    ["nobody@node2", 0],
    ["nobody@node2", 1],
  ])(
    "a message to %s is erased from node %i for its readers, and nobody else hears of it",
    async (to, at) => {
      const { nodes } = await startCluster(2);
      const [a, b] = nodes;
      const [sender, reader] = [await a.connect({ user: "daemon" }), await b.connect({ user: "nobody" })];
      const { id } = await sender.send(to, "secret", { wait: true });
      const conversation = to === "@nobody" ? "@daemon" : "daemon@node1";
      const heard = [await listen(sender, { to }), await listen(reader, { to: conversation })];
      const admins = await Promise.all(nodes.map(async (node) => listen(await node.connect())));

      expect(await nodes[at].call("admin.delete", { ids: [id] })).toEqual({ deleted: [id] });
      for (const messages of heard)
        expect(await until(() => messages[0])).toMatchObject({
          replaces: id,
          to,
          from: "daemon@node1",
          deletedBy: `root@${nodes[at].name}`,
        });
      expect((await reader.call("rooms", {})).rooms.map(({ name }) => name).sort()).toEqual([
        "#general",
        conversation,
      ]);

      await sender.send("#ops", "public");
      for (const messages of admins) expect(await until(() => messages[0])).toMatchObject({ text: "public" });
      for (const node of nodes) {
        const seen = [
          await node.history(),
          await node.call("rooms", {}),
          await node.call("admin.log", {}),
          await node.call("admin.usage", {}),
        ];
        expect(JSON.stringify(seen) + node.logText).not.toMatch(/secret|nobody/);
        expect(await codeOf(node.call("message", { id }))).toBe("not_found");
      }
    },
  );

  test("a message between two other nodes exits 1, and the other ids are still erased", async () => {
    const [a, , c] = (await startCluster(3)).nodes;
    const direct = await a.call("send", { to: "node2:", text: "for two", wait: true });
    const room = await a.call("send", { to: "#ops", text: "for all", wait: true });
    const outcome = await c.run(["admin", "delete", direct.id, room.id, "--json"]);
    expectFailure(outcome, 1, /only at its two ends.*\nThe other messages were erased/);
    expect(jsonLines(outcome)).toEqual([{ id: room.id, deleted: true }]);
    await until(async () => String(await a.texts()) === "for two,");
  });

  test("an imported message is erased by id or with --via, and stays erased when it is edited", async () => {
    const node = await startNode();
    const imported = { to: "#ops", from: "root@node1", via: "east" };
    const { id } = await node.call("import", { ...imported, key: "1", text: "one" });
    await node.call("import", { ...imported, key: "2", text: "two" });
    await node.send("#ops", "local");
    const heard = await listen(await node.connect());
    await node.call("admin.delete", { ids: [id] });
    expect(await until(() => heard[0])).toMatchObject({ via: "east", from: "root@node1", replaces: id });
    await node.call("import", { ...imported, key: "3", replacesKey: "1", text: "back" });
    expect(await node.texts()).toEqual(["", "two", "local"]);
    expect(await node.call("admin.deleteFrom", { from: "root", via: "east" })).toMatchObject({ count: 1 });
    expect(await node.texts()).toEqual(["", "", "local"]);
  });

  test("in bulk it selects by sender, room and time, and leaves direct messages alone", async () => {
    const [a, b] = (await startCluster(2)).nodes;
    const [here, there] = [await a.connect({ user: "daemon" }), await b.connect({ user: "daemon" })];
    const early = await here.send("#ops", "early");
    await until(() => Date.now() > Date.parse(early.time));
    const late = await here.send("#ops", "late");
    await here.send("#ops", "late, edited", { replace: late.id });
    await here.send("#dev", "dev");
    await here.send("@root", "direct");
    await a.send("#ops", "root's");
    await there.send("#ops", "far", { wait: true });
    const count = async (criteria) =>
      (await a.call("admin.deleteFrom", { from: "daemon", dryRun: true, ...criteria })).count;
    expect(await count({})).toBe(4);
    expect(await count({ from: "@daemon", to: "OPS" })).toBe(3);
    expect(await count({ from: "daemon@node2" })).toBe(1);
    expect(await count({ from: "node1:" })).toBe(4);
    expect(await count({ until: early.time })).toBe(1);
    expect(await count({ since: late.time })).toBe(3);
    expect(await codeOf(count({ to: "@root" }))).toBe("invalid");
    expect(await codeOf(count({ since: late.time, until: early.time }))).toBe("invalid");

    const command = ["admin", "delete", "--from", "daemon@node1", "--to", "ops"];
    const unconfirmed = await a.run(command);
    expectFailure(unconfirmed, 2, /--yes/);
    expect(unconfirmed.stdout).toBe("2 messages would be erased.\n");
    expect(jsonLines(await a.run([...command, "--yes", "--json"]))).toEqual([{ count: 2, deleted: true }]);
    await until(async () => String((await b.texts()).sort()) === ",,dev,direct,far,root's");
  });

  test("on a terminal it asks, and erases only what it counted", async () => {
    const node = await startNode();
    await sendAll(node, "#ops", ["one", "two"]);
    const answer = async (reply: string, meanwhile: string) => {
      const program = inTerminal(node, "rdma-chat admin delete --from root");
      await program.waitFor(/Erase \d messages from root.*\[y\/N\]/);
      await node.send("#ops", meanwhile);
      program.child.stdin.write(`${reply}\n`);
      return (await program.exited).status;
    };
    expect(await answer("", "three")).toBe(1);
    expect(await node.texts()).toEqual(["one", "two", "three"]);
    expect(await answer("y", "four")).toBe(0);
    expect(await node.texts()).toEqual(["", "", "", "four"]);
  });

  test("a bulk delete frees a full share, and stops if its caller leaves", async () => {
    const node = await startNode({ args: ["--retain-size", "2MiB"] });
    await node.send("#ops", "another user's");
    const flooder = await node.connect({ user: "daemon" });
    const sends = await Promise.all(
      numbered("line", 7000).map((text) => codeOf(flooder.send("#flood", text))),
    );
    const stored = sends.filter((code) => code === "no error").length;
    expect(sends.at(-1)).toBe("limit");

    const caller = await rawClient(node.socket);
    const leaveAtFirstDelete = flooder.on("message", () => caller.socket.destroy());
    await flooder.call("subscribe", {});
    caller.request(1, "admin.deleteFrom", { from: "daemon" });
    const { count } = await until(async () =>
      (await node.call("admin.log", {})).actions.find(({ count }) => count),
    );
    leaveAtFirstDelete();
    expect(count).toBeLessThan(stored);

    expect(await node.call("admin.deleteFrom", { from: "daemon" })).toMatchObject({ count: stored - count });
    expect(await codeOf(flooder.send("#flood", "room again"))).toBe("no error");
  });

  test("an open window drops the text from the conversation and from search results", async () => {
    const [a, b] = (await startCluster(2)).nodes;
    const sender = await b.connect({ user: "daemon" });
    const [first, second] = [
      await sender.send("#general", "key hunter2"),
      await sender.send("#general", "key swordfish"),
    ];
    const ui = await openUi(a);
    await ui.see("hunter2", "swordfish");
    await b.call("admin.delete", { ids: [first.id] });
    await ui.see("(deleted by root@node2)");
    await ui.seeNo("hunter2");
    await ui.enter("/search key");
    await ui.seeNo("deleted by");
    await ui.see("swordfish");
    await b.call("admin.delete", { ids: [second.id] });
    await ui.seeNo("swordfish");
  });
});

test("an erased flood takes one line in history and in an open window", async () => {
  const node = await startNode();
  await node.send("#ops", "before the flood");
  const [{ time }] = await node.history("#ops");
  await until(() => Date.now() > Date.parse(time));
  const since = new Date().toISOString();
  await sendAll(node, "#ops", numbered("flood", 2500));
  const ui = await openUi(node, { args: ["open", "#ops"], columns: 160 });
  await ui.see("flood 2499");
  await node.call("admin.deleteFrom", { from: "node1:", since });
  await node.send("#ops", "after the flood");

  const folded = /deleted by \S+@node1; the 2499 messages before it were deleted too/;
  await ui.see("before the flood", folded, "after the flood");
  const lines = async (...args) => (await node.run(["history", "ops", ...args])).stdout.trim().split("\n");
  expect(await lines()).toEqual(
    [/before the flood/, folded, /after the flood/].map((line) => expect.stringMatching(line)),
  );
  expect(await lines("--all")).toHaveLength(2502);
  expect(await lines("--json")).toHaveLength(50);
});

test("folded pages agree, in both directions and at every size", async () => {
  const node = await startNode();
  const client = await node.connect();
  const expected = [];
  for (const length of [12, 0, 1, 9, 10, 11, 30]) {
    const ids = [];
    for (let count = 0; count < length; count++) ids.push((await client.send("#ops", "erase me")).id);
    if (length > 0) await client.call("admin.delete", { ids });
    expected.push(...(length < 10 ? ids.map((id) => [id, undefined]) : [[ids.at(-1), length - 1]]));
    if (length < 30) expected.push([(await client.send("#ops", "keep me")).id, undefined]);
  }
  const page = (params) => client.call("history", { to: "#ops", fold: true, ...params });
  const summary = (messages) => messages.map(({ id, deletedBefore }) => [id, deletedBefore]);
  for (const limit of [1, 2, 3, 7, 100]) {
    const [forwards, backwards] = [await page({ limit, oldest: true }), await page({ limit })];
    while (forwards.more) {
      const next = await page({ limit, after: forwards.messages.at(-1).id });
      Object.assign(forwards, next, { messages: [...forwards.messages, ...next.messages] });
    }
    while (backwards.more) {
      const next = await page({ limit, before: backwards.messages[0].id });
      Object.assign(backwards, next, { messages: [...next.messages, ...backwards.messages] });
    }
    expect(summary(forwards.messages)).toEqual(expected);
    expect(summary(backwards.messages)).toEqual(expected);
    expect(summary((await page({ last: limit, limit })).messages)).toEqual(expected.slice(-limit));
  }
});

import { readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { methods } from "../../src/protocol/api/methods.js";
import { canSwitchUser, startCluster, startNode, until } from "../support/cluster.js";
import { codeOf, listen } from "./probes.js";

describe.runIf(canSwitchUser || process.env.CI)("two Unix users", () => {
  test("nobody speaks as, edits or deletes another", async () => {
    const node = await startNode();
    const [owner, other] = [await node.connect({ user: "daemon" }), await node.connect({ user: "bin" })];
    const { id, from } = await owner.send("#ops", "mine");
    expect(from).toBe("daemon@node1");
    expect((await (await node.connect({ user: 54_321 })).send("#ops", "nameless")).from).toBe("54321@node1");

    for (const claim of [{ from }, { user: "daemon" }, { via: "east" }]) {
      expect(await codeOf(other.send("#ops", "forged", claim))).toBe("invalid");
    }
    for (const stranger of [other, await node.connect()]) {
      expect(await codeOf(stranger.send("#ops", "forged", { replace: id }))).toBe("forbidden");
      expect(await codeOf(stranger.call("delete", { id }))).toBe("forbidden");
    }
    const imported = { to: "#ops", from: "daemon", via: "east", key: "k", text: "from afar" };
    expect(await codeOf(other.call("import", imported))).toBe("forbidden");
    expect(await codeOf(owner.call("delete", { id: (await node.call("import", imported)).id }))).toBe(
      "forbidden",
    );
    expect(await node.texts()).toEqual(["mine", "nameless", "from afar"]);
  });

  test.each(["@nobody", "nobody@node2"])("no method shows a message to %s to a third user", async (to) => {
    const { nodes } = await startCluster(2);
    const sender = await nodes[0].connect({ user: "daemon" });
    const spies = await Promise.all(nodes.map((node) => node.connect({ user: "bin" })));
    const overheard = await Promise.all(spies.map((spy) => listen(spy, { oldest: true })));
    const file = { upload: await sender.upload([Buffer.from("secret")]), name: "secret.txt" };
    const { id } = await sender.send(to, "secret", { file, once: "key", wait: true });
    await sender.send(to, "secret too", { replace: id, wait: true });
    const open = await sender.upload([Buffer.from("secret")]);

    const attempts = {
      send: [
        [{ to, text: "x", replace: id }, "not_found"],
        [{ to: "#ops", file: { upload: open, name: "x" } }, "not_found"],
      ],
      wait: [[{ id }, "not_found"]],
      delete: [[{ id }, "not_found"]],
      message: [[{ id }, "not_found"]],
      history: [
        [{}],
        [{ to }],
        [{ to: "@daemon" }],
        [{ to: "node2:" }],
        [{ search: "secret" }],
        [{ after: id }, "not_found"],
      ],
      subscribe: [[{ to, last: 10 }], [{ to: "daemon@node1", oldest: true }]],
      rooms: [[{}]],
      delivery: [[{ ids: [id] }]],
      "file.fetch": [[{ id }, "not_found"]],
      "file.read": [[{ id, offset: 0 }, "not_found"]],
      "upload.write": [[{ upload: open, data: "" }, "not_found"]],
      "upload.abort": [[{ upload: open }, "not_found"]],
      "admin.delete": [[{ ids: [id] }, "forbidden"]],
      "admin.deleteFrom": [[{ from: "daemon" }, "forbidden"]],
      "admin.usage": [[{}, "forbidden"]],
      "admin.log": [[{}, "forbidden"]],
      "admin.block": [[{ user: "daemon" }, "forbidden"]],
      "admin.unblock": [[{ user: "daemon" }, "forbidden"]],
      "admin.blocks": [[{}, "forbidden"]],
      "admin.forget": [[{ nodes: ["node2"] }, "forbidden"]],
      react: [[{ id, emoji: "eyes" }, "not_found"]],
      highlight: [[{ add: ["too"] }]],
      mentions: [[{}], [{ before: id }, "not_found"]],
      "mentions.read": [[{ ids: [id] }, "not_found"]],
      unread: [[{ ids: [id] }]],
      schedule: [[{ to: "#ops", text: "x", inMs: 60_000, replyTo: id }, "not_found"]],
      "token.list": [[{}]],
      "token.revoke": [[{ id: "000000000000" }, "not_found"]],
      epoch: [[{}]],
      "backup.open": [[{}, "forbidden"]],
      "backup.read": [[{}, "forbidden"]],
      import: [
        [{ to: "#ops", from: "x", via: "x", key: "x", replacesKey: "key", deleted: true }, "forbidden"],
      ],
    };
    const takeNoMessage =
      "status resolve unsubscribe watch mark topic ignore who peers nodes ping counters upload.open token.create authenticate heartbeat heartbeat.done heartbeats scheduled scheduled.cancel fabric.ports fabric.counters fabric.sweep fabric.result fabric.stop".split(
        " ",
      );
    expect([...Object.keys(attempts), ...takeNoMessage].sort()).toEqual(Object.keys(methods).sort());

    for (const spy of spies) {
      for (const [method, calls] of Object.entries(attempts)) {
        for (const [params, code] of calls) {
          if (code) expect(await codeOf(spy.call(method, params)), method).toBe(code);
          else
            expect(JSON.stringify(await spy.call(method, params)), method).not.toMatch(
              new RegExp(`secret|nobody|daemon|${id}`),
            );
        }
      }
      expect((await spy.call("status", {})).store.messages).toBe(0);
    }
    const reader = await nodes[1].connect({ user: "nobody" });
    expect((await reader.call("history", {})).messages).toMatchObject([{ text: "secret too" }]);
    expect((await reader.call("file.read", { id, offset: 0 })).data).toBe(btoa("secret"));

    await sender.send("#ops", "public");
    for (const seen of overheard) {
      await until(() => seen.length > 0);
      expect(seen.map(({ text }) => text)).toEqual(["public"]);
    }
    expect((await spies[0].send(to, "my own", { once: "key" })).text).toBe("my own");
  });

  test("a message for a node is everyone's there, and only its sender's here", async () => {
    const [a, b] = (await startCluster(2)).nodes;
    await (await a.connect({ user: "daemon" })).send("node2:", "reboot at noon", { wait: true });
    const count = async (node) =>
      (await (await node.connect({ user: "bin" })).call("history", {})).messages.length;
    expect([await count(a), await count(b)]).toEqual([0, 1]);
  });
});

test("nothing in the state can be read by other users, and the log holds no text", async () => {
  const node = await startNode({ args: ["--log-level", "debug"] });
  const client = await node.connect();
  await client.send("#ops", "zzwordszz", {
    file: { upload: await client.upload([Buffer.from("x")]), name: "x" },
  });
  await client.call("history", { search: "zzwordszz" });
  const names = readdirSync(node.stateDir, { recursive: true });
  expect(names).toEqual(expect.arrayContaining(["messages.db", "messages.db-wal", "search.db", "files"]));
  expect(names.filter((name) => statSync(join(node.stateDir, name)).mode & 0o077)).toEqual([]);
  expect(node.logText).not.toContain("zzwordszz");
});

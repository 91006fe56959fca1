import { randomBytes } from "node:crypto";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { cleanUp, startCluster, startNode, tempDir } from "../support/cluster.js";
import { openUi } from "../support/terminal.js";
import { current, forEachRelease, hasFile, sendFile, take } from "./builds.js";

forEachRelease((release) => {
  describe.each([
    ["released programs against a new daemon", release, current],
    ["new programs against a released daemon", current, release],
  ])("%s", (_, build, { daemonBin }) => {
    test("the chat window shows arrivals, edits and its own messages", async () => {
      const [node, other] = (await startCluster(2, { daemonBin })).nodes;
      const ui = await openUi(node, { bin: build.bin("rdma-chat") });
      await ui.see("Nothing in #general yet");
      const first = await other.send("#general", "first draft");
      await ui.see("first draft");
      await ui.enter("an answer");
      await ui.see("an answer ✓");
      await other.call("send", { to: "#general", text: "final words", replace: first.id });
      await other.send("#general", "the last one");
      await ui.see(/final words \(edited\)\n.*an answer ✓\n.*the last one/);
    });

    test("the command sends, edits, deletes, reads and looks at the cluster", async () => {
      const [node, other] = (await startCluster(2, { daemonBin })).nodes;
      const json = (...args) => build.json(node, args);
      const [status] = await json("status");
      expect(status).toMatchObject({ node: "node1", peers: { up: 1 } });
      const tail = build.spawn(node, ["tail", "ops", "--after", status.cursor, "--count", "4", "--json"]);

      const [first] = await json("send", "ops", "first draft", "--wait", "--once", "key");
      expect(await other.texts("#ops")).toEqual(["first draft"]);
      expect(await json("send", "ops", "again", "--once", "key")).toMatchObject([
        { id: first.id, duplicate: true },
      ]);
      await json("send", "ops", "final words", "--replace", first.id);
      expect(await json("history", "--search", "final")).toMatchObject([{ id: first.id }]);
      const [mistake] = await json("send", "ops", "mistake");
      expect(await json("delete", mistake.id)).toMatchObject([{ replaces: mistake.id, deleted: true }]);
      expect((await tail.exited).status).toBe(0);
      expect(tail.json.map(({ replaces }) => replaces)).toEqual([undefined, first.id, undefined, mistake.id]);

      const [source, copy] = [join(tempDir(), "source.bin"), join(tempDir(), "copy.bin")];
      writeFileSync(source, randomBytes(1_500_000));
      const [attached] = await json("send", "files", "--file", source);
      await build.json(other, ["get", attached.id, "--output", copy]);
      expect(readFileSync(copy).equals(readFileSync(source))).toBe(true);

      await build.json(node, ["send", "jobs", "--lines"], { input: "one\ntwo\n" });
      const job = await build.spawn(node, ["run", "jobs", "--label", "the job", "--", "false"]).exited;
      expect(job.status).toBe(1);
      const mail = await build.exec("rdma-chat-mail", ["--socket", node.socket, "-s", "mailed", "#jobs"]);
      expect(mail.status).toBe(0);
      expect(await node.texts("#jobs")).toEqual(["one", "two", expect.stringContaining("the job"), "mailed"]);

      expect(await json("peers", "--expect", "1")).toMatchObject([{ node: "node2", state: "up" }]);
      expect(await json("ping", "node2", "--count", "2")).toMatchObject([{ node: "node2", count: 2 }]);
      expect(await json("rooms")).toContainEqual(expect.objectContaining({ name: "#jobs", messages: 4 }));
      expect((await build.spawn(node, ["history", "ops"]).exited).stdout).toContain("final words");
      await (await other.connect()).subscribe();
      await expect
        .poll(() => json("who"), { timeout: 60_000 })
        .toEqual([expect.objectContaining({ user: status.user, node: "node2" })]);
    });

    test("the command gives the documented exit statuses", async () => {
      const node = await startNode({ daemonBin });
      const statusOf = async (...args) => (await build.spawn(node, args).exited).status;
      const { id } = await node.send("#ops", "no file here");
      expect(await statusOf("get", id, "--output", "-")).toBe(1);
      expect(await statusOf("send", "nowhere:", "hello")).toBe(2);
      expect(await statusOf("send", "ops", "hello", "--wait", "--timeout", "50ms")).toBe(4);
      await node.stop();
      expect(await statusOf("status")).toBe(3);
    });

    test("the typed client sends, transfers files, and resumes a subscription after a restart", async () => {
      const node = await startNode({ daemonBin });
      const client = await build.connect(node);
      const subscription = await client.subscribe({ to: "#ops" });
      const first = await client.send("#ops", "first", { level: "warn" });
      const edit = await client.send("#ops", "edited", { replace: first.id });
      const bytes = randomBytes(1_500_000);
      const attached = await sendFile(client, "#ops", bytes);
      expect(await hasFile(client, attached.id, bytes)).toBe(true);
      expect(await take(subscription, 3)).toEqual([first, edit, attached]);

      const failure = await client.send("nowhere:", "hello").catch((error) => error);
      expect(failure).toBeInstanceOf(build.load("rdma-chat").ChatError);
      expect(failure.code).toBe("unknown_node");

      await node.restart();
      const deletion = await client.call("delete", { id: first.id });
      expect(await take(subscription, 1)).toEqual([deletion]);
    });
  });

  test.each([
    ['the method "fromTheFuture"', "fromTheFuture", {}, "unknown_method"],
    [
      'the parameter "fromTheFuture" of send',
      "send",
      { to: "#ops", text: "hello", fromTheFuture: true },
      "invalid",
    ],
  ])(
    "when the released daemon lacks %s, the error says to upgrade it",
    async (feature, method, params, code) => {
      const node = await startNode({ daemonBin: release.daemonBin });
      const client = await current.connect(node);
      // While the client's own API lacks the name too, it is the caller's mistake.
      await expect(client.call(method, params)).rejects.toThrow(/"fromTheFuture"\. Did you mean/);

      const { methods } = current.load("./dist/src/protocol/api/methods.js");
      const { send, status } = methods;
      const newerParams = send.params.extend({ fromTheFuture: current.load("zod").z.boolean() });
      Object.assign(methods, { fromTheFuture: status, send: { ...send, params: newerParams } });
      cleanUp(() => {
        methods.send = send;
        delete methods.fromTheFuture;
      });
      const failure = await client.call(method, params).catch((error) => error);
      expect(failure).toBeInstanceOf(current.load("rdma-chat").ChatError);
      expect(failure).toMatchObject({
        code,
        message: `The daemon is older than this client and lacks ${feature}. Upgrade and restart rdma-chatd.`,
      });
      // Nothing was stored, and the connection still works.
      expect((await client.call("history", {})).messages).toEqual([]);
    },
  );
});

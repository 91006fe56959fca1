import { describe, expect, test } from "vitest";
import { limits } from "../../src/limits.js";
import { codeOf, rawClient } from "../daemon/probes.js";
import { canSwitchUser, startCluster, startNode, until } from "../support/cluster.js";
import { authenticated, failure, local, remote, remoteWith, serving } from "./support.js";

const textsOf = (notifications) => notifications.flatMap(({ params }) => params.text ?? []);

test("a token for some targets neither sends nor reads anywhere else", async () => {
  const node = await startNode(serving);
  const inside = await node.send("#jobs", "inside word");
  const outside = [await node.send("#general", "outside word"), await node.send("@bob", "private word")];
  await node.call("mark", { to: "#joined", joined: true });
  const { call, notifications } = await remoteWith(node, { to: ["jobs", "@carol"] });
  await call("subscribe", { oldest: true });

  await call("send", { to: "@carol", text: "direct word" });
  for (const to of ["#general", "@bob", "node1:", "carol@node1"]) {
    for (const method of ["resolve", "history", "subscribe", "mark"])
      expect(await codeOf(call(method, { to })), `${method} ${to}`).toBe("forbidden");
    expect(await codeOf(call("send", { to, text: "stray" }))).toBe("forbidden");
  }
  for (const { id } of outside) {
    for (const method of ["message", "delete", "wait", "file.fetch"])
      expect(await codeOf(call(method, { id })), method).toBe("not_found");
    expect(await codeOf(call("send", { to: "#jobs", text: "moved", replace: id }))).toBe("not_found");
    expect(await codeOf(call("history", { after: id }))).toBe("not_found");
  }
  await node.send("#general", "live outside");
  await call("send", { to: "#jobs", text: "edited word", replace: inside.id });
  await until(() => textsOf(notifications).includes("edited word"));
  expect(textsOf(notifications)).toEqual(["inside word", "direct word", "edited word"]);
  const { messages } = await call("history", { search: "word" });
  expect(messages.map(({ text }) => text)).toEqual(["edited word", "direct word"]);
  expect((await call("rooms", {})).rooms.map(({ name }) => name)).toEqual(["#jobs", "@carol"]);
  expect((await call("status", {})).store.messages).toBe(2);
});

describe("a send-only token", () => {
  test("learns no text and no id through a once-key", async () => {
    const node = await startNode(serving);
    const users = await node.call("send", { to: "#ops", text: "secret", once: "key" });
    const { call } = await remoteWith(node, { sendOnly: true });
    const first = await call("send", { to: "#ops", text: "earlier", once: "key", level: "error" });
    const { from } = users;
    const common = { id: first.id, cursor: "", time: expect.any(String), from, to: "#ops" };
    expect(first).toEqual({ ...common, text: "earlier", level: "error" });
    expect(first.id).not.toBe(users.id);
    const again = await call("send", { to: "#ops", text: "later", once: "key" });
    expect(again).toEqual({ ...common, text: "later", level: "info", duplicate: true });
    expect(await node.texts()).toEqual(["secret", "earlier"]);
  });

  test("learns no name through warnings, suggestions or waits", async () => {
    const [node, peer] = (await startCluster(2, { ...serving, names: ["hub", "secret-node"] })).nodes;
    await node.send("#root", "a room with the name of a login");
    const { call } = await remoteWith(node, { sendOnly: true });
    const told = async (asking) =>
      JSON.stringify(await asking.catch(({ message, data }) => ({ message, data })));
    for (const [params, hint] of [
      [{ to: "secret-nod:" }, "secret-node"],
      [{ to: "#ops", wait: ["secret-nod"] }, "secret-node"],
      [{ to: "@Root" }, "@root"],
      [{ to: `@${(await node.call("status", {})).user}x` }, "Did you mean"],
    ]) {
      expect(await told(node.call("send", { ...params, text: "hi" }))).toContain(hint);
      expect(await told(call("send", { ...params, text: "hi" }))).not.toContain(hint);
    }
    // The answer is the same whether or not a room has the name.
    for (const to of ["root", "daemon"])
      expect(await codeOf(call("resolve", { to }))).toBe("ambiguous_target");

    const { id } = await call("send", { to: "ops", text: "waited", wait: true });
    expect(await call("wait", { id })).toEqual({ nodes: [] });
    peer.freeze();
    const late = await failure(call("send", { to: "#ops", text: "late", wait: true, timeoutMs: 20 }));
    expect(late).toMatchObject({ code: "timeout", data: { message: { text: "late", cursor: "" } } });
    const later = await failure(call("wait", { id: late.data.message.id, timeoutMs: 20 }));
    expect(later).toMatchObject({ code: "timeout", data: { message: { text: "" } } });
    expect(JSON.stringify([late, late.message, later, later.message])).not.toContain("secret-node");
  });

  test("is told when the rate limit slows it", async () => {
    const node = await startNode({ args: ["--remote-clients", "--rate-limit", "5/s"] });
    const { call } = await remoteWith(node, { sendOnly: true });
    await until(async () => (await call("send", { to: "#ops", text: "again" })).warning);
  });

  test("edits and waits for only what it sent, on any server", async () => {
    const [first, second] = (await startCluster(2, serving)).nodes;
    const { token } = await first.call("token.create", { sendOnly: true });
    const sibling = await remoteWith(first, { sendOnly: true });
    const send = { to: "#ops", wait: true };
    const strangers = [
      await first.call("send", { ...send, text: "the user's" }),
      await sibling.call("send", { ...send, text: "another token's" }),
    ];
    const own = await (await remote(first, token)).call("send", { ...send, text: "10%" });
    const { call } = await until(() => remote(second, token));
    const edit = await call("send", { ...send, text: "50%", replace: own.id });
    await call("send", { ...send, text: "100%", replace: edit.id });
    const missing = "000000000000-1";
    for (const id of [...strangers.map((message) => message.id), missing]) {
      for (const asking of [
        () => call("send", { ...send, text: "no", replace: id }),
        () => call("wait", { id }),
      ])
        expect((await failure(asking())).message).toContain(`There is no message "${id}"`);
    }
    expect(await first.texts()).toEqual(["the user's", "another token's", "100%"]);
    await first.call("delete", { id: own.id });
  });
});

describe.runIf(canSwitchUser || process.env.CI)("authenticate", () => {
  const tokenOf = async (node, user, params = {}) =>
    (await (await node.connect({ user })).call("token.create", params)).token;

  test("leaves no subscription, watch, upload, backup or right behind", async () => {
    const node = await startNode();
    const token = await tokenOf(node, "daemon");
    const { call, notifications } = await local(node);
    await call("subscribe", {});
    await call("watch", {});
    await call("backup.open", {});
    const uploads = await Promise.all(
      Array.from({ length: limits.uploadsPerUser }, () => call("upload.open", {})),
    );
    const [info, sent] = await Promise.all([
      call("authenticate", { token }),
      call("send", { to: "#ops", text: "pipelined" }),
    ]);
    expect([info.user, sent.from]).toEqual(["daemon", "daemon@node1"]);
    notifications.length = 0;
    expect(await node.call("who", {})).toEqual({ people: [] });
    expect(await codeOf(call("upload.write", { ...uploads[0], data: "" }))).toBe("not_found");
    await until(() => node.call("upload.open", {}));
    await node.call("backup.open", {});
    expect(await codeOf(call("admin.log", {}))).toBe("forbidden");

    const witness = await local(node);
    await witness.call("watch", {});
    await call("subscribe", {});
    await until(() => witness.notifications.length > 0);
    await node.send("@root", "for root");
    await node.send("#ops", "for all");
    await until(() => textsOf(notifications).includes("for all"));
    expect(notifications).toMatchObject([{ params: { text: "for all" } }]);
  });

  test.each([
    ["a wrong token", { token: `rct_000000000000_${"0".repeat(64)}` }],
    ["text that is no token", { token: "hunter2" }],
    ["wrong parameters", { token: 7 }],
  ])("with %s, the requests behind it never run", async (_, params) => {
    const node = await startNode();
    const requests = [
      { jsonrpc: "2.0", id: 1, method: "authenticate", params },
      { jsonrpc: "2.0", id: 2, method: "send", params: { to: "#ops", text: "as root" } },
    ];
    for (const lines of [requests, [requests]]) {
      const client = await rawClient(node.socket);
      client.socket.write(lines.map((line) => `${JSON.stringify(line)}\n`).join(""));
      await until(() => client.closed);
      expect(client.lines.flat().map(({ id, error }) => [id, error !== undefined])).toEqual([
        [1, true],
        [null, true],
      ]);
      expect(JSON.stringify(client.lines)).not.toContain("hunter2");
    }
    expect(await node.texts()).toEqual([]);
  });

  test("a token's id with another secret is refused", async () => {
    const node = await startNode(serving);
    const forged = `${(await tokenOf(node, "daemon")).slice(0, -64)}${"0".repeat(64)}`;
    for (const open of [remote, authenticated])
      expect((await failure(open(node, forged))).data).toEqual({ tokenRefused: "unknown" });
  });

  test("local, authenticated and remote connections share their user's limit", async () => {
    const node = await startNode(serving);
    const token = await tokenOf(node, "daemon");
    const held = [await remote(node, token)];
    // The connection that made the token is the last one.
    while (held.length < limits.clientsPerUser - 1) held.push(await authenticated(node, token));
    expect(await codeOf(remote(node, token))).toBe("limit");
    expect(await codeOf(authenticated(node, token))).toBe("limit");
    expect(await codeOf((await local(node, "daemon")).call("status", {}))).toBe("limit");
    for (const { call } of [await local(node), await local(node)]) await call("status", {});
    held[0].socket.destroy();
    await until(() => remote(node, token));
  });

  test("the typed client never falls back to its own rights", async () => {
    const node = await startNode();
    const token = await tokenOf(node, "daemon");
    const client = await node.connect();
    const earlier = await client.subscribe();
    await client.call("authenticate", { token });
    const later = (await client.subscribe())[Symbol.asyncIterator]();
    const disconnected = () => new Promise((resolve) => client.on("disconnect", resolve));
    await Promise.all([disconnected(), node.restart()]);
    await node.send("@root", "for root");
    expect((await client.send("#ops", "after a restart")).from).toBe("daemon@node1");
    expect((await later.next()).value.text).toBe("after a restart");
    expect(await earlier[Symbol.asyncIterator]().next()).toMatchObject({ done: true });

    await Promise.all([disconnected(), node.call("token.revoke", { all: true })]);
    for (const refused of [later.next(), client.send("#ops", "revoked")].map(failure))
      expect((await refused).data).toEqual({ tokenRefused: "revoked" });
    const stranger = await node.connect();
    await failure(stranger.call("authenticate", { token: "wrong" }));
    for (const text of ["at once", "on a new connection"])
      expect(await codeOf(stranger.send("#ops", text))).toBe("forbidden");
    expect(await node.texts("#ops")).toEqual(["after a restart"]);
  });
});

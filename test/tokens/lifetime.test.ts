import { describe, expect, test } from "vitest";
import { inTerminal, jsonLines } from "../cli/shell.js";
import { filesHolding } from "../daemon/probes.js";
import { canSwitchUser, startCluster, startNode, until } from "../support/cluster.js";
import { authenticated, failure, remote, serving } from "./support.js";

const refused = (reason: string, message = reason) => ({
  code: "forbidden",
  data: { tokenRefused: reason },
  message: expect.stringContaining(message),
});

test("the command makes, lists and revokes tokens, and no file or log holds one", async () => {
  const node = await startNode({ args: ["--remote-clients", "--log-level", "trace"] });
  const plain = await node.run(["token", "create"]);
  expect(plain).toMatchObject({ status: 0, stdout: expect.stringMatching(/^rct_\w+\n$/), stderr: "" });
  const token = plain.stdout.trim();
  const flags = ["--send-only", "--to", "ops", "--to", "#OPS", "--expires", "2h", "--label", "a\x1b[2Jjob"];
  const [made] = jsonLines(await node.run(["token", "create", "--json", ...flags]));
  const { user } = await node.call("status", {});
  expect(made).toMatchObject({ user, sendOnly: true, to: ["#ops"] });

  const listed = jsonLines(await node.run(["token", "list", "--json"]));
  const hours = listed.map(({ created, expires }) => (Date.parse(expires) - Date.parse(created)) / 3_600_000);
  expect(hours).toEqual([30 * 24, 2]);
  expect({ ...listed[1], token: made.token }).toEqual(made);
  const table = (await node.run(["token", "list"])).stdout;
  expect(table).toMatch(new RegExp(`${made.id} +${user} +send +#ops .* a`));
  expect(table).not.toContain("\x1b");
  expect((await node.run(["__complete", "token", "revoke", ""])).stdout).toContain(`\n${made.id}\n`);

  await (await remote(node, token)).call("send", { to: "#ops", text: "from afar" });
  await (await authenticated(node, token)).call("send", { to: "#ops", text: "from here" });
  const cutShort = await node.run(["token", "revoke", token.slice(0, -1)]);
  expect(cutShort).toMatchObject({ status: 2, stderr: expect.not.stringContaining(token.slice(20, 60)) });
  expect((await node.run(["token", "revoke", token])).stdout).toBe(`Revoked ${listed[0].id}.\n`);
  expect((await node.run(["token", "revoke", "--all"])).stdout).toBe("Revoked 1 token.\n");
  expect(await node.call("token.list", {})).toEqual({ tokens: [], more: false });

  await node.stop();
  const secret = token.slice(-64);
  expect(filesHolding(node, listed[0].id)).not.toEqual([]);
  expect(filesHolding(node, secret)).toEqual([]);
  expect(node.logText).not.toContain(secret);
});

test("the command refuses what it cannot mean", async () => {
  const node = await startNode();
  for (const [args, status, text] of [
    [["create", "--expires", "0"], 2, "above zero"],
    [["create", "--to", "nowhere:"], 2, "No node named"],
    [["create", "--to", "root"], 2, "@root"],
    [["revoke"], 2, "ID or --all"],
    [["revoke", "000000000000"], 1, "no token 000000000000"],
  ]) {
    expect(await node.run(["token", ...args])).toMatchObject({
      status,
      stderr: expect.stringContaining(text),
    });
  }
  expect((await node.call("token.list", {})).tokens).toEqual([]);
});

test("a token works two hops away and after a restart, and revoking it ends its connections everywhere", async () => {
  const [first, , last] = (await startCluster(3, { ...serving, topology: "chain" })).nodes;
  const { id, token } = await first.call("token.create", {});
  const other = await first.call("token.create", {});
  await until(() => remote(last, other.token));
  await last.restart();
  const holders = [await remote(last, token), await authenticated(last, token), await remote(first, token)];
  const bystander = await remote(last, other.token);
  for (const { call } of holders) await call("subscribe", {});

  await first.call("token.revoke", { id });
  for (const { ended } of holders) expect(await ended).toMatchObject(refused("revoked"));
  expect(await bystander.call("status", {})).toMatchObject({ node: "node3" });
  await until(async () => (await last.call("who", {})).people.length === 0);
  await last.restart();
  expect(await failure(remote(last, token))).toMatchObject(refused("revoked"));
  expect(await failure(authenticated(last, token))).toMatchObject(refused("revoked"));
});

test("a client that is busy sending is still told that its token was revoked", async () => {
  const node = await startNode(serving);
  for (const open of [remote, authenticated]) {
    const { id, token } = await node.call("token.create", {});
    const { call, ended } = await open(node, token);
    const keepSending = async () => {
      for (;;) await call("send", { to: "#flood", text: "x".repeat(2000) });
    };
    const failures = Promise.all(Array.from({ length: 200 }, () => failure(keepSending())));
    await call("send", { to: "#flood", text: "under way" });
    await node.call("token.revoke", { id });
    expect(await ended).toMatchObject(refused("revoked"));
    expect(new Set((await failures).map(({ data }) => data.tokenRefused))).toEqual(new Set(["revoked"]));
  }
});

test("a token's expiry ends an idle connection", async () => {
  const node = await startNode(serving);
  const { token, expires } = await node.call("token.create", { lifeMs: 4000 });
  expect(await (await remote(node, token)).ended).toMatchObject(refused("expired", expires));
  expect(Date.now()).toBeGreaterThanOrEqual(Date.parse(expires));
  expect(await failure(remote(node, token))).toMatchObject(refused("expired"));
  expect((await node.call("token.list", {})).tokens).toEqual([]);
});

test("a long list comes in pages, which the command joins", async () => {
  const node = await startNode();
  const made = await Promise.all(Array.from({ length: 1003 }, () => node.call("token.create", {})));
  expect(await node.call("token.list", {})).toMatchObject({ more: true });
  const listed = jsonLines(await node.run(["token", "list", "--json"]));
  expect(listed.map(({ id }) => id).sort()).toEqual(made.map(({ id }) => id).sort());
});

describe.runIf(canSwitchUser || process.env.CI)("with other users", () => {
  test("a block on another node suspends a user's tokens until it is lifted", async () => {
    const [server, other] = (await startCluster(2, serving)).nodes;
    const owner = await server.connect({ user: "daemon" });
    const { token } = await owner.call("token.create", {});
    const { ended } = await remote(server, token);
    await other.call("admin.block", { user: "daemon" });
    expect(await ended).toMatchObject(refused("blocked"));
    expect(await failure(remote(server, token))).toMatchObject(refused("blocked"));
    await other.call("admin.unblock", { user: "daemon" });
    const { call } = await until(() => remote(server, token));
    expect(await call("send", { to: "#ops", text: "back" })).toMatchObject({ from: "daemon@node1" });
  });

  test("an administrator at a terminal is asked before everyone's tokens go, and hears of a mistyped name", async () => {
    const node = await startNode();
    await (await node.connect({ user: "daemon" })).call("token.create", {});
    expect((await node.run(["token", "revoke", "--all", "--user", "deamon"])).stderr).toContain(
      "Check the spelling",
    );
    for (const [input, status, left] of [
      ["n\n", 1, 1],
      ["y\n", 0, 0],
    ]) {
      const outcome = await inTerminal(node, "rdma-chat token revoke --all", { input }).exited;
      expect(outcome).toMatchObject({
        status,
        stdout: expect.stringContaining("everyone's tokens, 1 in all"),
      });
      expect((await node.call("token.list", {})).tokens).toHaveLength(left);
    }
  });

  test("users manage their own tokens, and an administrator everyone's", async () => {
    const node = await startNode();
    const [owner, other] = [await node.connect({ user: "daemon" }), await node.connect({ user: "bin" })];
    const [owners, others] = [await owner.call("token.create", {}), await other.call("token.create", {})];
    const usersOf = async (client) =>
      (await client.call("token.list", {})).tokens.map(({ user }) => user).sort();
    expect(await usersOf(other)).toEqual(["bin"]);
    expect(await usersOf(node)).toEqual(["bin", "daemon"]);
    expect((await failure(other.call("token.revoke", { id: owners.id }))).code).toBe("not_found");
    expect((await failure(other.call("token.revoke", { all: true, user: "daemon" }))).code).toBe("forbidden");
    expect(await other.call("token.revoke", { all: true })).toEqual({ revoked: [others.id] });

    await other.call("token.create", {});
    expect(await node.call("token.revoke", { all: true, user: "@daemon" })).toEqual({ revoked: [owners.id] });
    expect(await usersOf(node)).toEqual(["bin"]);
    expect((await node.call("admin.log", {})).actions).toMatchObject([
      { user: "root", action: "revoke", subject: "every token of daemon" },
    ]);
  });
});

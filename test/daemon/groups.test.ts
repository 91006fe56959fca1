import { describe, expect, test } from "vitest";
import { canSwitchUser, freePort, startCluster, startNode, until } from "../support/cluster.js";
import { NameService, uids } from "../support/name-service.js";
import { codeOf, listen, numbered } from "./probes.js";

const textsOf = async (client, params = {}) =>
  (await client.call("history", params)).messages.map(({ text }) => text);
const roomsOf = async (client) => (await client.call("rooms", {})).rooms;
const namesOf = async (client) => (await roomsOf(client)).map(({ name }) => name);
const connectAs = (node, ...users: string[]) =>
  Promise.all(users.map((user) => node.connect({ user: uids[user] })));
const failureOf = (call: Promise<unknown>, name: string) =>
  call.then(
    () => "no error",
    ({ code, message }) => `${code} ${message.replace(name, "")}`,
  );

async function expectHidden(client, id: string) {
  for (const params of [{}, { to: "@%team" }, { search: "secret" }])
    expect((await textsOf(client, params)).join()).not.toContain("secret");
  expect(await namesOf(client)).not.toContain("@%team");
  const absent = id.replace(/-.*/, "-9999");
  for (const [method, more] of Object.entries({
    message: {},
    delete: {},
    wait: {},
    "file.fetch": {},
    "file.read": { offset: 0 },
  })) {
    const failure = await failureOf(client.call(method, { id, ...more }), id);
    expect(failure, method).toMatch(/^not_found/);
    expect(failure, method).toBe(await failureOf(client.call(method, { id: absent, ...more }), absent));
  }
  const refusal = await failureOf(client.send("@%team", "let me in"), "team");
  expect(refusal).toMatch(/^forbidden/);
  expect(refusal).toBe(await failureOf(client.send("@%nothing", "let me in"), "nothing"));
}

describe.runIf(canSwitchUser || process.env.CI)("group conversations", () => {
  test("members talk across nodes as in a room, and nobody else finds a trace", async () => {
    const { options } = new NameService({ team: ["ann", "bob"] });
    const { nodes } = await startCluster(2, options);
    const metrics = `127.0.0.1:${await freePort()}`;
    nodes[1].args.push("--metrics", metrics);
    await (await nodes[1].restart()).waitForLinks(nodes[0]);
    const [ann] = await connectAs(nodes[0], "ann");
    const [bob, ...others] = [
      ...(await connectAs(nodes[1], "bob", "eve", "%team")),
      await nodes[1].connect(),
    ];
    const [heard, ...overheard] = await Promise.all([bob, ...others].map((client) => listen(client)));

    const file = { upload: await ann.upload([Buffer.from("plans")]), name: "secret.txt" };
    const { id } = await ann.send("@%team", "a secret draft", { file, wait: true });
    await ann.send("@%team", "a secret", { replace: id });
    await ann.call("delete", { id: (await ann.send("@%team", "a secret mistake")).id });
    await ann.send("@%team", "bob, eve and root: another secret");
    await ann.send("#ops", "done", { wait: true });

    await until(() => [heard, ...overheard].every((messages) => messages.at(-1)?.text === "done"));
    expect(heard.map(({ to }) => to)).toEqual([...Array(5).fill("@%team"), "#ops"]);
    expect(await textsOf(bob, { to: "@%team", search: "secret" })).toEqual([
      "a secret",
      "bob, eve and root: another secret",
    ]);
    expect(await roomsOf(bob)).toContainEqual(
      expect.objectContaining({
        name: "@%team",
        kind: "group",
        messages: 2,
        unread: 2,
        mentions: 1,
        joined: true,
      }),
    );
    for await (const chunk of bob.download(id)) expect(String(chunk)).toBe("plans");
    expect(await codeOf(bob.send("@%team", "mine now", { replace: id }))).toBe("forbidden");
    for (const typo of ["%team", "team", "@team"])
      expect(await failureOf(bob.send(typo, "meant to be private"), "?")).toMatch(
        /^ambiguous_target .*@%team/,
      );
    for (const client of others)
      expect(await client.call("resolve", { to: "team" })).toEqual({ to: "#team" });

    for (const [index, client] of others.entries()) {
      await client.call("mark", { to: "@%team", joined: true });
      await expectHidden(client, id);
      expect(overheard[index]).toHaveLength(1);
      expect((await client.call("status", {})).store.messages).toBe(1);
    }
    const page = await (await fetch(`http://${metrics}/metrics`)).text();
    expect(page).toMatch(/store_messages 1\n/);
    expect(page).toMatch(/messages_received_total 1\n/);

    // The login %team is still reachable, and cannot pass its messages off as the group's.
    await others[1].send("@bob", "from a person");
    await bob.send("%team@node2", "to a person");
    expect(await textsOf(bob, { to: "%team@node2" })).toEqual(["from a person", "to a person"]);
    expect(await textsOf(bob, { to: "@%team" })).not.toContain("from a person");
  });

  test("the commands take a group, and complete it only for members", async () => {
    const node = await startNode(new NameService({ "Lab Staff": ["root"] }).options);
    const [to, eve] = ["@%Lab Staff", { env: { RDMA_CHAT_SOCKET: await node.socketAs(uids.eve) } }];
    for (const command of [
      ["send", to, "send"],
      ["mail", "-s", "mail", to],
      ["run", "--label", "job", to, "--", "true"],
    ])
      expect(await node.run(command), command[0]).toMatchObject({ status: 0 });
    expect((await node.run(["history", to])).stdout).toMatch(/send\n.*mail\n.*job\n$/);
    expect((await node.run(["__complete", "send", "@%"])).stdout).toBe("words\n@%Lab%20Staff\n");
    expect((await node.run(["__complete", "send", "@%"], eve)).stdout).toBe("words\n");
    const stderr = expect.stringContaining("You are not in a group");
    expect(await node.run(["send", to, "hi"], eve)).toMatchObject({ status: 1, stderr });
    expect(await node.run(["history", to], eve)).toMatchObject({ stdout: "", stderr });
    for (const bad of ["@%", "@%a:b", "@% a", `@%${"x".repeat(64)}`])
      expect(await codeOf(node.send(bad, "hi")), bad).toBe("invalid");
    expect(await codeOf(node.call("import", { to, from: "a@b", via: "east", key: "k", text: "x" }))).toBe(
      "invalid",
    );
  });

  test("primary groups, odd names, thousands of groups and a directory without lists all count", async () => {
    const odd = ["CORP\\Domain Users", "Lab.A", "50%20off", "研究室", "x".repeat(63)];
    const many = Array.from({ length: 5000 }, (_, n) => `g${n}`);
    const groups = Object.fromEntries([...odd, ...many].map((name) => [name, ["ed fox"]]));
    const crowd = [...Array.from({ length: 20_000 }, (_, n) => `user${n}`), "ed fox"];
    const node = await startNode(new NameService({ ...groups, crowd }, { directory: true }).options);
    const [ann, bob, ed] = await connectAs(node, "ann", "bob", "ed fox");
    for (const name of [...odd, "g4999", "crowd"]) {
      const { to } = await ed.send(`@%${name.replace("%", "%25")}`, name);
      expect(await textsOf(ed, { to })).toEqual([name]);
    }
    expect(await codeOf(ed.send("@%lab.a", "the files are case-sensitive"))).toBe("forbidden");
    await ann.send("@%anns-own", "primary");
    expect((await ann.send("@%GPU Users@AD.example", "directory")).to).toBe("@%gpu%20users@ad.example");
    expect(await textsOf(bob, { to: "@%GPU users@ad.example" })).toEqual(["directory"]);
    await node.restart();
    expect(await textsOf((await connectAs(node, "ann"))[0])).toEqual(["primary", "directory"]);
  });

  test("a token has its user's groups, and members see an administrator's delete", async () => {
    const node = await startNode(new NameService({ team: ["ann", "bob"] }).options);
    const [ann, bob, eve] = await connectAs(node, "ann", "bob", "eve");
    const withToken = async (owner, params) => {
      const client = await node.connect({ user: uids.bob });
      await client.call("authenticate", { token: (await owner.call("token.create", params)).token });
      return client;
    };
    const [heard, overheard] = [await listen(bob), await listen(await node.connect())];
    const job = await withToken(ann, { sendOnly: true, to: ["@%team"] });
    const { id } = await job.send("@%team", "a secret at 10%");
    await job.send("@%team", "a secret", { replace: id });
    expect(await textsOf(await withToken(ann, { to: ["@%team"] }))).toEqual(["a secret"]);
    expect(await textsOf(await withToken(ann, { to: ["#ops"] }))).toEqual([]);
    await expectHidden(await withToken(eve, {}), id);
    expect(await codeOf(eve.call("token.create", { to: ["@%team"] }))).toBe("forbidden");

    expect(JSON.stringify(await node.call("admin.usage", {}))).not.toContain("team");
    await node.call("admin.delete", { ids: [id] });
    await node.send("#ops", "done");
    await until(() => [heard, overheard].every((messages) => messages.at(-1)?.text === "done"));
    expect(heard.at(-2)).toMatchObject({ replaces: id, deletedBy: "root@node1" });
    expect(overheard).toHaveLength(1);
  });

  test("a change of membership reaches connections that are already open", async () => {
    const names = new NameService({ team: ["ann", "bob"] });
    const node = await startNode(names.options);
    const [ann, bob, eve] = await connectAs(node, "ann", "bob", "eve");
    const { id } = await bob.send("@%team", "bob's secret");
    const [bobHeard, eveHeard] = [await listen(bob), await listen(eve, { to: ["@%team", "#ops"] })];
    const told = new Set();
    for (const client of [bob, eve]) {
      client.on("changed", ({ topic }) => topic === "rooms" && told.add(client));
      await client.call("watch", {});
    }
    await until(() => told.delete(bob));

    names.setGroups({ team: ["ann", "eve"] });
    await until(() => told.size === 2);
    await ann.send("@%team", "a new secret");
    await ann.send("#ops", "done");
    await until(() => [bobHeard, eveHeard].every((messages) => messages.at(-1)?.text === "done"));
    expect(bobHeard.map(({ text }) => text)).toEqual(["done"]);
    expect(eveHeard.map(({ text }) => text)).toEqual(["a new secret", "done"]);
    expect(await textsOf(eve, { to: "@%team" })).toEqual(["bob's secret", "a new secret"]);
    await expectHidden(bob, id);
  });

  test("a directory that hangs holds up neither rooms nor a stop, and a reader of the group misses nothing", async () => {
    const names = new NameService({}, { directory: true });
    const to = "@%gpu users@ad.example";
    const elsewhere = new NameService({ "gpu users@ad.example": ["ann"] });
    const cluster = await startCluster(1, names.options);
    const [node] = cluster.nodes;
    const [ann] = await connectAs(await cluster.add({ ...elsewhere.options, peers: [node] }), "ann");
    await cluster.waitForLinks();
    const [bob, window, eve] = await connectAs(node, "bob", "bob", "eve");
    const [named, everything] = [await listen(bob, { to }), await listen(window)];
    const recover = names.hang();
    const junk = await Promise.all(numbered("junk", 9).map(() => node.connect({ user: uids.eve })));
    const stuck = junk.map((client, n) => codeOf(client.send(`@%junk${n}`, "hi")));
    for (const [n, client] of junk.entries()) void codeOf(client.call("resolve", { to: `nobody${n}` }));
    expect(await Promise.all(stuck)).toEqual(Array(9).fill("unreachable"));
    await (await node.connect({ user: uids.ann })).send("#ops", "rooms work");
    await until(() => everything.length === 1);

    await until(async () => (await codeOf(bob.call("history", { to }))) === "unreachable");
    await ann.send(to, "held back", { wait: true });
    await eve.send("#ops", "rooms still work");
    await until(() => everything.length === 2);
    expect(await namesOf(window)).toEqual(["#general", "#ops"]);
    expect((await window.call("status", {})).warnings.join()).toContain("name service does not answer");
    expect(named).toEqual([]);

    recover();
    await until(() => named[0]?.text === "held back");
    expect(await textsOf(window, { to })).toEqual(["held back"]);
    names.hang();
    expect(await codeOf(eve.send("@%more-junk", "hi"))).toBe("unreachable");
    expect((await node.stop()).status).toBe(0);
  });
});

import { beforeAll, describe, expect, test } from "vitest";
import { canSwitchUser, startCluster, startNode, type TestNode, until } from "../support/cluster.js";
import { spawnBridge, startBridge, startNats } from "./nats.js";

const remote = { to: "#ops", from: "alice@w1", via: "west", text: "hi" };
const outcome = (call: Promise<unknown>) =>
  call.then(
    () => "done",
    ({ code }) => code,
  );

describe("one daemon", () => {
  let node: TestNode;
  beforeAll(async () => {
    node = await startNode({ keys: "local", args: ["--import-user", "daemon"] });
  });

  test.runIf(canSwitchUser)("only root, the daemon's user and its import-users may import", async () => {
    const owned = await startNode({ keys: "local", user: "bin" });
    const tryAs = async (node, user) =>
      outcome((await node.connect({ user })).call("import", { ...remote, key: user }));
    expect([await tryAs(node, "nobody"), await tryAs(node, "bin")]).toEqual(["forbidden", "forbidden"]);
    expect([await tryAs(node, "daemon"), await tryAs(node, "root"), await tryAs(owned, "bin")]).toEqual([
      "done",
      "done",
      "done",
    ]);

    const { url } = await startNats();
    const refused = await spawnBridge(node, url, ["east", "ops"], { user: "nobody" }).exited;
    expect(refused).toMatchObject({ status: 1, stderr: expect.stringContaining("import-user") });
    await startBridge(node, url, ["east", "ops"], { user: "daemon" });
  });

  test.each([
    { to: "@root" },
    { to: "node1:" },
    { to: "root@node1" },
    { via: "" },
    { via: "a b" },
    { from: "" },
    { from: "a\nb@w1" },
    { text: "" },
  ])("an import with %j is refused", async (change) => {
    expect(await outcome(node.call("import", { ...remote, key: "bad", ...change }))).toBe("invalid");
  });

  test("an import under a local user's name is not theirs, and cannot touch what is", async () => {
    const own = await node.call("send", { to: "#mine", text: "mine", once: "k" });
    const forged = { to: "#mine", from: own.from, via: "west", text: "forged" };
    const imported = await node.call("import", { ...forged, key: "k" });
    expect(imported).toMatchObject({ via: "west", text: "forged" });
    for (const replacesKey of [own.id, `id:${own.id}`]) {
      expect(await outcome(node.call("import", { ...forged, key: "e", replacesKey }))).toBe("not_found");
    }
    expect(await outcome(node.call("send", { to: "#mine", text: "x", replace: imported.id }))).toBe(
      "forbidden",
    );
    expect((await node.call("rooms", {})).rooms.find(({ name }) => name === "#mine").unread).toBe(1);
    const lines = (await node.run(["history", "#mine"])).stdout.trimEnd().split("\n");
    expect(lines.map((line) => line.includes("west"))).toEqual([false, true]);
  });

  test("an import is revised only by its own sender, cluster and room", async () => {
    const first = { ...remote, to: "#edits" };
    await node.call("import", { ...first, key: "1" });
    for (const change of [{ from: "mallory@w1" }, { via: "north" }, { to: "#ops" }]) {
      for (const act of [{ text: "changed" }, { text: undefined, deleted: true }]) {
        const call = node.call("import", { ...first, ...change, ...act, key: "2", replacesKey: "1" });
        expect(["forbidden", "not_found"]).toContain(await outcome(call));
      }
    }
    expect(await node.texts("#edits")).toEqual(["hi"]);
  });

  test("a time in the future counts as now", async () => {
    const { time } = await node.call("import", { ...remote, key: "future", time: "2999-01-01T00:00:00Z" });
    expect(Date.parse(time)).toBeLessThanOrEqual(Date.now());
  });
});

test("a key outlasts kill -9, and via reaches every node", async () => {
  const [one, two] = (await startCluster(2)).nodes;
  const { id } = await one.call("import", { ...remote, key: "1" });
  await one.kill();
  await one.start();
  expect(await one.call("import", { ...remote, key: "1" })).toMatchObject({ id, duplicate: true });
  expect(await until(() => two.call("message", { id }))).toMatchObject({ from: "alice@w1", via: "west" });
});

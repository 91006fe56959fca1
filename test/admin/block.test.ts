import { describe, expect, test } from "vitest";
import { expectFailure, jsonLines } from "../cli/shell.js";
import { codeOf } from "../daemon/probes.js";
import { canSwitchUser, startCluster, startNode, until } from "../support/cluster.js";

const untilBlocked = (node, users: string[]) =>
  until(
    async () =>
      String((await node.call("admin.blocks", {})).blocks.map(({ user }) => user)) === String(users),
  );

describe.runIf(canSwitchUser || process.env.CI)("admin block", () => {
  test("refuses sends, edits and uploads on every node and after a restart, until it is lifted", async () => {
    const [a, b] = (await startCluster(2)).nodes;
    const user = await b.connect({ user: "daemon" });
    const { id } = await user.send("#ops", "before");
    const { upload } = await user.call("upload.open", {});
    expect(await a.run(["admin", "block", "@daemon"])).toMatchObject({ status: 0, stderr: "" });
    await untilBlocked(b, ["daemon"]);

    await expect(user.send("#ops", "after")).rejects.toMatchObject({
      code: "forbidden",
      message: "root@node1 has blocked you from sending until an administrator unblocks you.",
      data: { blockedBy: "root@node1", until: null },
    });
    expect(await codeOf(user.send("#ops", "edit", { replace: id }))).toBe("forbidden");
    expect(await codeOf(user.call("upload.open", {}))).toBe("forbidden");
    expect(await codeOf(user.call("upload.write", { upload, data: "" }))).toBe("forbidden");
    expect((await user.call("history", {})).messages).toMatchObject([{ text: "before" }]);
    expect(await user.call("delete", { id })).toMatchObject({ deleted: true });
    await (await b.connect({ user: "bin" })).send("#ops", "somebody else");

    await a.stop();
    await b.restart();
    expectFailure(await b.run(["send", "ops", "hi"], { user: "daemon" }), 1, /root@node1 has blocked you/);
    expect(jsonLines(await b.run(["admin", "unblock", "daemon", "--json"]))).toEqual([
      { user: "daemon", wasBlocked: true },
    ]);
    await a.start();
    await untilBlocked(a, []);
    await (await a.connect({ user: "daemon" })).send("#ops", "back");
  });

  test("ends by itself with --for, and says when", async () => {
    const node = await startNode();
    const user = await node.connect({ user: "daemon" });
    const [block] = jsonLines(await node.run(["admin", "block", "daemon", "--for", "1h", "--json"]));
    expect(Date.parse(block.until) - Date.parse(block.time)).toBe(3_600_000);
    await expect(user.send("#ops", "hi")).rejects.toThrow(`until ${block.until.slice(0, 19)}Z`);
    const shorter = await node.call("admin.block", { user: "daemon", forMs: 300 });
    const sent = await until(() => user.send("#ops", "hi").catch(() => null));
    expect(sent.time >= shorter.until).toBe(true);
    await untilBlocked(node, []);
  });

  test("a blocked bridge is told to try again, so that it skips nothing", async () => {
    const node = await startNode({ args: ["--import-user", "daemon"] });
    await node.call("admin.block", { user: "daemon" });
    const imported = { to: "#ops", from: "cy", via: "east", key: "1", text: "hi" };
    expect(await codeOf((await node.connect({ user: "daemon" })).call("import", imported))).toBe("limit");
  });

  test("takes a uid, warns of an unknown name, and refuses one with a node", async () => {
    const node = await startNode();
    expect(await node.call("admin.block", { user: "1" })).toMatchObject({ user: "daemon" });
    expect((await node.call("admin.block", { user: "deamon" })).warning).toMatch(/spelling/);
    await expect(node.call("admin.block", { user: "bin@node1" })).rejects.toThrow(/without the node/);
    expect(await codeOf(node.call("admin.block", { user: "" }))).toBe("invalid");
    expect(await node.call("admin.unblock", { user: "bin" })).toEqual({ user: "bin", wasBlocked: false });
    await untilBlocked(node, ["daemon", "deamon"]);
  });
});

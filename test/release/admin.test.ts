import { expect, test } from "vitest";
import { codeOf, filesHolding, listen, untilPeer } from "../daemon/probes.js";
import { Cluster, canSwitchUser, until } from "../support/cluster.js";
import { forEachRelease } from "./builds.js";

forEachRelease((release) => {
  /** Two current nodes that reach each other only through a released one. */
  async function acrossRelease() {
    const cluster = new Cluster();
    const old = await cluster.add({ name: "old", daemonBin: release.daemonBin });
    const [a, b] = [
      await cluster.add({ name: "a", peers: [old] }),
      await cluster.add({ name: "b", peers: [old] }),
    ];
    await cluster.waitForLinks();
    return { cluster, old, a, b };
  }

  test.runIf(canSwitchUser)(
    "a released node erases what an administrator deletes, and tells only its readers",
    async () => {
      const { old, a, b } = await acrossRelease();
      const sender = await old.connect({ user: "daemon" });
      const room = await sender.send("#ops", "zzroomzz", { wait: 2 });
      await sender.send("#ops", "zzeditzz", { replace: room.id });
      const direct = await sender.send("@nobody", "zzdirectzz", { wait: 2 });
      const readers = [
        await listen(sender),
        await listen(await old.connect({ user: "nobody" })),
        await listen(await b.connect({ user: "nobody" })),
      ];
      const strangers = [await listen(await old.connect()), await listen(await old.connect({ user: "bin" }))];

      await a.call("admin.delete", { ids: [direct.id, room.id] });
      const deletes = (heard) => heard.filter(({ deleted }) => deleted).map(({ replaces }) => replaces);
      for (const heard of [...readers, ...strangers]) await until(() => deletes(heard).includes(room.id));
      for (const heard of readers) expect(deletes(heard)).toEqual([direct.id, room.id]);
      for (const heard of strangers) expect(deletes(heard)).toEqual([room.id]);
      expect((await sender.call("history", {})).messages).toMatchObject([
        { deleted: true },
        { deleted: true },
      ]);
      expect(await b.history()).toMatchObject([{ deletedBy: "root@a" }]);
      await until(() =>
        ["zzroomzz", "zzeditzz", "zzdirectzz"].every((text) => filesHolding(old, text).length === 0),
      );

      await old.stop();
      old.daemonBin = a.daemonBin;
      await old.start();
      expect(await old.history()).toMatchObject([{ deletedBy: "root@a" }]);
    },
  );

  test("a block and the log cross a released node, which does not enforce the block", async () => {
    const { old, a, b } = await acrossRelease();
    const { user } = await a.call("status", {});
    await a.call("admin.block", { user });
    await until(async () => (await b.call("admin.log", {})).actions.length === 1);
    expect(await codeOf(b.send("#ops", "refused"))).toBe("forbidden");
    await old.call("send", { to: "#ops", text: "not refused", wait: 2 });
    expect(await b.texts()).toEqual(["not refused"]);
    expect(await old.run(["admin", "log"])).toMatchObject({ status: 1 });
  });

  test("a released hub's gossip does not bring back a forgotten node, but the node's next start does", async () => {
    const { cluster, old, a } = await acrossRelease();
    const gone = await cluster.add({ name: "gone", daemonBin: release.daemonBin, peers: [old] });
    const knows = async (name: string) => (await a.call("nodes", {})).nodes.includes(name);
    await until(() => knows("gone"));
    await gone.kill();
    await untilPeer(old, ({ node, state }) => node === "gone" && state === "down");
    await a.call("admin.forget", { nodes: ["gone"] });
    await a.restart();
    await cluster.add({ name: "later", peers: [old] });
    await until(() => knows("later"));
    expect(await knows("gone")).toBe(false);
    await gone.start();
    await until(() => knows("gone"));
  });
});

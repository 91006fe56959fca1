import { expect, test } from "vitest";
import { listen } from "../daemon/probes.js";
import { expectRefill } from "../daemon/refill-scenario.js";
import { countRows } from "../daemon/stored-logs.js";
import { Cluster, until } from "../support/cluster.js";
import { forEachRelease } from "./builds.js";

forEachRelease(({ daemonBin }) => {
  test("a released peer fills the holes that a repair left", () => expectRefill({ daemonBin }));

  test.each([
    ["keeps", []],
    ["has pruned", ["--retain", "1s"]],
  ])(
    "a released peer that %s a retired log's messages brings none back, and causes no gap",
    async (_, args) => {
      const cluster = new Cluster();
      const old = await cluster.add({ name: "old", daemonBin, args });
      const node = await cluster.add({ name: "new", peers: [old], args: ["--retain", "1s"] });
      await cluster.waitForLinks();
      await node.call("send", { to: "#ops", text: "own", wait: true });
      await old.call("send", { to: "#ops", text: "earlier start", wait: true });
      await old.restart();
      await node.restart();
      await cluster.waitForLinks();
      await old.call("send", { to: "#ops", text: "this start", wait: ["new"] });
      await until(() => countRows(node, "tombstones") === 3);
      expect(countRows(node, "logs")).toBe(0);

      // The next link starts with the peer's announcement of all three logs.
      node.args = [];
      await node.restart();
      await cluster.waitForLinks();
      const arrived = await listen(await node.connect(), { oldest: true });
      await old.call("send", { to: "#ops", text: "later", wait: ["new"] });
      await node.call("send", { to: "#ops", text: "answer", wait: ["old"] });
      await until(() => arrived.length >= 2);
      expect(arrived.map(({ text }) => text)).toEqual(["later", "answer"]);
      expect(countRows(node, "tombstones")).toBe(2);
      for (const each of [node, old]) expect((await each.call("status", {})).gaps).toEqual([]);
      await until(async () => (await old.call("peers", {})).peers[0].queued === 0);
    },
  );
});

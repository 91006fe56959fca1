import { join } from "node:path";
import Database from "better-sqlite3";
import { expect, test } from "vitest";
import { listen } from "../daemon/probes.js";
import { canSwitchUser, Program, startCluster, until } from "../support/cluster.js";
import { NameService, uids } from "../support/name-service.js";
import { current, forEachRelease } from "./builds.js";

const to = "@%team";
const historyOf = async (client, params = {}) => (await client.call("history", params)).messages;
const textsOf = async (client, params = {}) =>
  (await historyOf(client, params)).filter(({ deleted }) => !deleted).map(({ text }) => text);
const connectAs = (node, ...users: string[]) =>
  Promise.all(users.map((user) => node.connect({ user: uids[user] })));
const fileFrom = async (client, name: string) => ({ upload: await client.upload([Buffer.from(name)]), name });

/** The released node relays between the other two. */
async function startMixed(release) {
  const { options } = new NameService({ team: ["ann", "bob"], "Lab Staff": ["ann", "bob"] });
  const cluster = await startCluster(3, { ...options, topology: "chain", start: false });
  cluster.nodes[1].daemonBin = release.daemonBin;
  await Promise.all(cluster.nodes.map((node) => node.start()));
  await cluster.waitForLinks();
  // The two ends hear of each other a moment after their links are up.
  for (const node of cluster.nodes)
    await until(async () => (await node.call("nodes", {})).nodes.length === 3);
  return cluster.nodes;
}

forEachRelease((release) => {
  const asRoot = test.runIf(canSwitchUser || process.env.CI);

  asRoot(
    "a released node relays a group's messages, and shows them only to their sender and to the login %GROUP",
    async () => {
      const [first, old, last] = await startMixed(release);
      const [[ann], [bob, newLogin]] = [await connectAs(first, "ann"), await connectAs(last, "bob", "%team")];
      await ann.send(to, "plain");
      await ann.send("@%Lab Staff", "spaced");
      await until(async () => (await textsOf(bob)).length === 2);
      expect(await textsOf(newLogin)).toEqual([]);

      const readers = [...(await connectAs(old, "ann", "bob", "eve", "%team")), await old.connect()];
      expect(await Promise.all(readers.map((client) => textsOf(client)))).toEqual([
        ["plain", "spaced"],
        [],
        [],
        ["plain"],
        [],
      ]);
      expect((await readers[2].call("rooms", {})).rooms.map(({ name }) => name)).toEqual(["#general"]);
    },
  );

  asRoot(
    "what is written through a released node reaches no member, except that a delete erases",
    async () => {
      const [first, old, last] = await startMixed(release);
      const [[ann], [oldAnn, oldEve], [bob, eve]] = [
        await connectAs(first, "ann"),
        await connectAs(old, "ann", "eve"),
        await connectAs(last, "bob", "eve"),
      ];
      const heard = await listen(bob);
      const kept = await ann.send(to, "kept", { wait: ["node3"] });
      const gone = await ann.send(to, "gone", { wait: ["node3"] });
      await oldEve.send(to, "forged by eve");
      await oldEve.call("delete", { id: (await oldEve.send(to, "forged and deleted")).id });
      const own = await oldAnn.send(to, "forged by ann");
      await oldAnn.send(to, "forged edit", { replace: kept.id, file: await fileFrom(oldAnn, "forged.txt") });
      await oldAnn.call("delete", { id: gone.id });
      await oldAnn.send("#ops", "relayed", { wait: ["node1", "node3"] });
      await ann.send(to, "forged, and edited on an upgraded node", { replace: own.id });
      await ann.send("#ops", "done", { wait: ["node3"] });

      await until(() => heard.at(-1)?.text === "done");
      expect(heard.map(({ text, replaces }) => replaces ?? text)).toEqual([
        "kept",
        "gone",
        gone.id,
        "relayed",
        "done",
      ]);
      expect(await textsOf(bob, { to })).toEqual(["kept"]);
      expect(await textsOf(bob, { search: "forged" })).toEqual([]);
      expect((await bob.call("message", { id: kept.id })).file).toBeUndefined();
      expect(await textsOf(eve, { to })).toEqual(["forged by eve"]);
      expect(await textsOf(ann, { to })).toEqual(["kept", "forged, and edited on an upgraded node"]);
    },
  );

  asRoot.each(["upgrade", "repair, then upgrade", "upgrade, then repair"])(
    "checked and unchecked entries that a released node stored are told apart after: %s",
    async (steps) => {
      const { options } = new NameService({ team: ["ann", "bob"] });
      const cluster = await startCluster(1, options);
      const [origin] = cluster.nodes;
      const node = await cluster.add({ daemonBin: release.daemonBin, peers: [origin] });
      await cluster.waitForLinks();
      const [[ann], [oldAnn]] = [await connectAs(origin, "ann"), await connectAs(node, "ann")];
      const { id } = await ann.send(to, "draft");
      await ann.send(to, "edited", { replace: id, wait: true });
      await oldAnn.send(to, "forged edit", { replace: id, file: await fileFrom(oldAnn, "forged.txt") });
      // The same sender on the same node writes both kinds, as happens around that node's own upgrade.
      await origin.stop();
      origin.wipe();
      origin.daemonBin = release.daemonBin;
      await (await origin.start()).waitForLinks(node);
      await (await connectAs(origin, "ann"))[0].send(to, "forged", { wait: true });
      await origin.stop();
      await node.stop();

      node.daemonBin = current.daemonBin;
      if (steps === "upgrade, then repair") await (await node.start()).stop();
      if (steps !== "upgrade") {
        const db = new Database(join(node.stateDir, "messages.db"));
        db.exec(
          "INSERT INTO entries (log, seq, stamp, time, arrived, kind, thread, erased, user, level, text) VALUES ('lost', 1, 1, 1, 1, 0, 1, 0, 'x', 'info', 'x')",
        );
        db.close();
        const repair = await new Program(process.execPath, [node.daemonBin, ...node.flags, "--repair"])
          .exited;
        expect(repair.stdout + repair.stderr).toContain("salvaged");
      }
      await node.start();
      const [newAnn, bob, eve] = await connectAs(node, "ann", "bob", "eve");
      expect(await historyOf(bob)).toEqual([expect.not.objectContaining({ file: expect.anything() })]);
      expect(await textsOf(bob, { search: "edited" })).toEqual(["edited"]);
      expect(await textsOf(bob, { search: "forged" })).toEqual([]);
      expect(await textsOf(newAnn)).toEqual(["edited", "forged"]);
      expect(await textsOf(eve)).toEqual([]);
      const counts = async (client) => (await client.call("rooms", {})).rooms.find(({ name }) => name === to);
      expect(await counts(bob)).toMatchObject({ messages: 1, unread: 1 });
      expect(await counts(newAnn)).toMatchObject({ messages: 2 });
      const replayed = await listen(bob, { oldest: true });
      await newAnn.send(to, "after");
      await until(() => replayed.at(-1)?.text === "after");
      expect(replayed.map(({ text }) => text)).toEqual(["draft", "edited", "after"]);
    },
  );
});

import { randomBytes } from "node:crypto";
import { expect, test } from "vitest";
import { startCluster } from "../support/cluster.js";
import { current, forEachRelease, hasFile, sendFile, take } from "./builds.js";

forEachRelease((release) => {
  // After kill -9 the newest writes are still in SQLite's write-ahead log.
  test.each(["stop", "kill"])("a state folder opens whole after a %s of the released daemon", async (end) => {
    const cluster = await startCluster(2, { daemonBin: release.daemonBin });
    const [node, peer] = cluster.nodes;
    const [old, remote] = [await release.connect(node), await release.connect(peer)];
    const { user } = await old.call("status", {});
    const [ownBytes, fetchedBytes] = [randomBytes(1_500_000), randomBytes(200_000)];
    const imported = { to: "#bridged", from: "ada@far", via: "east", key: "import-key", text: "imported" };

    const first = await old.send("#ops", "only once", { once: "once-key", level: "error" });
    const read = await remote.send("#ops", "the link is down", { wait: true });
    const { cursor: marker } = await old.call("message", { id: read.id });
    await old.call("import", { ...imported, to: "#ops", text: `${user}, this is unread` });
    const bridged = await old.call("import", imported);
    const draft = await old.send("#ops", "a rough draft");
    await old.send("#ops", "polished wörds", { replace: draft.id });
    await old.call("delete", { id: (await old.send("#ops", "a secret")).id });
    for (const to of [`@${user}`, "node1:", `${user}@node1`]) await remote.send(to, "direct", { wait: true });
    const own = await sendFile(old, "#files", ownBytes);
    const fetched = await sendFile(remote, "#files", fetchedBytes, { wait: true });
    await old.call("mark", { to: "#ops", read: marker, joined: true });
    await old.call("mark", { to: "#files", muted: true });
    // The search index now holds the messages above, and the one below still has to be added.
    await old.call("history", { search: "link" });
    await peer.stop();
    const queued = await old.send("#ops", "queued while the link is down");

    const snapshot = async (client) => ({
      history: await client.call("history", { limit: 1000 }),
      rooms: await client.call("rooms", {}),
      nodes: await client.call("nodes", {}),
      replay: await (async () => {
        const messages = [];
        for await (const message of await client.subscribe({ after: marker })) {
          messages.push(message);
          if (message.id === queued.id) break;
        }
        return messages;
      })(),
    });
    const before = await snapshot(old);
    expect(before.history.messages).toHaveLength(12);
    expect(before.rooms.rooms).toContainEqual(
      expect.objectContaining({ name: "#ops", read: marker, joined: true, unread: 1 }),
    );
    const following = await old.subscribe({ to: "#ops" });

    await node[end]();
    node.daemonBin = current.daemonBin;
    await node.start();
    const client = await current.connect(node);

    expect(await snapshot(client)).toMatchObject(before);
    const search = async (words) =>
      (await client.call("history", { search: words })).messages.map(({ id }) => id);
    expect(await search("link down")).toEqual([read.id, queued.id]);
    expect(await search("wörds")).toEqual([draft.id]);
    expect(await search("secret")).toEqual([]);
    const repeated = await client.send("#ops", "twice", { once: "once-key" });
    expect(repeated).toMatchObject({ id: first.id, text: "only once", duplicate: true });
    expect(await client.call("import", imported)).toMatchObject({ id: bridged.id, duplicate: true });
    // The peer is down, so both files can only come from the state folder.
    expect(await hasFile(client, own.id, ownBytes)).toBe(true);
    expect(await hasFile(client, fetched.id, fetchedBytes)).toBe(true);
    expect((await client.call("delivery", { ids: [queued.id] })).queued).toEqual([queued.id]);

    // Old messages still belong to their sender, and a reader from before the upgrade goes on with no gap.
    const edit = await client.send("#ops", "edited after the upgrade", { replace: draft.id });
    expect(await take(following, 1)).toMatchObject([{ id: edit.id, replaces: draft.id }]);

    await peer.start();
    await client.call("wait", { id: edit.id, for: ["node2"] });
    expect(await peer.texts("#ops")).toEqual(await node.texts("#ops"));
    expect(await peer.texts("#ops")).toContain(queued.text);
  });
});

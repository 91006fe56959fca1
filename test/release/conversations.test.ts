import { expect, test } from "vitest";
import { readAll, roomOf, untilRoom, untilStored } from "../conversations/support.js";
import { filesHolding, listen } from "../daemon/probes.js";
import { startCluster, until } from "../support/cluster.js";
import { openUi } from "../support/terminal.js";
import { current, forEachRelease } from "./builds.js";

forEachRelease((release) => {
  test("a released node sees a reply as a message and relays the rest, and shows all of it once it is upgraded", async () => {
    const cluster = await startCluster(3, { topology: "chain", start: false });
    const [first, old, last] = cluster.nodes;
    old.daemonBin = release.daemonBin;
    await Promise.all(cluster.nodes.map((node) => node.start()));
    await cluster.waitForLinks();
    const { user } = await first.call("status", {});
    const heard = [await listen(await old.connect()), await listen(await release.connect(last))];
    const oldWindow = await openUi(last, { bin: release.bin("rdma-chat"), args: ["open", "#ops"] });
    const newWindow = await openUi(old, { args: ["open", "#ops"] });

    const [asked, doomed] = [await first.send("#ops", "asked"), await first.send("#ops", "doomed")];
    const direct = await first.send(`${user}@node3`, "direct");
    await untilStored(last, doomed.id);
    await last.call("send", { to: "#ops", text: "answered", replyTo: asked.id, title: "a title" });
    await last.call("react", { id: asked.id, emoji: "eyes" });
    await last.call("react", { id: doomed.id, emoji: "🦄" });
    await last.call("topic", { to: "#ops", text: "a topic" });
    await last.call("send", { to: "#ops", text: "waited", wait: ["node1"] });
    await first.call("delete", { id: doomed.id });
    await first.send("#ops", "the end");
    await untilStored(first, asked.id, ({ reactions }) => reactions);
    await untilRoom(first, "#ops", { topic: "a topic" });
    for (const messages of heard) {
      await until(() => messages.at(-1)?.text === "the end");
      const inRoom = messages.filter(({ id }) => id !== direct.id);
      expect(inRoom.map(({ text, replaces }) => replaces ?? text)).toEqual([
        "asked",
        "doomed",
        "answered",
        "waited",
        doomed.id,
        "the end",
      ]);
    }
    for (const window of [oldWindow, newWindow]) await window.see("answered", "the end");
    expect(await roomOf(old, "#ops")).toMatchObject({ messages: 4 });
    expect(await old.run(["react", asked.id, "eyes"])).toMatchObject({
      status: 1,
      stderr: expect.stringContaining("older than this client"),
    });
    await newWindow.hangUp();

    await old.stop();
    expect(filesHolding(old, '"🦄"')).not.toEqual([]);
    old.daemonBin = current.daemonBin;
    await old.start();
    expect(await old.history("#ops")).toMatchObject([
      { reactions: { "👀": [`${user}@node3`] } },
      { deleted: true },
      { replyTo: asked.id, title: "a title" },
      {},
      {},
    ]);
    await until(() => filesHolding(old, '"🦄"').length === 0, "the deleted message's reaction to be erased");
  });

  test("the markers that a release stored reach the other nodes, and do not undo a later choice", async () => {
    const cluster = await startCluster(3, { start: false });
    const [old, upgraded, sender] = cluster.nodes;
    old.daemonBin = release.daemonBin;
    await Promise.all(cluster.nodes.map((node) => node.start()));
    await sender.send("#ops", "read");
    await untilRoom(old, "#ops", { unread: 1 });
    await readAll(old, "#ops");
    await sender.send("#ops", "unread");
    for (const to of ["#ops", "#left"]) await old.call("mark", { to, joined: true, muted: true });
    await upgraded.call("mark", { to: "#left", joined: false });

    await old.stop();
    old.daemonBin = current.daemonBin;
    await old.start();
    for (const node of [upgraded, old]) {
      await untilRoom(node, "#ops", { messages: 2, unread: 1, joined: true, muted: true });
      await untilRoom(node, "#left", { joined: false, muted: true });
    }
  });
});

import { randomBytes } from "node:crypto";
import { expect, test } from "vitest";
import { Cluster, canSwitchUser, type TestNode, until } from "../support/cluster.js";
import { forEachRelease, hasFile, sendFile } from "./builds.js";

/** Keeps what must be the same on every node. A cursor is local, and a newer daemon may add fields. */
function shared({ id, time, from, to, text, level, replaces, deleted, edited, file }) {
  const attached = file && [file.name, file.size, file.sha256];
  return { id, time, from, to, text, level, replaces, deleted, edited, attached };
}

/**
 * Sends one of everything, and checks that it arrives at the other node as it was stored.
 * A message for one node never passes through a relay, so `relayed` leaves those out.
 */
async function expectDelivery(sender: TestNode, receiver: TestNode, { relayed = false } = {}) {
  const [writer, reader] = [await sender.connect(), await receiver.connect()];
  const { user } = await writer.call("status", {});
  const room = `#from-${sender.name}`;
  const arrived = [];
  reader.on("message", (message) => arrived.push(shared(message)));
  await reader.call("subscribe", {});
  const deliver = async (sending) => {
    const message = await sending;
    expect(await until(() => arrived.find(({ id }) => id === message.id))).toEqual(shared(message));
    return message;
  };

  const first = await deliver(writer.send(room, 'héllo 世界 🎉\n"second" line', { level: "warn" }));
  await deliver(writer.send(room, "long ".repeat(100_000)));
  const targets = [`@${user}`, ...(relayed ? [] : [`${receiver.name}:`, `${user}@${receiver.name}`])];
  for (const to of targets) await deliver(writer.send(to, `direct to ${to}`));

  await deliver(writer.send(room, "edited", { replace: first.id, level: "error" }));
  expect(await reader.call("message", { id: first.id })).toMatchObject({ text: "edited", level: "error" });

  const bytes = randomBytes(2_500_000);
  const inRoom = await deliver(sendFile(writer, room, bytes));
  const direct = await deliver(sendFile(writer, targets.at(-1), bytes.subarray(1000)));
  expect(await hasFile(reader, inRoom.id, bytes)).toBe(true);
  expect(await hasFile(reader, direct.id, bytes.subarray(1000))).toBe(true);

  await deliver(writer.call("delete", { id: inRoom.id }));
  expect(await reader.call("message", { id: inRoom.id })).toMatchObject({ deleted: true, text: "" });
  await expect(hasFile(reader, inRoom.id, bytes)).rejects.toMatchObject({ code: "not_found" });

  const acknowledged = await writer.send(room, "acknowledged", { wait: [receiver.name] });
  expect(await reader.call("message", { id: acknowledged.id })).toMatchObject({ text: "acknowledged" });
  expect((await receiver.history(room)).map(shared)).toEqual((await sender.history(room)).map(shared));
}

forEachRelease((release) => {
  const released = { name: "old", daemonBin: release.daemonBin };

  test.each([
    ["a new daemon dials a released one", released, { name: "new" }],
    ["a released daemon dials a new one", { name: "new" }, released],
  ])("%s, and they chat both ways", async (_, listening, dialling) => {
    const cluster = new Cluster();
    const listener = await cluster.add(listening);
    const dialler = await cluster.add({ ...dialling, peers: [listener], args: ["--no-listen"] });
    await cluster.waitForLinks();
    await expectDelivery(dialler, listener);
    await expectDelivery(listener, dialler);
  });

  test("a released daemon relays between two new ones", async () => {
    const cluster = new Cluster();
    const hub = await cluster.add(released);
    // Neither of these accepts links, so all that they exchange has to pass through the hub.
    const spoke = (name) => cluster.add({ name, peers: [hub], args: ["--no-listen"] });
    const [left, right] = [await spoke("left"), await spoke("right")];
    await cluster.waitForLinks();
    await until(async () => (await left.call("nodes", {})).nodes.includes("right"));
    await until(async () => (await right.call("nodes", {})).nodes.includes("left"));
    await expectDelivery(left, right, { relayed: true });
    await expectDelivery(right, left, { relayed: true });
    const { peers } = await left.call("peers", {});
    expect(peers.filter(({ state }) => state === "up").map(({ node }) => node)).toEqual(["old"]);
  });

  test("two new daemons find each other through a released hub, for a message to one node", async () => {
    const cluster = new Cluster();
    const hub = await cluster.add(released);
    const left = await cluster.add({ name: "left", peers: [hub] });
    const right = await cluster.add({ name: "right", peers: [hub] });
    await until(async () => (await left.call("nodes", {})).nodes.includes("right"));
    await left.call("send", { to: "right:", text: "between us", wait: true });
    expect(await right.texts()).toEqual(["between us"]);
  });

  test("blanked revisions pass through a released daemon with no gap", async () => {
    const cluster = new Cluster();
    const origin = await cluster.add({ name: "origin" });
    const { id } = await origin.send("#ops", "step");
    await Promise.all(
      Array.from({ length: 200 }, (_, n) =>
        origin.call("send", { to: "#ops", text: `step ${n}`, replace: id }),
      ),
    );
    const old = await cluster.add({ ...released, peers: [origin] });
    const beyond = await cluster.add({ name: "beyond", peers: [old] });
    await origin.send("#ops", "done");
    for (const node of [old, beyond]) {
      await until(async () => (await node.texts()).includes("done"));
      expect(await node.texts()).toEqual(["step 199", "done"]);
      expect((await node.call("status", {})).gaps).toEqual([]);
    }
  });

  test("a released daemon and a new one catch up on what each stored while they were apart", async () => {
    // The released daemon runs without root where the test can arrange that.
    const cluster = new Cluster();
    const old = await cluster.add({ ...released, user: canSwitchUser ? "nobody" : undefined });
    const fresh = await cluster.add({ name: "new" });
    for (const node of [old, fresh]) {
      const draft = await node.send("#ops", "draft");
      await node.call("send", { to: "#ops", text: `from ${node.name}`, replace: draft.id });
      await node.call("delete", { id: (await node.send("#ops", "mistake")).id });
    }
    fresh.setPeers([old]);
    await fresh.reload();
    for (const node of [old, fresh]) {
      const texts = async () => (await node.texts("#ops")).filter(Boolean).sort();
      await expect.poll(texts, { timeout: 60_000 }).toEqual(["from new", "from old"]);
    }
    expect((await fresh.history()).map(shared)).toEqual((await old.history()).map(shared));
  });
});

import { describe, expect, test } from "vitest";
import { limits } from "../../src/limits.js";
import { codeOf, filesHolding, listen } from "../daemon/probes.js";
import { canSwitchUser, startCluster, startNode, until } from "../support/cluster.js";
import { NameService } from "../support/name-service.js";
import { connectAs, roomOf, startWithCable, untilRoom, untilStored } from "./support.js";

test("a title and tags are stored, found by a search, kept by edits and erased by a delete", async () => {
  const node = await startNode();
  const client = await node.connect();
  const search = async (words) => (await client.call("history", { search: words })).messages.length;
  const { id } = await client.send("#ops", "first", { title: "zzdisk full", tags: ["zzrack", "b", "b"] });
  await client.send("#ops", "second", { replace: id });
  expect(await client.call("message", { id })).toMatchObject({ title: "zzdisk full", tags: ["zzrack", "b"] });
  expect([await search("zzdisk second"), await search("zzrack"), await search("first")]).toEqual([1, 1, 0]);

  await client.send("#ops", "third", { replace: id, title: "zzfixed" });
  await client.send("#ops", "fourth", { replace: id });
  expect(await client.call("message", { id })).toMatchObject({ text: "fourth", title: "zzfixed" });
  expect([await search("zzfixed zzrack fourth"), await search("zzdisk")]).toEqual([1, 0]);

  await client.call("delete", { id });
  expect(await client.call("message", { id })).not.toHaveProperty("title");
  await until(() => ["zzdisk", "zzrack", "zzfixed"].every((word) => filesHolding(node, word).length === 0));
  const worst = {
    title: '"'.repeat(limits.titleLength),
    tags: Array.from({ length: limits.tagsPerMessage }, (_, n) => `${n}`.padEnd(limits.tagLength, '"')),
  };
  expect(await client.send("#ops", "large", worst)).toMatchObject(worst);
});

test("a reaction has one spelling, and doing it twice or back and forth stores little", async () => {
  const node = await startNode();
  const { user } = await node.call("status", {});
  const { id } = await node.send("#ops", "hot");
  const react = async (emoji, remove = false) => (await node.call("react", { id, emoji, remove })).reactions;
  const me = [`${user}@node1`];
  for (const emoji of [":+1:", "+1", ":thumbsup:", "👍", "👍\uFE0F"])
    expect(await react(emoji)).toEqual({ "👍": me });
  expect(await react("❤")).toEqual({ "👍": me, "❤️": me });
  expect(await react(":heart:", true)).toEqual({ "👍": me });
  expect(Object.keys(await react("👍🏽"))).toEqual(["👍", "👍🏽"]);
  for (const emoji of ["", "ok then", "👍👍", "\x1b[2J", "__proto__", "7"])
    expect(await codeOf(react(emoji))).toBe("invalid");
  await expect(react(":eyess:")).rejects.toThrow("Did you mean :eyes:?");

  await react("eyes");
  const { bytes } = (await node.call("status", {})).store;
  await Promise.all(Array.from({ length: 100 }, (_, n) => react("eyes", n % 2 === 0)));
  expect((await node.call("status", {})).store.bytes).toBe(bytes);
  expect(await react("eyes")).toHaveProperty("👀");

  const faces = Array.from({ length: limits.emojiPerUser }, (_, n) => String.fromCodePoint(0x1f600 + n));
  const outcomes = await Promise.all(faces.map((face) => codeOf(react(face))));
  expect(outcomes.filter((code) => code === "limit")).toHaveLength(4);
});

describe.runIf(canSwitchUser || process.env.CI)("between users", () => {
  const startPair = async () =>
    (await startCluster(2, new NameService({ team: ["ann", "bob"] }).options)).nodes;

  test("a reply stays in its conversation, and holds nothing of the message that it answers", async () => {
    const nodes = await startPair();
    const [[ann], [bob, eve]] = [await connectAs(nodes[0], "ann"), await connectAs(nodes[1], "bob", "eve")];
    const { id } = await ann.send("@bob", "zzsecret");
    await untilStored(bob, id);
    await expect(bob.send("#ops", "yes", { replyTo: id })).rejects.toThrow(
      /is in @ann, so a reply must be sent there/,
    );
    expect(await codeOf(eve.send("@ann", "yes", { replyTo: id }))).toBe("not_found");
    const reply = await bob.send("@ann", "yes", { replyTo: id });
    expect(await untilStored(ann, reply.id)).toMatchObject({ replyTo: id, replyToUser: "ann" });
    expect(reply).not.toHaveProperty("replaces");
    expect(await codeOf(bob.send("@ann", "no", { replace: reply.id, replyTo: id }))).toBe("invalid");
    await bob.send("@ann", "no", { replace: reply.id });
    expect(await bob.call("message", { id: reply.id })).toMatchObject({ text: "no", replyTo: id });
    await ann.call("delete", { id });
    await until(() => filesHolding(nodes[1], "zzsecret").length === 0);
  });

  test("a reaction has exactly the readers of its message, and only a subscriber who asks gets it", async () => {
    const nodes = await startPair();
    const [ann, plain, annEve] = await connectAs(nodes[0], "ann", "ann", "eve");
    const [bob, eve] = await connectAs(nodes[1], "bob", "eve");
    const asking = { reactions: true };
    const heard = await Promise.all([
      listen(ann, asking),
      listen(bob, asking),
      listen(eve, asking),
      listen(annEve, asking),
      listen(plain),
    ]);
    const targets = ["@bob", "bob@node2", "@%team", "node2:", "#ops"];
    const ids = [];
    for (const to of targets) {
      const { id } = await ann.send(to, "look");
      await untilStored(bob, id);
      await bob.call("react", { id, emoji: "eyes" });
      expect((await untilStored(ann, id, ({ reactions }) => reactions)).reactions).toEqual({
        "👀": ["bob@node2"],
      });
      ids.push(id);
    }
    await bob.send("#ops", "end");
    await until(() => heard.every((messages) => messages.at(-1)?.text === "end"));
    const reactedIn = (messages) =>
      messages.flatMap(({ reaction }) => targets[ids.indexOf(reaction?.id)] ?? []);
    expect(heard.map(reactedIn)).toEqual([targets, targets, ["node2:", "#ops"], ["#ops"], []]);
    const event = heard[0].find(({ reaction }) => reaction);
    expect(event).toMatchObject({ from: "bob@node2", text: "", reaction: { id: ids[0], emoji: "👀" } });
    expect(event).not.toHaveProperty("replaces");
    expect(await codeOf(ann.call("delete", { id: event.id }))).toBe("not_found");

    const [again] = await connectAs(nodes[0], "ann");
    const replayed = await listen(again, { oldest: true, ...asking });
    await until(() => replayed.at(-1)?.text === "end");
    expect(reactedIn(replayed)).toEqual(targets);
    expect((await ann.call("rooms", {})).rooms.filter(({ unread }) => unread > 0)).toMatchObject([
      { name: "#ops", unread: 1, messages: 2 },
    ]);
    expect((await bob.call("rooms", {})).rooms.map(({ name }) => name)).not.toContain("@bob");
  });

  test("reactions from both sides of a partition agree, and go with a message that was deleted meanwhile", async () => {
    const { nodes, cable } = await startWithCable(new NameService({}).options);
    const [[ann, bob], [farBob]] = [
      await connectAs(nodes[0], "ann", "bob"),
      await connectAs(nodes[2], "bob"),
    ];
    const [kept, gone] = [await ann.send("#ops", "kept"), await ann.send("#ops", "gone")];
    await bob.call("react", { id: kept.id, emoji: "eyes" });
    await untilStored(farBob, kept.id, ({ reactions }) => reactions);
    cable.cut();
    await farBob.call("react", { id: kept.id, emoji: "eyes", remove: true });
    await farBob.call("react", { id: gone.id, emoji: "🦄" });
    await ann.call("react", { id: kept.id, emoji: "+1" });
    await ann.call("delete", { id: gone.id });
    expect(await codeOf(ann.call("react", { id: gone.id, emoji: "+1" }))).toBe("not_found");
    cable.mend();
    for (const node of nodes) {
      await untilStored(node, kept.id, ({ reactions = {} }) => Object.keys(reactions).join() === "👍");
      expect(await untilStored(node, gone.id, ({ deleted }) => deleted)).not.toHaveProperty("reactions");
      await until(() => filesHolding(node, '"🦄"').length === 0);
    }
  });

  test("a topic reaches every node and outlives a restart, and only members know a group's", async () => {
    const nodes = await startPair();
    const [[ann], [bob, eve]] = [await connectAs(nodes[0], "ann"), await connectAs(nodes[1], "bob", "eve")];
    await ann.call("topic", { to: "ops", text: " rack 4 is hot " });
    await ann.call("topic", { to: "@%team", text: "zzprivate" });
    await ann.send("@%team", "hello");
    await untilRoom(eve, "#ops", { topic: "rack 4 is hot", messages: 0 });
    await untilRoom(bob, "@%team", { topic: "zzprivate" });
    expect(JSON.stringify(await eve.call("rooms", {}))).not.toContain("team");
    for (const text of [undefined, "mine"])
      expect(await codeOf(eve.call("topic", { to: "@%team", text }))).toBe("forbidden");
    expect(await codeOf(ann.call("topic", { to: "@bob", text: "x" }))).toBe("invalid");
    expect(await codeOf(ann.call("topic", { to: "bob", text: "x" }))).toBe("ambiguous_target");
    expect(await codeOf(ann.call("topic", { to: "ops", text: "two\nlines" }))).toBe("invalid");

    await nodes[1].restart();
    expect(await nodes[1].call("topic", { to: "ops" })).toMatchObject({ to: "#ops", by: "ann@node1" });
    await nodes[1].call("topic", { to: "ops", text: "" });
    await until(async () => (await roomOf(ann, "#ops")) === undefined);
  });
});

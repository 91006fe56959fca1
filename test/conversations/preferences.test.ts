import { expect, test } from "vitest";
import { limits } from "../../src/limits.js";
import { codeOf, numbered, sendAll } from "../daemon/probes.js";
import { startCluster, until } from "../support/cluster.js";
import { mentionsOf, readAll, roomOf, startWithCable, untilRoom, untilStored } from "./support.js";

const importInto = (node, to: string, text: string) =>
  node.call("import", { to, from: "ada", via: "east", key: text, text });

test("what is read, joined, muted, ignored and highlighted follows the user, and a late message stays unread", async () => {
  const { nodes, cable } = await startWithCable();
  const [first, second, far] = nodes;
  await importInto(far, "#ops", "early");
  await untilRoom(first, "#ops", { unread: 1 });
  cable.cut();
  const late = await importInto(far, "#ops", "late");
  await importInto(second, "#ops", "newest");
  await untilRoom(first, "#ops", { unread: 2 });
  await readAll(first, "#ops");
  await first.call("mark", { to: "#ops", joined: true, muted: true });
  await first.call("mark", { to: "#general", joined: false });
  await first.call("highlight", { add: ["late"] });
  await far.call("highlight", { add: ["early"] });
  await first.call("ignore", { add: ["@monitor"] });
  await untilRoom(second, "#ops", { unread: 0, joined: true, muted: true });

  cable.mend();
  for (const node of nodes) {
    const { read } = await untilRoom(node, "#ops", {
      messages: 3,
      unread: 1,
      mentions: 1,
      joined: true,
      muted: true,
    });
    await until(async () => (await mentionsOf(node)).length === 2);
    expect(await mentionsOf(node, { unread: true })).toEqual(["late"]);
    expect(await node.call("ignore", {})).toEqual({ senders: ["monitor"] });
    expect(await roomOf(node, "#general")).toMatchObject({ joined: false });
    const unread = await (await node.connect()).subscribe({ to: "#ops", after: read });
    expect((await unread[Symbol.asyncIterator]().next()).value.id).toBe(late.id);
  }

  await far.call("mentions.read", { ids: [late.id] });
  await far.call("mark", { to: "#ops", joined: false, muted: false });
  await untilRoom(second, "#ops", { unread: 1, mentions: 0, joined: false, muted: false });
});

test("reading on both sides of a partition adds up, and a wiped node gets its markers back", async () => {
  const { nodes, cable } = await startWithCable();
  const [first, second, far] = nodes;
  cable.cut();
  for (const node of [first, far]) {
    await importInto(node, "#ops", `on ${node.name}`);
    await readAll(node, "#ops");
  }
  cable.mend();
  for (const node of nodes) await untilRoom(node, "#ops", { messages: 2, unread: 0 });
  await far.stop();
  far.wipe();
  await far.start();
  await untilRoom(far, "#ops", { messages: 2, unread: 0 });
  await importInto(second, "#ops", "new");
  for (const node of nodes) await untilRoom(node, "#ops", { messages: 3, unread: 1 });
});

test("a marker that moves all the time is shared a few times, and the last move survives kill -9", async () => {
  const [first, second] = (await startCluster(2)).nodes;
  const sent = await sendAll(first, "#ops", numbered("line", 300));
  const startedAt = performance.now();
  for (const { cursor } of sent) await first.call("mark", { to: "#ops", read: cursor });
  const { sentRecords } = (await first.call("status", {})).sharedState;
  expect(sentRecords).toBeLessThanOrEqual(2 * (1 + (performance.now() - startedAt) / 2000));
  await first.kill();
  await first.start();
  await untilRoom(second, "#ops", { messages: 300, unread: 0 });
});

test("a marker covers only its own conversation, and a window is told when read messages arrive", async () => {
  const [first, second] = (await startCluster(2)).nodes;
  const { user } = await first.call("status", {});
  await importInto(first, "#jobs", "unread");
  const note = await first.send(`@${user}`, "a note");
  await importInto(first, "#ops", "read");
  await untilStored(second, note.id);
  const watcher = await second.connect();
  const topics = [];
  watcher.on("changed", ({ topic }) => topics.push(topic));
  await watcher.call("watch", {});
  await readAll(first, "#ops");
  await readAll(first, `@${user}`);
  await until(() => topics.includes("rooms"));
  await untilRoom(second, `@${user}`, { unread: 0 });
  expect([(await roomOf(second, "#ops")).unread, (await roomOf(second, "#jobs")).unread]).toEqual([0, 1]);
});

test("rooms beyond what can be shared are still joined on this node, and changes have a rate", async () => {
  const [node] = (await startCluster(1)).nodes;
  const rooms = Array.from({ length: limits.sharedRecordsPerUser + 2 }, (_, n) => `#room${n}`);
  const answers = await Promise.all(rooms.map((to) => node.call("mark", { to, joined: true })));
  expect(answers.filter(({ warning }) => warning)).toHaveLength(2);
  await node.restart();
  expect((await node.call("rooms", {})).rooms.filter(({ joined }) => joined)).toHaveLength(rooms.length + 1);
  await node.call("mark", { to: rooms.at(-1), joined: false });
  expect(await roomOf(node, rooms.at(-1))).toBeUndefined();

  const toggles = Array.from({ length: limits.preferenceChangesPerMinute + 10 }, (_, n) =>
    codeOf(node.call("topic", { to: "#ops", text: `topic ${n}` })),
  );
  expect(await Promise.all(toggles)).toContain("limit");
});

import { cpSync, rmSync, writeFileSync } from "node:fs";
import { userInfo } from "node:os";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { startCluster, startNode, until } from "../support/cluster.js";
import { codeOf, listen, numbered, sendAll, untilTexts } from "./probes.js";

const me = userInfo().username;
const page = async (node, params) => {
  const { messages, more } = await node.call("history", params);
  return [messages.map(({ text }) => text), more];
};

// A larger store has its queries run by the worker.
describe.each([0, 2])("beside %i MB in another room", (megabytes) => {
  const start = async () => {
    const node = await startNode();
    await sendAll(node, "#bulk", Array(megabytes).fill("x".repeat(1_000_000)));
    return node;
  };

  test("history pages in both directions, and by time", async () => {
    const node = await start();
    const early = await sendAll(node, "#ops", ["a", "b", "c"]);
    await until(() => Date.now() > Date.parse(early[2].time));
    const late = await sendAll(node, "#ops", ["d", "e"]);
    const to = "#ops";
    expect(await page(node, { to, limit: 2 })).toEqual([["d", "e"], true]);
    expect(await page(node, { to, limit: 3, before: late[0].id })).toEqual([["a", "b", "c"], false]);
    expect(await page(node, { to, limit: 2, after: early[0].id })).toEqual([["b", "c"], true]);
    expect(await page(node, { to, limit: 2, last: 4 })).toEqual([["b", "c"], true]);
    expect(await page(node, { to, last: 9000 })).toEqual([["a", "b", "c", "d", "e"], false]);
    expect(await page(node, { to, since: late[0].time })).toEqual([["d", "e"], false]);
    expect(await page(node, { to, until: early[2].time, limit: 2 })).toEqual([["b", "c"], true]);
    expect(await codeOf(node.call("history", { oldest: true, last: 1 }))).toBe("invalid");

    for (const [params, texts] of [
      [{ last: 3 }, ["c", "d", "e"]],
      [{ since: late[0].time }, ["d", "e"]],
      [{ after: early[0].cursor }, ["b", "c", "d", "e"]],
    ]) {
      const seen = await listen(await node.connect(), { to, ...params });
      await until(() => seen.at(-1)?.text === "e");
      expect(seen.map(({ text }) => text)).toEqual(texts);
    }
  });

  test("a search takes words as text, in any script", async () => {
    const node = await start();
    const texts = [
      "Link DOWN on gpu-07",
      "link up on gpu 07",
      'say "NEAR" OR not*',
      "节点已经恢复",
      "Grüße 100%",
      "लिंक टूटा",
    ];
    await sendAll(node, "#ops", texts);
    for (const [search, hits] of [
      ["down link", [0]],
      ["link", [0, 1]],
      ["lin", []],
      ["gpu-07", [0]],
      ['"NEAR" OR', [2]],
      ["*", [2]],
      ["text:link", []],
      ["恢复", [3]],
      ["GRÜßE", [4]],
      ["%", [4]],
      ["टूटा", [5]],
      ["'); DROP TABLE entries; --", []],
    ]) {
      expect((await page(node, { search }))[0], search).toEqual(hits.map((index) => texts[index]));
    }
    expect(await codeOf(node.call("history", { search: " " }))).toBe("invalid");
  });

  test("a note to oneself is unread, and one's own words in a room are not", async () => {
    const node = await start();
    await node.send("#ops", `${me} speaks`);
    await node.send(`@${me}`, "job done");
    const { rooms } = await node.call("rooms", {});
    expect(rooms.filter(({ unread }) => unread > 0)).toMatchObject([
      { name: `@${me}`, unread: 1, mentions: 1 },
    ]);
  });
});

test("large texts end a page early, and paging still gives them all", async () => {
  const node = await startNode();
  await sendAll(node, "#ops", numbered("y".repeat(1_000_000), 6));
  const [texts, more] = await page(node, {});
  expect([texts.length, more]).toEqual([4, true]);
  expect(await node.history()).toHaveLength(6);
});

test("a late message sorts in its place, and counts as unread", async () => {
  const [a, b] = (await startCluster(2, { topology: "none" })).nodes;
  const early = await b.send("#ops", `early, for ${me}`);
  await until(() => Date.now() > Date.parse(early.time));
  const { cursor } = await a.send("#ops", "late");
  await a.call("mark", { to: "#ops", read: cursor, joined: true });
  a.setPeers([b]);
  await a.reload();
  await untilTexts(a, "#ops", [`early, for ${me}`, "late"]);
  const room = async () => (await a.call("rooms", {})).rooms.find(({ name }) => name === "#ops");
  expect(await room()).toMatchObject({ messages: 2, unread: 1, mentions: 1, read: cursor, joined: true });

  const newest = (await a.call("status", {})).cursor;
  await a.call("mark", { to: "#ops", read: newest });
  await a.call("mark", { to: "#ops", read: cursor, muted: true });
  await a.restart();
  expect(await room()).toMatchObject({ unread: 0, read: newest, joined: true, muted: true });
});

test("a cursor works after a restart, and is an error on another node or a restored store", async () => {
  const [a, b] = (await startCluster(2, { topology: "none" })).nodes;
  const first = await a.send("#ops", "kept");
  await a.stop();
  cpSync(a.stateDir, `${a.stateDir}.old`, { recursive: true });
  await a.start();
  const second = await a.send("#ops", "zebra");
  expect((await page(a, { search: "zebra" }))[0]).toEqual(["zebra"]);
  expect(await codeOf(b.call("subscribe", { after: first.cursor }))).toBe("bad_cursor");
  expect(await codeOf(b.call("subscribe", { after: "nonsense" }))).toBe("bad_cursor");

  await a.stop();
  // Only the messages are put back, so the index is ahead of them.
  for (const suffix of ["-wal", "-shm"]) rmSync(join(a.stateDir, `messages.db${suffix}`), { force: true });
  cpSync(`${a.stateDir}.old`, a.stateDir, { recursive: true });
  await a.start();
  await a.send("#ops", "same position");
  expect(await codeOf(a.call("subscribe", { after: second.cursor }))).toBe("bad_cursor");
  const seen = await listen(await a.connect(), { after: first.cursor });
  await until(() => seen[0]?.text === "same position");
  expect([await page(a, { search: "zebra" }), await page(a, { search: "position" })]).toEqual([
    [[], false],
    [["same position"], false],
  ]);
});

test("a damaged search index is made again", async () => {
  const node = await startNode();
  await node.send("#ops", "needle");
  writeFileSync(join(node.stateDir, "search.db"), "not a database".repeat(1000));
  expect((await page(node, { search: "needle" }))[0]).toEqual(["needle"]);
});

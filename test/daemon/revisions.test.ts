import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { startCluster, startNode, until } from "../support/cluster.js";
import { codeOf, filesHolding, listen, untilTexts } from "./probes.js";
import { scriptedPeer } from "./scripted-peer.js";

const unread = async (node) =>
  (await node.call("rooms", {})).rooms.find(({ name }) => name === "#ops").unread;
const found = async (node, search) =>
  (await node.call("history", { search })).messages.map(({ text }) => text);

test("a revision takes its original's place, reaches subscribers, and is not unread again", async () => {
  const [a, b] = (await startCluster(2)).nodes;
  const seen = await listen(await b.connect());
  const { id } = await a.send("#ops", "epoch one");
  await a.call("send", { to: "#ops", text: "between", wait: true });
  await b.call("mark", { to: "#ops", read: (await b.call("status", {})).cursor });
  expect(await found(b, "one")).toEqual(["epoch one"]);

  const edit = await a.call("send", { to: "#ops", text: "epoch two", replace: id });
  await a.call("send", { to: "#ops", text: "epoch three", level: "error", replace: edit.id, wait: true });
  expect((await b.history("#ops"))[0]).toMatchObject({ id, text: "epoch three", level: "error" });
  await until(() => seen.length === 4);
  expect(seen.map(({ replaces }) => replaces)).toEqual([undefined, undefined, id, id]);
  expect(await unread(b)).toBe(0);
  expect([await found(b, "one"), await found(b, "epoch")]).toEqual([[], ["epoch three"]]);
  expect(await codeOf(a.call("send", { to: "#dev", text: "moved", replace: id }))).toBe("invalid");
});

test("a delete erases text, revisions, index entries and file from every node's disk", async () => {
  const { nodes } = await startCluster(2);
  const [a, b] = nodes;
  const client = await a.connect();
  const file = { upload: await client.upload([Buffer.from("zzfilezz")]), name: "zznamezz" };
  const { id } = await client.send("#ops", `zzfirstzz ${"x ".repeat(20_000)} zzfirstzz`, {
    file,
    wait: true,
  });
  await client.send("#ops", "zzsecondzz", { replace: id, wait: true });
  await client.send("#ops", "stays", { wait: true });
  for (const node of nodes) {
    expect(await found(node, "zzsecondzz")).toHaveLength(1);
    expect(filesHolding(node, "secondzz")).toContain("search.db");
    expect(filesHolding(node, "zzfilezz")).toHaveLength(1);
  }

  expect(await b.call("delete", { id })).toMatchObject({ replaces: id, deleted: true });
  for (const node of nodes) {
    await untilTexts(node, "#ops", ["", "stays"]);
    const traces = () =>
      ["firstzz", "secondzz", "zzfilezz", "zznamezz"].flatMap((text) => filesHolding(node, text));
    await until(() => traces().length === 0, `no trace on ${node.name}`);
    expect((await node.call("status", {})).store).toMatchObject({ messages: 1, fileBytes: 0 });
    expect(await codeOf(node.call("file.fetch", { id }))).toBe("not_found");
  }
  expect((await b.call("delete", { id })).duplicate).toBe(true);
  expect(await codeOf(a.call("send", { to: "#ops", text: "back", replace: id }))).toBe("not_found");
});

test("requests that are sent together take effect in order", async () => {
  const node = await startNode();
  const { id } = await node.send("#ops", "first");
  const edit = () => codeOf(node.call("send", { to: "#ops", text: "edited", replace: id }));
  const remove = async () => (await node.call("delete", { id })).duplicate;
  expect(await Promise.all([edit(), remove(), remove(), edit()])).toEqual([
    "no error",
    undefined,
    true,
    "not_found",
  ]);
  expect(await node.history()).toMatchObject([{ text: "", deleted: true }]);
});

test("edits and deletes that come before their originals hold, over a restart too", async () => {
  const node = await startNode({ keys: "insecure" });
  const row = (stamp, kind, text, ref = null) => [
    stamp,
    1,
    kind,
    "someone",
    "#ops",
    "info",
    text,
    ref,
    null,
    0,
  ];
  const bring = async (origin, log, rows) => {
    const peer = await scriptedPeer(node, { node: origin });
    const { token } = await peer.frame("want", ({ dest }) => dest === null);
    peer.send({ t: "entries", token, log, born: 1, seq: 1, mark: 0, rows });
    await peer.frame("heads", ({ logs }) => logs.some(({ id }) => id === log));
  };
  await bring("early", "aaaaaaaaaaaa", [
    row(11, 1, "newest", "bbbbbbbbbbbb-1"),
    row(12, 1, "zzgonezz", "bbbbbbbbbbbb-2"),
    row(13, 2, "", "bbbbbbbbbbbb-2"),
  ]);
  await node.kill();
  await node.start();
  await bring("late", "bbbbbbbbbbbb", [
    row(1, 0, "oldest"),
    row(2, 0, "zzgonezz"),
    row(3, 1, "older", "bbbbbbbbbbbb-1"),
    row(99, 1, "zzgonezz", "bbbbbbbbbbbb-2"),
  ]);
  expect(await node.history("#ops")).toMatchObject([{ text: "newest" }, { text: "", deleted: true }]);
  await until(() => filesHolding(node, "zzgonezz").length === 0);
});

test("after bursts of edits and deletes, the database file holds exactly the undeleted texts", async () => {
  const node = await startNode();
  let seed = 1;
  const below = (bound) => {
    seed = (seed * 48_271) % 2_147_483_647;
    return seed % bound;
  };
  const texts = Array.from({ length: 12_000 }, (_, n) => `<${n}>`.repeat(1 + below(40)));
  const sent = await Promise.all(texts.map((text) => node.send("#ops", text)));
  const pick = () => sent.map(() => below(sent.length));
  await Promise.all(
    pick().map((n) => node.call("send", { to: "#ops", text: "revised", replace: sent[n].id })),
  );
  const doomed = new Set(pick());
  await Promise.all([...doomed].map((n) => node.call("delete", { id: sent[n].id })));
  await node.stop();
  const stored = readFileSync(join(node.stateDir, "messages.db"), "latin1");
  const left = new Set([...stored.matchAll(/<(\d+)>/g)].map(([, n]) => Number(n)));
  expect([...left].filter((n) => doomed.has(n))).toEqual([]);
  expect(left.size).toBe(sent.length - doomed.size);
});

import { expect, test } from "vitest";
import { openDatabase } from "../../src/daemon/store/database/schema.js";
import { Cursors } from "../../src/daemon/store/log/cursors.js";
import { Tombstones } from "../../src/daemon/store/log/tombstones.js";
import { limits } from "../../src/limits.js";
import { Cluster, cleanUp, startNode, tempDir, until } from "../support/cluster.js";
import { scriptedPeer } from "./scripted-peer.js";
import { countRows } from "./stored-logs.js";

const idOf = (index: number) => String(index).padStart(12, "0");
const namesOn = async (node) => (await node.call("nodes", {})).nodes;
const row = (text: string) => [1, 1, 0, "ana", "#jobs", "info", text, null, null, 0];

function recordOf(node: string, fields = {}) {
  return { node, start: idOf(0), version: 1, tcp: [], rdma: [], people: [], ageMs: 0, ...fields };
}

function openStore() {
  const db = openDatabase(`${tempDir()}/messages.db`);
  cleanUp(() => db.close());
  return db;
}

test("a new node can be addressed when more names than the limit are known, also after a restart", async () => {
  const cluster = new Cluster({ keys: "insecure" });
  const hub = await cluster.add({ name: "hub" });
  await cluster.add({ name: "early", peers: [hub] });
  await cluster.waitForLinks();
  const peer = await scriptedPeer(hub);
  peer.send({ t: "nodes", records: Array.from({ length: 16_400 }, (_, n) => recordOf(`job${n}`)) });
  await until(async () => (await namesOn(hub)).includes("job16399"));
  expect(await namesOn(hub)).toContain("early");

  const late = await cluster.add({ name: "late", peers: [hub] });
  await hub.waitForLinks(late);
  await hub.call("send", { to: "late:", text: "welcome", wait: true });
  await late.stop();
  await hub.restart();
  expect(await namesOn(hub)).toContain("late");
  expect(countRows(hub, "nodes")).toBeLessThanOrEqual(limits.nodes);
});

test("the names and logs of finished jobs leave the tables and the frames", async () => {
  const node = await startNode({ keys: "insecure", args: ["--retain", "1s"] });
  const peer = await scriptedPeer(node);
  // This is more than one step of retirement takes.
  const logs = Array.from({ length: 600 }, (_, n) => ({
    id: idOf(n),
    origin: `job${n}`,
    dest: null,
    born: 1,
  }));
  const listening = { tcp: [{ host: "127.0.0.1", port: 1 }] };
  const records = [
    ...logs.map(({ origin }) => recordOf(origin)),
    recordOf("quiet", { ...listening, unseenMs: 3_600_000 }),
    recordOf("gone", { ...listening, unseenMs: 8 * 24 * 3_600_000 }),
    recordOf("vouched", { ...listening, ageMs: 8 * 24 * 3_600_000 }),
  ];
  peer.send({ t: "nodes", records });
  peer.send({ t: "heads", logs: logs.map((log) => ({ ...log, head: 1, floor: 0 })), known: [], all: false });
  for (const { id, origin } of logs) {
    const { token } = await peer.frame("want", (want) => want.origin === origin);
    peer.send({ t: "entries", token, log: id, born: 1, seq: 1, mark: 0, rows: [row("done")] });
  }
  await node.send("#ops", "this run's log stays");
  await until(() => countRows(node, "tombstones") === 600 && countRows(node, "nodes") === 3);
  expect(await namesOn(node)).toEqual(["node1", "other", "quiet", "vouched"]);
  expect(countRows(node, "logs")).toBe(1);
  await until(() => peer.frames.filter(({ t }) => t === "unwant").length === 600);

  const newcomer = await scriptedPeer(node, { node: "newcomer" });
  expect((await newcomer.frame("heads")).logs).toMatchObject([{ origin: "node1" }]);
  expect((await newcomer.frame("nodes")).records.map(({ node }) => node)).toEqual([
    "node1",
    "quiet",
    "vouched",
  ]);

  // A peer that is behind learns of its gap, and one that is ahead is asked for just the later entries.
  peer.send({ t: "heads", logs: [], known: [[idOf(7), 2]], all: false });
  const { token } = await peer.frame("want", ({ origin, have }) => origin === "job7" && have[0]?.[1] === 1);
  peer.send({ t: "entries", token, log: idOf(7), born: 1, seq: 1, mark: 0, rows: [row("done"), "later"] });
  await until(() => countRows(node, "tombstones") === 599);
  newcomer.send({ t: "heads", logs: [{ ...logs[8], head: 0, floor: 0 }], known: [], all: false });
  const answer = await newcomer.frame("heads", (heads) => heads.logs[0]?.id === idOf(8));
  expect(answer.logs).toEqual([{ ...logs[8], head: 1, floor: 1 }]);
  expect((await node.call("status", {})).gaps).toEqual([]);

  // The origin must not take the head of a log that came back as proof that its earlier entries were stored.
  const origin = await scriptedPeer(node, { node: "job9" });
  const { token: own } = await origin.frame("want", ({ dest }) => dest === null);
  origin.send({ t: "entries", token: own, log: idOf(9), born: 1, seq: 2, mark: 0, rows: [row("later")] });
  const heads = await origin.frame("heads", ({ logs }) => logs[0]?.id === idOf(9));
  expect([heads.logs[0].head, heads.skipped]).toEqual([2, [[idOf(9), 1]]]);
});

test("only the newest tombstones are kept", () => {
  const db = openStore();
  const tombstones = new Tombstones(db);
  db.transaction(() => {
    for (let n = 0; n <= limits.tombstones; n++)
      tombstones.add({ id: idOf(n), origin: "a", dest: null, born: 1, head: 5 });
  })();
  expect([0, 1, limits.tombstones].map((n) => tombstones.find(idOf(n))?.head)).toEqual([undefined, 5, 5]);
});

test("only the newest starts are kept, and every position still has a cursor that leads back to it", () => {
  const db = openStore();
  const cursors = new Cursors(db);
  const last = 10 * (limits.starts + 5);
  db.transaction(() => {
    for (let n = 0; n < limits.starts; n++) cursors.recordStart(idOf(n), 10 * n);
  })();
  const [oldest, kept] = [cursors.at(3), cursors.at(63)];
  for (let n = limits.starts; n < limits.starts + 5; n++) cursors.recordStart(idOf(n), 10 * n);

  expect(db.prepare("SELECT count(*) FROM starts").pluck().get()).toBe(limits.starts);
  expect([cursors.locate(oldest, last), cursors.locate(kept, last)?.position]).toEqual([null, 63]);
  for (const position of [0, 3, 59, 60, last])
    expect(cursors.locate(cursors.at(position), last)).toEqual({ position, lost: false });
});

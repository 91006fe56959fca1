import { closeSync, openSync, writeSync } from "node:fs";
import { expect, test } from "vitest";
import { openDatabase } from "../../src/daemon/store/database/schema.js";
import { Logs } from "../../src/daemon/store/log/logs.js";
import { Cluster, cleanUp, tempDir, until } from "../support/cluster.js";
import { numbered, sendAll, untilTexts } from "./probes.js";
import { expectRefill } from "./refill-scenario.js";
import { countRows, makeHoles } from "./stored-logs.js";

test("a peer fills the holes that a repair left, and subscribers get each entry once", () =>
  expectRefill({}));

test("a hole whose entries the peer has pruned is a gap of just that size", async () => {
  const cluster = new Cluster();
  const peer = await cluster.add({ args: ["--retain", "1s"] });
  const node = await cluster.add({ peers: [peer] });
  await cluster.waitForLinks();
  const texts = numbered("line", 10);
  const sent = await sendAll(node, "#ops", texts);
  await node.call("wait", { id: sent[9].id });
  await node.stop();
  makeHoles(node, [sent.slice(2, 5)]);
  await until(async () => (await peer.texts()).length === 0);

  await node.start();
  await until(() => countRows(node, "holes") === 0);
  expect((await node.call("status", {})).gaps).toMatchObject([{ node: "node2", missed: 3 }]);
  await untilTexts(node, "#ops", texts.toSpliced(2, 3));
});

test("an entry may still arrive if it is in a hole or after the head, even of a retired log", () => {
  const db = openDatabase(`${tempDir()}/messages.db`);
  cleanUp(() => db.close());
  db.exec(`INSERT INTO logs (id, origin, born, head) VALUES ('holed', 'a', 1, 6), ('retired', 'a', 2, 6);
    INSERT INTO holes VALUES ('holed', 2, 4)`);
  const logs = new Logs(db);
  logs.retire("retired");
  const awaited = (log) => [1, 2, 3, 4, 5, 6, 7].filter((seq) => logs.mayStillArrive(log, seq));
  expect([awaited("holed"), awaited("retired")]).toEqual([[2, 3, 4, 7], [7]]);
  logs.skip({ log: logs.get("holed"), through: 2, missed: 1, postponed: false });
  expect(awaited("holed")).toEqual([3, 4, 7]);
  logs.skip({ log: logs.get("holed"), through: 8, missed: 2, postponed: true });
  expect([awaited("holed"), logs.holes.missing, logs.gaps().length]).toEqual([[3, 4, 7], 4, 1]);
  logs.retire("holed");
  expect([awaited("holed"), logs.holes.missing]).toEqual([[], 0]);
});

test("a log's floor allows for spans, kept originals and holes, and damaged pages do not keep it from loading", () => {
  const path = `${tempDir()}/messages.db`;
  let db = openDatabase(path);
  cleanUp(() => db.close());
  db.exec(`INSERT INTO logs (id, origin, born, head) VALUES ('a', 'n', 1, 0), ('b', 'n', 2, 0), ('c', 'n', 3, 6);
    REPLACE INTO facts VALUES ('pruned', 2);
    INSERT INTO holes VALUES ('b', 3, 4);
    INSERT INTO tombstones VALUES ('d', 'n', NULL, 4, 1, 1)`);
  const insert =
    db.prepare(`INSERT INTO entries (pos, log, seq, span, stamp, time, arrived, kind, thread, erased, user, level, text)
    VALUES (?, ?, ?, ?, 0, 0, 0, 0, 0, 0, '', '', '')`);
  for (const row of [
    [1, "a", 1, 0],
    [2, "c", 2, 0],
    [3, "a", 9, 3],
    [4, "b", 5, 0],
  ])
    insert.run(row);
  const floors = () => new Logs(db).stored().map(({ floor }) => floor);
  expect(floors()).toEqual([5, 2, 6]);

  const pages = db
    .prepare("SELECT rootpage FROM sqlite_schema WHERE name IN ('entries', 'tombstones')")
    .pluck()
    .all();
  db.close();
  const file = openSync(path, "r+");
  for (const page of pages) writeSync(file, Buffer.alloc(4096, 0xff), 0, 4096, (Number(page) - 1) * 4096);
  closeSync(file);
  db = openDatabase(path);
  expect(floors().slice(0, 2)).toEqual([0, 0]);
  expect(new Logs(db).tombstones.find("d")).toBeNull();
});

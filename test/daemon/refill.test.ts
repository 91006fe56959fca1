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
  logs.skip(logs.get("holed"), 2, 1);
  expect(awaited("holed")).toEqual([3, 4, 7]);
});

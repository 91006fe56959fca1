import { copyFileSync, existsSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { filesHolding } from "../daemon/probes.js";
import { startNode, until } from "../support/cluster.js";
import { current, forEachRelease } from "./builds.js";

const texts = [
  "\x1b[31mERROR\x1b[0m disk",
  "节点gpu07已经下线了",
  "Link DOWN on gpu-07, see /var/log/a_b.txt",
  "first\rsecond\rthird",
  "Café Grüße ΟΔΟΣ Ёлка İstanbul 5 µs naïve ŁÓDŹ việt",
  "done✅ok «quoted» 100% x² a\u00a0b लिंक",
];
const searches = [
  ...texts.flatMap((text) => text.split(/\s/)).filter((word) => !word.includes("\x1b")),
  ...[
    "disk",
    "下线",
    "gpu",
    "07",
    "log",
    "txt",
    "cafe",
    "οδος",
    "ёлка",
    "istanbul",
    "μs",
    "naive",
    "ok",
    "quoted",
  ],
];

const find = async (client, search: string) =>
  (await client.call("history", { search })).messages.map(({ text }) => text);

forEachRelease((release) => {
  test("the release's index is replaced, also after a rollback, and all that it found is still found", async () => {
    const node = await startNode({ daemonBin: release.daemonBin });
    const [store, backup] = [join(node.stateDir, "messages.db"), join(node.dir, "backup.db")];
    const old = await release.connect(node);
    for (const text of texts) await old.send("#ops", text);
    const before = [];
    for (const search of searches) before.push([search, await find(old, search)]);
    expect(before.filter(([, found]) => found.length === 0)).toEqual([]);
    expect([await find(old, "ERROR"), await find(old, "gpu07")]).toEqual([[], []]);
    await node.stop();
    expect(existsSync(`${store}-wal`)).toBe(false);
    copyFileSync(store, backup);

    const upgrade = async (times: number) => {
      node.daemonBin = current.daemonBin;
      await node.start();
      const client = await current.connect(node);
      expect([await find(client, "ERROR"), await find(client, "gpu07")]).toEqual([[texts[0]], [texts[1]]]);
      await until(async () => (await client.call("status", {})).store.unindexed === 0);
      expect(node.logs.filter(({ event }) => event === "index-outdated")).toHaveLength(times);
      expect(filesHolding(node, "31merror")).toEqual([]);
      for (const [search, found] of before)
        expect(await find(client, search), search).toEqual(expect.arrayContaining(found));
      await node.stop();
    };
    await upgrade(1);

    // A rollback restores only the messages, so the release writes its words into the new index's file.
    copyFileSync(backup, store);
    node.daemonBin = release.daemonBin;
    await node.start();
    await find(await release.connect(node), "disk");
    await node.stop();
    expect(filesHolding(node, "31merror")).toEqual(["search.db"]);
    await upgrade(2);
    await upgrade(2);
  });
});

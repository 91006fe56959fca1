import { createCipheriv } from "node:crypto";
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { filesHolding, sendAll } from "../daemon/probes.js";
import { daemonBin, Program, startNode, until } from "../support/cluster.js";
import { SearchFixture } from "./fixture.js";

const MiB = 1024 * 1024;
const found = async (node, search: string) =>
  (await node.call("history", { search })).messages.map(({ text }) => text);
const untilIndexed = (node) => until(async () => (await node.call("status", {})).store.unindexed === 0);

test("a scrub leaves no word of a deleted, blanked or pruned entry, and keeps the others", () => {
  const store = new SearchFixture();
  // Each word has its own first letter, because the index leaves out what a word shares with the one before it.
  const pruned = store.add("apruned");
  const deleted = store.add("bdeleted", { file: "cfilename" });
  const kept = store.add("dkept");
  store.index();
  store.scope.through += 70_000;
  const superseded = store.edit(deleted, "esuperseded");
  store.edit(deleted, "fnewest");
  store.index();
  const words = ["apruned", "bdeleted", "cfilename", "dkept", "esuperseded", "fnewest"];
  expect(words.filter((word) => store.indexHolds(word))).toEqual(words);
  expect(store.find("fnewest")).toEqual([deleted]);

  store.blank(superseded);
  store.delete(deleted);
  store.prune(pruned);
  expect(store.writer.scrub(store.scope)).toBe(true);
  expect(words.filter((word) => store.indexHolds(word))).toEqual(["dkept"]);
  expect(store.find("dkept")).toEqual([kept]);
});

test("random words keep the index below retain-size, and it shrinks as they are pruned", () => {
  const store = new SearchFixture(4 * MiB);
  const random = createCipheriv("aes-128-ctr", Buffer.alloc(16), Buffer.alloc(16));
  store.addMany(90, () => random.update(Buffer.alloc(40_000)).toString("base64url").replace(/..../g, "$& "));
  const needle = store.add("haystack needle");
  expect(store.index()).toBeLessThan(needle);
  expect(store.indexBytes).toBeGreaterThan(3 * MiB);
  expect(store.indexBytes).toBeLessThan(5 * MiB);
  expect(store.find("needle")).toEqual([needle]);

  store.prune(needle - 1);
  expect(store.index()).toBe(needle);
  expect(store.indexBytes).toBeLessThan(MiB / 4);
  expect(store.find("needle")).toEqual([needle]);
});

test("a damaged index is rebuilt, the log says so, and searches stay right", async () => {
  const node = await startNode();
  const path = join(node.stateDir, "search.db");
  await sendAll(node, "#ops", ["needle", "hay"]);
  await found(node, "needle");
  const damages = [
    () => Buffer.from("not a database".repeat(1000)),
    // The first pages stay sound, so the damage shows only when a search meets it.
    (bytes: Buffer) => bytes.fill(0xff, 5 * 4096),
  ];
  for (const [index, damage] of damages.entries()) {
    await node.stop();
    writeFileSync(path, damage(readFileSync(path)));
    await node.start();
    expect(await found(node, "needle")).toEqual(["needle"]);
    await until(() => node.logs.filter(({ event }) => event === "index-damaged").length === index + 1);
    await untilIndexed(node);
    expect(filesHolding(node, "needle")).toContain("search.db");
  }
});

test("a delete makes no index where there is none", async () => {
  const node = await startNode();
  await node.call("delete", { id: (await node.send("#ops", "zzsecretzz")).id });
  await until(() => filesHolding(node, "zzsecretzz").length === 0);
  expect(existsSync(join(node.stateDir, "search.db"))).toBe(false);
});

test("a search works on a full partition", async () => {
  const node = await startNode({ start: false });
  mkdirSync(node.stateDir);
  const script = 'mount -t tmpfs -o size=96m,mode=700 tmpfs "$0" && exec "$@"';
  const command = ["sh", "-c", script, node.stateDir, process.execPath, daemonBin, ...node.flags];
  const daemon = new Program("unshare", [process.getuid() === 0 ? "-m" : "-rm", ...command]);
  await daemon.waitFor(/"event":"ready"/);
  await sendAll(node, "#ops", ["first needle", "hay"]);
  expect(await found(node, "needle")).toEqual(["first needle"]);
  expect((await node.call("status", {})).store.unindexed).toBe(0);
  await node.send("#ops", "second needle");
  const filler = `/proc/${daemon.pid}/root${node.stateDir}/filler`;
  expect(() => writeFileSync(filler, Buffer.alloc(96 * MiB))).toThrow(/ENOSPC/);
  for (let round = 0; round < 2; round++)
    expect(await found(node, "needle")).toEqual(["first needle", "second needle"]);
  expect(daemon.stdout + daemon.stderr).not.toContain("index-damaged");
});

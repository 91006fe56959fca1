import { closeSync, mkdirSync, openSync, rmSync, writeFileSync, writeSync } from "node:fs";
import { join } from "node:path";
import Database from "better-sqlite3";
import { expect, test } from "vitest";
import { Cluster, daemonBin, Program, startCluster, startNode, until } from "../support/cluster.js";
import { sharedStateOf, untilTokens } from "./support.js";

test("tokens and revocations cross a chain, reach a wiped node, and cost a restarted one a digest", async () => {
  const [first, middle, last] = (await startCluster(3, { topology: "chain" })).nodes;
  const [kept, revoked] = [await first.call("token.create", {}), await first.call("token.create", {})];
  await untilTokens(last, [kept.id, revoked.id]);
  await last.call("token.revoke", { id: revoked.id });
  await untilTokens(first, [kept.id]);

  await last.kill();
  last.wipe();
  await last.start();
  await untilTokens(last, [kept.id]);
  const { digest } = await sharedStateOf(middle);
  await last.restart();
  await last.call("send", { to: "#ops", text: "linked", wait: [middle.name] });
  expect(await sharedStateOf(last)).toMatchObject({ records: 2, digest, sentBodies: 1, sentRecords: 0 });
});

test("the state outlives kill -9, retention and a repair", async () => {
  const node = await startNode({ args: ["--retain", "1s"] });
  const [kept, revoked] = [await node.call("token.create", {}), await node.call("token.create", {})];
  await node.call("token.revoke", { id: revoked.id });
  const { digest } = await sharedStateOf(node);
  await node.kill();
  await node.start();
  await node.send("#ops", "soon pruned");
  await until(async () => (await node.texts()).length === 0);
  await node.stop();

  const path = join(node.stateDir, "messages.db");
  const db = new Database(path);
  const page = db.prepare("SELECT rootpage FROM sqlite_schema WHERE name = 'entries_by_id'").pluck().get();
  db.close();
  const file = openSync(path, "r+");
  writeSync(file, Buffer.alloc(4096, 0xff), 0, 4096, (page - 1) * 4096);
  closeSync(file);
  const repair = await new Program(process.execPath, [daemonBin, ...node.flags, "--repair"]).exited;
  expect(repair).toMatchObject({ status: 0, stdout: expect.stringContaining("damaged-") });
  await node.start();
  expect(await sharedStateOf(node)).toMatchObject({ records: 2, digest });
  await untilTokens(node, [kept.id]);
});

test("a full disk refuses a new token, and stops neither a revocation nor a block", async () => {
  const cluster = new Cluster();
  const other = await cluster.add();
  const node = await cluster.add({ peers: [other], start: false });
  mkdirSync(node.stateDir);
  const script = 'mount -t tmpfs -o size=8m,mode=700 tmpfs "$0" && exec "$@"';
  const unshare = [process.getuid() === 0 ? "-m" : "-rm", "sh", "-c", script, node.stateDir];
  const daemon = new Program("unshare", [...unshare, process.execPath, daemonBin, ...node.flags]);
  await daemon.waitFor(/"event":"ready"/);
  const { id } = await node.call("token.create", {});
  await untilTokens(other, [id]);

  const filler = `/proc/${daemon.pid}/root${node.stateDir}/filler`;
  expect(() => writeFileSync(filler, Buffer.alloc(9 << 20))).toThrow(/ENOSPC/);
  const refused = await node.run(["token", "create"]);
  expect(refused).toMatchObject({ status: 1, stdout: "", stderr: expect.stringContaining("disk is full") });
  await node.call("token.revoke", { id });
  expect((await node.run(["admin", "block", "bin"])).status).toBe(0);
  for (const each of [node, other]) await untilTokens(each, []);

  const remote = await other.call("token.create", {});
  await untilTokens(node, [remote.id]);
  const warnings = async () => (await node.call("status", {})).warnings.join();
  await until(async () => (await warnings()).includes("shared state"));
  rmSync(filler);
  await until(async () => !(await warnings()).includes("shared state"));
});

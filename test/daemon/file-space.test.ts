import { execFileSync } from "node:child_process";
import { createHash, randomBytes } from "node:crypto";
import { mkdirSync, readdirSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { BlobStore } from "../../src/daemon/files/blob-store.js";
import { openDatabase } from "../../src/daemon/store/database/schema.js";
import { Attachments } from "../../src/daemon/store/projections/attachments.js";
import { fileCost } from "../../src/protocol/model/file-cost.js";
import {
  Cluster,
  cleanUp,
  daemonBin,
  Program,
  startCluster,
  startNode,
  tempDir,
  until,
} from "../support/cluster.js";
import { codeOf } from "./probes.js";

const KiB = 1024;
const sha256 = (data) => createHash("sha256").update(data).digest("hex");
const du = (node) =>
  Number.parseInt(execFileSync("du", ["-sB1", join(node.stateDir, "files")], { encoding: "utf8" }), 10);
const fileBytes = async (node) => (await node.call("status", {})).store.fileBytes;

async function sendFile(client, data) {
  const upload = await client.upload([Buffer.from(data)]);
  return (await client.call("send", { to: "#ops", file: { upload, name: "data.bin" } })).id;
}

async function fetchFile(node, id) {
  await until(() => node.call("message", { id }));
  while (!(await node.call("file.fetch", { id })).done);
}

test("tiny files fill a user's share by the blocks that they take, and a delete frees it", async () => {
  const node = await startNode({ args: ["--retain-files", "200KiB"] });
  const client = await node.connect();
  const fitting = Math.floor((100 * KiB) / fileCost(1));
  const ids = [await sendFile(client, "")];
  while (ids.length < fitting) ids.push(await sendFile(client, `${ids.length}`));
  await expect(sendFile(client, "one more")).rejects.toThrow(/your share of 100 KiB/);
  expect(du(node)).toBeLessThanOrEqual(100 * KiB);
  expect(await fileBytes(node)).toBe(fitting * fileCost(1));

  await node.call("delete", { id: ids[0] });
  const { upload } = await client.call("upload.open", {});
  expect(await codeOf(client.call("upload.open", {}))).toBe("limit");
  await client.call("upload.abort", { upload });
  await sendFile(client, "one more");
  await node.restart();
  expect(await codeOf(node.call("upload.open", {}))).toBe("limit");
});

test("copies of tiny files stay within retain-files as du measures it, also after it is lowered", async () => {
  const [a, b] = (await startCluster(2, { start: false })).nodes;
  b.args = ["--retain-files", "400KiB"];
  await Promise.all([a.start(), b.start()]);
  const client = await a.connect();
  for (let count = 0; count < 110; count++) await fetchFile(b, await sendFile(client, `${count}`));
  expect(du(b)).toBeLessThanOrEqual(400 * KiB);
  expect(du(b)).toBeGreaterThan(300 * KiB);

  b.args = ["--retain-files", "100KiB"];
  await b.restart();
  await until(() => du(b) <= 100 * KiB);
  expect(readdirSync(join(b.stateDir, "files"))).toContain(sha256("109"));
});

test("fetches in progress count against the share of the user who asked, but one is always allowed", async () => {
  const [a, b] = (await startCluster(2, { start: false })).nodes;
  b.args = ["--retain-files", "1MB"];
  await Promise.all([a.start(), b.start()]);
  const client = await a.connect();
  const ids = [await sendFile(client, randomBytes(600_000)), await sendFile(client, randomBytes(300_000))];
  await until(() => b.call("message", { id: ids[1] }));
  await a.stop();
  expect((await b.call("file.fetch", { id: ids[0] })).done).toBe(false);
  await expect(b.call("file.fetch", { id: ids[1] })).rejects.toThrow(/your share.*downloads to finish/);
  expect(await codeOf(b.call("upload.open", {}))).toBe("limit");
  await a.start();
  for (const id of ids) await fetchFile(b, id);
  await sendFile(await b.connect(), "mine");
});

test("a full partition refuses uploads and fetches, keeps no part of them, and recovers", async () => {
  const cluster = new Cluster();
  const other = await cluster.add();
  const node = await cluster.add({ peers: [other], start: false });
  mkdirSync(node.stateDir);
  const script = 'mount -t tmpfs -o size=64m,mode=700 tmpfs "$0" && exec "$@"';
  const namespaces = process.getuid() === 0 ? "-m" : "-rm";
  const command = [process.execPath, daemonBin, ...node.flags];
  const daemon = new Program("unshare", [namespaces, "sh", "-c", script, node.stateDir, ...command]);
  await daemon.waitFor(/"event":"ready"/);
  const stateDir = `/proc/${daemon.pid}/root${node.stateDir}`;
  const id = await sendFile(await other.connect(), randomBytes(2_000_000));
  await until(() => node.call("message", { id }));

  writeFileSync(join(stateDir, "gap"), Buffer.alloc(500_000));
  expect(() => writeFileSync(join(stateDir, "filler"), Buffer.alloc(64 << 20))).toThrow(/ENOSPC/);
  rmSync(join(stateDir, "gap"));
  const client = await node.connect();
  const refusal = { code: "storage", message: expect.stringContaining("full") };
  await expect(sendFile(client, randomBytes(2_000_000))).rejects.toMatchObject(refusal);
  await expect(fetchFile(node, id)).rejects.toMatchObject(refusal);
  await until(async () => readdirSync(join(stateDir, "files")).length === 0 && (await fileBytes(node)) === 0);

  rmSync(join(stateDir, "filler"));
  await fetchFile(node, id);
  await sendFile(client, randomBytes(2_000_000));
  expect(readdirSync(join(stateDir, "files"))).toHaveLength(2);
});

/** Opens a store whose partition holds `capacity` bytes, and has a file of 40 KiB for each name. */
function openBlobs(names: string[], capacity: number, options = {}) {
  const folder = tempDir();
  const list = () => readdirSync(folder).sort();
  const used = () =>
    list().reduce((sum, name) => {
      const stat = statSync(join(folder, name), { throwIfNoEntry: false });
      return sum + (stat ? fileCost(stat.size) : 0);
    }, 0);
  for (const name of names) writeFileSync(join(folder, name), Buffer.alloc(40 * KiB));
  const blobs = new BlobStore({
    folder,
    maxBytes: 2 ** 30,
    attachments: { isNamed: (name) => names.includes(name), isOwned: (name) => name === "own" },
    hasRoomFor: (bytes) => used() + bytes <= capacity,
    syncStore: async () => {},
    ...options,
  });
  return { blobs, list };
}

test("a short partition costs the least recently used copies, and none if that would not help", async () => {
  const { blobs, list } = openBlobs(["own", "read", "unread"], 130 * KiB);
  await blobs.read("read", 0, 1);
  expect(() => blobs.reserve("upload-1", 100 * KiB)).toThrow(/disk is too full/);
  expect([blobs.has("read"), blobs.has("unread"), blobs.has("upload-1")]).toEqual([true, true, false]);

  blobs.reserve("upload-1", 40 * KiB);
  blobs.reserve("upload-2", 40 * KiB);
  const handle = await blobs.openToWrite("upload-1", "wx");
  cleanUp(() => handle.close());
  expect(list()).toEqual(["own", "read", "upload-1"]);
  await expect(handle.append([Buffer.alloc(100 * KiB)])).rejects.toMatchObject({ code: "storage" });
});

test("a file stays on disk until the delete of its message is durable", async () => {
  const names = ["own"];
  let finishSync: (() => void) | undefined;
  const syncStore = () => new Promise<void>((resolve) => (finishSync = resolve));
  const { blobs, list } = openBlobs(names, 2 ** 30, {
    attachments: { isNamed: () => names.length > 0, isOwned: () => names.length > 0 },
    syncStore,
  });
  names.pop();
  blobs.release("own");
  await until(() => finishSync !== undefined);
  expect([blobs.bytes, list()]).toEqual([0, ["own"]]);
  finishSync();
  await until(() => list().length === 0);
});

test("a store that cannot be read costs no file", () => {
  const fail = () => {
    throw new Error("database disk image is malformed");
  };
  const { blobs } = openBlobs(["copy"], 0, { attachments: { isNamed: fail, isOwned: fail } });
  blobs.release("copy");
  expect([blobs.makeRoom(0), blobs.has("copy")]).toEqual([false, true]);
});

test("a user's running total agrees with a new count after sends, deletes and pruning", () => {
  const db = openDatabase(join(tempDir(), "messages.db"));
  cleanUp(() => db.close());
  const attachments = new Attachments(db);
  const totals = (source: Attachments) => ["ana", "bo"].map((user) => source.bytesOf(user));
  for (let position = 1; position <= 300; position++) {
    const file = (position * position) % 7;
    const owner = ["ana", "bo", null][position % 3];
    attachments.add(position, { name: "f", sha256: `${file}`, size: file * 3000 }, owner);
    if (position % 5 === 0) attachments.remove(position - 2);
    if (position % 50 === 0) attachments.prune(position - 3);
    expect(totals(attachments)).toEqual(totals(new Attachments(db)));
  }
  expect(attachments.bytesOf("ana")).toBeGreaterThan(0);
  attachments.prune(300);
  expect(totals(attachments)).toEqual([0, 0]);
});

import { createHash, randomBytes } from "node:crypto";
import { readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Readable } from "node:stream";
import { expect, test } from "vitest";
import { limits } from "../../src/limits.js";
import { startCluster, startNode, until } from "../support/cluster.js";
import { codeOf } from "./probes.js";

const blobs = (node) => readdirSync(join(node.stateDir, "files"));
const sha256 = (data) => createHash("sha256").update(data).digest("hex");

async function sendFile(node, data, options = {}) {
  const client = await node.connect();
  const file = { upload: await client.upload([data]), name: "data.bin" };
  return client.call("send", { to: "#ops", file, ...options });
}

async function download(node, id) {
  await until(() => node.call("message", { id }));
  const chunks = [];
  for await (const chunk of (await node.connect()).download(id)) chunks.push(chunk);
  return Buffer.concat(chunks);
}

test("a wait brings the file along, and its copy serves others once the sender is gone", async () => {
  const [a, b, c] = (await startCluster(3, { topology: "chain" })).nodes;
  const data = randomBytes(300_000);
  const { id } = await sendFile(a, data, { wait: true });
  expect([blobs(b), blobs(c)]).toEqual([[sha256(data)], []]);
  const empty = await sendFile(a, Buffer.alloc(0), { wait: true });
  await a.kill();
  expect((await download(c, id)).equals(data)).toBe(true);
  expect(await download(c, empty.id)).toHaveLength(0);
});

test("a fetch goes on from the part that it has, and a damaged part is dropped", async () => {
  const [a, b] = (await startCluster(2)).nodes;
  const [good, bad] = [randomBytes(2_000_000), randomBytes(100_000)];
  const ids = [(await sendFile(a, good)).id, (await sendFile(a, bad)).id];
  await until(() => b.call("message", { id: ids[1] }));
  await b.stop();
  writeFileSync(join(b.stateDir, "files", `${sha256(good)}.part`), good.subarray(0, 1_900_001));
  // This part is of full length, so its fetch fails at once, while the client is still waiting for an answer.
  writeFileSync(join(b.stateDir, "files", `${sha256(bad)}.part`), Buffer.alloc(bad.length));
  await b.start();
  expect((await download(b, ids[0])).equals(good)).toBe(true);
  expect((await b.call("peers", {})).peers[0].receivedBytes).toBeLessThan(200_000);
  await expect(download(b, ids[1])).rejects.toThrow(/SHA-256/);
  expect((await download(b, ids[1])).equals(bad)).toBe(true);
});

test("an unverified download has the first bytes before the rest arrive, and still ends by checking them all", async () => {
  const [a, b] = (await startCluster(2)).nodes;
  const [good, bad] = [randomBytes(2_000_000), randomBytes(100_000)];
  const ids = [(await sendFile(a, good)).id, (await sendFile(a, bad)).id];
  await until(() => b.call("message", { id: ids[1] }));
  await Promise.all([a.stop(), b.stop()]);
  writeFileSync(join(b.stateDir, "files", `${sha256(good)}.part`), good.subarray(0, 1_200_001));
  writeFileSync(join(b.stateDir, "files", `${sha256(bad)}.part`), "wrong");
  await b.start();
  const client = await b.connect();
  const got = [[], [], []];
  const endings = [
    [ids[0], true],
    [ids[1], true],
    [ids[0], false],
  ].map(async ([id, unverified], at) => {
    for await (const chunk of client.download(id, { unverified })) got[at].push(chunk);
  });
  const outcomes = Promise.allSettled(endings);
  const sizes = () => got.map((chunks) => Buffer.concat(chunks).length);
  await until(() => sizes()[0] === 1_200_001 && sizes()[1] === 5);
  expect(sizes()[2]).toBe(0);
  const read = (params) => codeOf(client.call("file.read", { id: ids[0], offset: 1_200_000, ...params }));
  expect([await read({ length: 1 }), await read({ length: 2, unverified: true })]).toEqual([
    "not_found",
    "not_found",
  ]);

  await a.start();
  expect(await outcomes).toMatchObject([
    { status: "fulfilled" },
    { reason: { message: expect.stringContaining("SHA-256") } },
    { status: "fulfilled" },
  ]);
  expect([got[0], got[2]].map((chunks) => sha256(Buffer.concat(chunks)))).toEqual([
    sha256(good),
    sha256(good),
  ]);
});

test("an unverified download that read from a discarded fetch does not blame the good copy that followed", async () => {
  const [a, b] = (await startCluster(2)).nodes;
  const data = randomBytes(100_000);
  const { id } = await sendFile(a, data);
  await until(() => b.call("message", { id }));
  await Promise.all([a.stop(), b.stop()]);
  writeFileSync(join(b.stateDir, "files", `${sha256(data)}.part`), "wrong");
  await b.start();
  let polls = 0;
  const onProgress = ({ bytes }) => (polls += bytes === 5 ? 1 : 0);
  const early = (await b.connect()).download(id, { unverified: true, onProgress });
  expect(String((await early.next()).value)).toBe("wrong");
  // The download polls once more while it waits for its reader, and must not learn of the failure from that.
  await until(() => polls === 2);

  await a.start();
  await until(async () => (await b.call("file.fetch", { id })).done);
  expect((await download(b, id)).equals(data)).toBe(true);
  await expect(Readable.from(early).toArray()).rejects.toMatchObject({
    code: "unreachable",
    message: expect.stringMatching(/arrived damaged.*try again/i),
  });
});

test("a file that two messages name goes with the second", async () => {
  const node = await startNode();
  const data = Buffer.from("twice");
  const [first, second] = [await sendFile(node, data), await sendFile(node, data)];
  await node.call("delete", { id: first.id });
  expect(String(await download(node, second.id))).toBe("twice");
  await node.call("delete", { id: second.id });
  await until(() => blobs(node).length === 0);
});

test("uploads are limited, refuse what is not base64, and end with their connection", async () => {
  const node = await startNode({ args: ["--retain-files", "1MB"] });
  const client = await node.connect();
  const open = (size?) => client.call("upload.open", { size });
  expect([await codeOf(open(limits.fileBytes + 1)), await codeOf(open(500_001))]).toEqual([
    "too_large",
    "limit",
  ]);
  await expect(client.upload([Buffer.alloc(600_000)])).rejects.toMatchObject({ code: "limit" });

  const { upload } = await open();
  expect(await codeOf(client.call("upload.write", { upload, data: "not base64!" }))).toBe("invalid");
  expect(await codeOf(client.call("send", { to: "#ops", file: { upload, name: "holed" } }))).toBe(
    "not_found",
  );

  for (let count = 0; count < limits.uploadsPerUser; count++) await client.upload([Buffer.from("abandoned")]);
  expect(await codeOf(open())).toBe("limit");
  client.close();
  await until(async () => blobs(node).length === 0 && (await node.call("status", {})).store.fileBytes === 0);
});

test("copies of others' files make way, and a node's own never do", async () => {
  const [a, b] = (await startCluster(2, { start: false })).nodes;
  b.args = ["--retain-files", "1MB"];
  await Promise.all([a.start(), b.start()]);
  const [own, first, second] = [400_000, 400_000, 400_000].map((size) => randomBytes(size));
  await sendFile(b, own);
  for (const data of [first, second]) await download(b, (await sendFile(a, data)).id);
  expect(blobs(b).sort()).toEqual([own, second].map(sha256).sort());
  await expect(download(b, (await sendFile(a, randomBytes(700_000))).id)).rejects.toThrow(/retain-files/);
});

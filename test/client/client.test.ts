import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { chmodSync, createReadStream, symlinkSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { afterEach, beforeAll, expect, test, vi } from "vitest";
import { z } from "zod";
import { isPrivateFolder, socketsToTry } from "../../src/client/dial.js";
import { ChatError, connect } from "../../src/client/index.js";
import { limits } from "../../src/limits.js";
import { serviceSocket } from "../../src/protocol/api/default-paths.js";
import { methods } from "../../src/protocol/api/methods.js";
import { cleanUp, startNode, tempDir, until } from "../support/cluster.js";

let node;
beforeAll(async () => {
  node = await startNode();
});
afterEach(() => vi.unstubAllEnvs());

async function take(iterator, count) {
  const texts = [];
  while (texts.length < count) texts.push((await iterator.next()).value.text);
  return texts;
}

/** A client of a server that answers each request with what the function gives. */
async function clientOf(answer) {
  const socket = join(tempDir(), "other.sock");
  const server = createServer((stream) =>
    stream.on("data", (lines) => {
      for (const line of `${lines}`.trim().split("\n")) stream.write(`${answer(JSON.parse(line))}\n`);
    }),
  );
  await once(server.listen(socket), "listening");
  cleanUp(() => server.close());
  const client = await connect({ socket });
  cleanUp(() => client.close());
  return client;
}

test("a named socket has no fallback, and the user's own comes before the service's", () => {
  const folder = tempDir();
  vi.stubEnv("RDMA_CHAT_SOCKET", "from-env");
  expect(socketsToTry("asked", () => folder)).toEqual(["asked"]);
  expect(socketsToTry(undefined, () => folder)).toEqual(["from-env"]);
  vi.stubEnv("RDMA_CHAT_SOCKET", "");
  expect(socketsToTry(undefined, () => folder)).toEqual([`${folder}/daemon.sock`, serviceSocket]);
});

test("a per-user folder is not trusted if it is another's, a link, or writable by others", () => {
  const [folder, link] = [tempDir(), join(tempDir(), "link")];
  vi.stubEnv("RDMA_CHAT_SOCKET", undefined);
  expect(isPrivateFolder(folder, process.geteuid() + 1)).toBe(false);
  symlinkSync(folder, link);
  expect(socketsToTry(undefined, () => link)).toEqual([serviceSocket]);
  chmodSync(folder, 0o777);
  expect(socketsToTry(undefined, () => folder)).toEqual([serviceSocket]);
});

test("a path too long for a socket is refused, not cut short", async () => {
  await expect(connect({ socket: join(tempDir(), "x".repeat(100)) })).rejects.toThrow(
    /longer than 107 bytes/,
  );
});

test("pipelined calls keep their order, and a failure is a ChatError for its own call alone", async () => {
  const client = await node.connect();
  const texts = Array.from({ length: 3000 }, (_, index) => `${index} 日本語`);
  const failures = [client.send("nowhere:", "x"), client.send("#order", "x".repeat(limits.requestBytes))].map(
    (call) => call.catch((error) => error),
  );
  expect(
    (await Promise.all(texts.map((text) => client.send("#order", text)))).map(({ text }) => text),
  ).toEqual(texts);
  expect(await node.texts("#order")).toEqual(texts);
  expect((await Promise.all(failures)).map((error) => error instanceof ChatError && error.code)).toEqual([
    "unknown_node",
    "too_large",
  ]);
});

test("notifications reach listeners until they stop listening", async () => {
  const client = await node.connect();
  const [first, second] = [[], []];
  const stop = client.on("message", ({ text }) => first.push(text));
  client.on("message", ({ text }) => second.push(text));
  await client.call("subscribe", { to: "#notes" });
  await node.send("#notes", "a");
  await until(() => first.length === 1);
  stop();
  await node.send("#notes", "b");
  await until(() => second.length === 2);
  expect(first).toEqual(["a"]);
});

test("when the daemon dies calls in flight fail; later calls and subscriptions go on", async () => {
  const own = await startNode();
  const client = await own.connect();
  const [states, reasons] = [[], []];
  client.on("disconnect", ({ code }) => reasons.push(code));
  const subscription = await client.subscribe({ onConnection: (up) => states.push(up) });
  const messages = subscription[Symbol.asyncIterator]();
  await client.send("#ops", "before");
  own.freeze();
  const inFlight = client.call("status", {}).catch(({ code }) => code);
  await own.kill();
  expect(await inFlight).toBe("no_daemon");
  await own.start();
  const after = await client.send("#ops", "after");
  expect(await take(messages, 2)).toEqual(["before", "after"]);
  await until(() => states.length === 2);
  expect([states, reasons, subscription.cursor]).toEqual([[false, true], ["no_daemon"], after.cursor]);
});

test("a subscription that nobody reads delays no call, and loses nothing", async () => {
  const client = await node.connect();
  const subscription = await client.subscribe({ to: "#slow" });
  const texts = Array.from({ length: 40 }, (_, index) => `${index}`.padEnd(200_000));
  for (const text of texts) await client.send("#slow", text);
  expect((await take(subscription[Symbol.asyncIterator](), 40)).map((text) => text.trim())).toEqual(
    texts.map((text) => text.trim()),
  );
});

test("close ends a loop quietly, a signal ends it with its reason, and both free the connection", async () => {
  const own = await startNode();
  const [client, stopper] = [await own.connect(), new AbortController()];
  const closed = (await client.subscribe())[Symbol.asyncIterator]().next();
  const aborted = (await client.subscribe({ signal: stopper.signal }))[Symbol.asyncIterator]().next();
  stopper.abort(new Error("enough"));
  await expect(aborted).rejects.toThrow("enough");
  client.close();
  expect((await closed).done).toBe(true);
  await expect(client.call("status", {})).rejects.toThrow(/closed/);
  await until(async () => (await own.call("status", {})).clients === 1);
});

test("bytes in pieces of any size come back whole, with progress", async () => {
  const client = await node.connect();
  const pieces = [
    randomBytes(1),
    randomBytes(3_000_000),
    Buffer.alloc(0),
    new Uint8Array(randomBytes(99)).subarray(7),
  ];
  const whole = Buffer.concat(pieces);
  const progress = [];
  const upload = await client.upload(pieces, { onProgress: (bytes) => progress.push(bytes) });
  const { id } = await client.send("#files", "here", { file: { upload, name: "x" } });
  expect((await buffer(client.download(id))).equals(whole)).toBe(true);
  expect(progress.at(-1)).toBe(whole.length);
});

test("an upload whose source fails rejects, and frees its slot", async () => {
  const client = await node.connect();
  for (let tries = 0; tries <= limits.uploadsPerUser; tries++) {
    await expect(client.upload(createReadStream("/nonexistent/file"))).rejects.toMatchObject({
      code: "ENOENT",
    });
  }
});

test("a reader that retention overtook gets what had come, and then bad_cursor", async () => {
  const lines = (id) => [
    { id, result: { subscription: 1, cursor: "start" } },
    { method: "message", params: { cursor: "one", text: "kept" } },
    { method: "lost", params: { subscription: 1, resume: "later" } },
  ];
  const client = await clientOf(({ id }) =>
    lines(id)
      .map((line) => JSON.stringify({ jsonrpc: "2.0", ...line }))
      .join("\n"),
  );
  const messages = (await client.subscribe())[Symbol.asyncIterator]();
  expect(await take(messages, 1)).toEqual(["kept"]);
  await expect(messages.next()).rejects.toMatchObject({ code: "bad_cursor", data: { resume: "later" } });
});

test("a download with the wrong SHA-256 throws", async () => {
  const results = {
    message: { file: { name: "x", size: 3, sha256: "0".repeat(64) } },
    "file.fetch": { done: true },
    "file.read": { data: "YWJj", end: true },
  };
  const client = await clientOf(({ id, method }) =>
    JSON.stringify({ jsonrpc: "2.0", id, result: results[method] }),
  );
  await expect(buffer(client.download("x"))).rejects.toThrow(/SHA-256/);
});

test("another program on the socket, and a newer daemon's unknown error, are plain ChatErrors", async () => {
  const otherProgram = await clientOf(() => "HTTP/1.1 400 Bad Request");
  await expect(otherProgram.call("status", {})).rejects.toMatchObject({
    exitStatus: 3,
    message: expect.stringContaining("not rdma-chatd"),
  });
  const error = { code: 1999, message: "New trouble.", data: { name: "novel" } };
  const later = await clientOf(({ id }) => JSON.stringify({ jsonrpc: "2.0", id, error }));
  await expect(later.call("status", {})).rejects.toMatchObject({ exitStatus: 1, message: "New trouble." });
});

/** Adds features to the client's API for one test, which makes the running daemon an older one. */
function upgradeClient() {
  const { send } = methods;
  const params = send.params.extend({
    pinned: z.boolean().optional(),
    level: z.enum(["info", "urgent"]).optional(),
    file: send.params.shape.file.unwrap().extend({ type: z.string() }).optional(),
  });
  Object.assign(methods, { forget: methods.delete, send: { ...send, params } });
  return () => {
    Object.assign(methods, { send });
    Reflect.deleteProperty(methods, "forget");
  };
}

const hello = { to: "#ops", text: "hello" };

test.for([
  ['the method "forget"', "forget", { id: "x" }, "unknown_method"],
  ['the parameter "pinned" of send', "send", { ...hello, pinned: true }, "invalid"],
  [
    'support for this value of the parameter "level" of send',
    "send",
    { ...hello, level: "urgent" },
    "invalid",
  ],
  [
    'support for this value of the parameter "file" of send',
    "send",
    { ...hello, file: { upload: "u", name: "n", type: "t" } },
    "invalid",
  ],
])(
  "an older daemon that lacks %s is reported as older",
  async ([feature, method, params, code], { onTestFinished }) => {
    onTestFinished(upgradeClient());
    const client = await node.connect();
    await expect(client.call(method, params)).rejects.toMatchObject({
      code,
      message: `The daemon is older than this client and lacks ${feature}. Upgrade and restart rdma-chatd.`,
    });
  },
);

test.each([
  ["sned", hello, 'Did you mean "send"?'],
  ["send", { to: "#ops", txet: "hello" }, 'Did you mean "text"?'],
  ["send", { ...hello, level: "loud" }, "The parameter level of send"],
])(
  "the caller's own mistake in %s %j keeps the daemon's explanation",
  async (method, params, explanation) => {
    await expect((await node.connect()).call(method, params)).rejects.toThrow(explanation);
  },
);

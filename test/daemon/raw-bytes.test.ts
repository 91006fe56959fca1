import { createHash, randomBytes } from "node:crypto";
import { expect, test } from "vitest";
import { IncomingReader } from "../../src/client/incoming-reader.js";
import { RequestReader } from "../../src/daemon/api/request-reader.js";
import { limits } from "../../src/limits.js";
import { rawBytes } from "../../src/protocol/api/raw-bytes.js";
import { Random } from "../../src/random.js";
import { startNode } from "../support/cluster.js";
import { rawClient } from "./probes.js";

const line = (value) => Buffer.from(`${JSON.stringify({ jsonrpc: "2.0", ...value })}\n`);
const write = (id, params, bytes) =>
  Buffer.concat([line({ id, method: "upload.write", params, bytes: bytes.length }), bytes]);
/** These bytes would be a request if they were ever taken for a line. */
const disguised = Buffer.concat([
  Buffer.from("\n"),
  line({ id: 99, method: "send", params: { to: "#ops", text: "no" } }),
]);

function* cut(bytes: Buffer, seed: number) {
  const random = new Random(seed);
  for (let at = 0, end = 0; at < bytes.length; at = end) {
    end = at + Math.round(random.logUniform(1, 2 * seed));
    yield bytes.subarray(at, end);
  }
}

test("both sides find the raw bytes, wherever the stream is cut", () => {
  const payload = Buffer.concat([disguised, randomBytes(500)]);
  const requests = Buffer.concat([
    write(1, { upload: "u", data: "" }, payload),
    line({ id: 2, method: "status" }),
  ]);
  const answers = Buffer.concat([
    line({ id: 1, bytes: payload.length, result: {} }),
    payload,
    line({ id: 2, result: "é" }),
  ]);
  for (let seed = 1; seed <= 200; seed++) {
    const [daemon, client] = [[], []];
    const requestReader = new RequestReader();
    for (const piece of cut(requests, seed)) {
      requestReader.push(piece);
      for (; requestReader.peek(); requestReader.take()) daemon.push(requestReader.peek());
    }
    const incomingReader = new IncomingReader((incoming) => client.push(incoming));
    incomingReader.rawAnswersDue = 1;
    for (const piece of cut(answers, seed)) incomingReader.push(piece);
    expect([daemon.map(({ id }) => id), client.map(({ id }) => id), client[1].result]).toEqual([
      [1, 2],
      [1, 2],
      "é",
    ]);
    for (const holder of [daemon[0].params, client[0].result])
      expect(Buffer.concat(holder[rawBytes]).equals(payload)).toBe(true);
  }
});

test("the bytes of a refused write are skipped, and never read as requests", async () => {
  const node = await startNode();
  const client = await rawClient(node.socket);
  client.request(1, "upload.open");
  const { upload } = (await client.answer(1)).result;
  client.socket.write(write(2, { upload, data: "", typo: 1 }, disguised));
  client.socket.write(
    write(3, { upload, data: "" }, Buffer.concat([Buffer.alloc(2 * limits.fileChunkBytes), disguised])),
  );
  client.request(4, "status");
  await client.answer(4);
  expect([(await client.answer(2)).error.data.name, (await client.answer(3)).error.data.name]).toEqual([
    "invalid",
    "too_large",
  ]);
  expect(await node.texts()).toEqual([]);
});

test("a write that lacks its last byte is not carried out when the client closes its side", async () => {
  const node = await startNode();
  const client = await rawClient(node.socket);
  client.request(1, "upload.open");
  const { upload } = (await client.answer(1)).result;
  client.socket.end(write(2, { upload, data: "" }, Buffer.from("abc")).subarray(0, -1));
  await new Promise((resolve) => client.socket.once("end", resolve));
  expect(client.lines.map(({ id }) => id)).toEqual([1]);
});

test("an upload's source may use its buffer again", async () => {
  const node = await startNode();
  const client = await node.connect();
  const [buffer, hash] = [Buffer.alloc(400_000), createHash("sha256")];
  function* refilled() {
    for (let round = 0; round < 20; round++) {
      hash.update(buffer.fill(round));
      yield buffer;
    }
  }
  const { file } = await client.send("#ops", "", {
    file: { upload: await client.upload(refilled()), name: "f" },
  });
  expect(file.sha256).toBe(hash.digest("hex"));
});

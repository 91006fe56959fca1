// Runs on a guest, and calls the functions that remote.ts sends. Starting Node there takes seconds.
import { createHash, randomBytes } from "node:crypto";
import { once } from "node:events";
import { createRequire } from "node:module";
import { createInterface } from "node:readline";
import { deserialize, serialize } from "node:v8";
import * as rdma from "rdma-chat/rdma";

const plain = ({ name, code, message, privateData, stack }) => ({ name, code, message, privateData, stack });

/** The first argument of every function. */
const tools = {
  rdma,
  once,
  randomBytes,
  require: createRequire(import.meta.url),
  /** For what one call leaves to the next. */
  kept: {},
  load: (path) => import(path),
  digest: (data) => createHash("sha256").update(data).digest("hex"),
  async readAll(stream) {
    const chunks = [];
    stream.on("data", (chunk) => chunks.push(chunk));
    await once(stream, "end");
    return Buffer.concat(chunks);
  },
  /** Resolves with the port. */
  async listen(server, host, port = 0) {
    await once(server.listen(port, host), "listening");
    return server.address().port;
  },
  /** The error with which a promise rejects or a function throws; null if there is none. */
  async failure(action) {
    try {
      await (typeof action === "function" ? action() : action);
      return null;
    } catch (error) {
      return plain(error);
    }
  },
};

createInterface({ input: process.stdin }).on("line", async (line) => {
  const { id, source, values } = deserialize(Buffer.from(line, "base64"));
  let answer;
  try {
    answer = serialize({ id, value: await new Function(`return ${source}`)()(tools, ...values) });
  } catch (error) {
    answer = serialize({ id, error: plain(error) });
  }
  console.log(answer.toString("base64"));
});

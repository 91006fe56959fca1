import { createHash } from "node:crypto";
import { ChatError } from "../errors.js";
import { defaultWaitMs } from "../limits.js";
import { quoted } from "../text/display.js";
import { formatDuration } from "../text/units.js";
import type { Call } from "./connection.js";

/** The daemon handles a chunk in one turn, so small ones keep chat quick meanwhile. */
const chunkBytes = 256 * 1024;
const chunksInFlight = 4;
const fetchPauseMs = 50;

export interface UploadOptions {
  /** If known, so that a refusal comes at once. */
  size?: number | undefined;
  signal?: AbortSignal | undefined;
  onProgress?: ((bytes: number) => void) | undefined;
}

export interface DownloadProgress {
  /** First the file comes to this node, then it is read from there. */
  phase: "fetch" | "read";
  bytes: number;
  size: number;
  /** The node that is sending it, if any. */
  source: string | null;
}

export interface DownloadOptions {
  /** How long the fetch may go without a new byte; 30,000 if left out. */
  timeoutMs?: number | undefined;
  signal?: AbortSignal | undefined;
  onProgress?: ((progress: DownloadProgress) => void) | undefined;
}

/** For a promise that is awaited later, or never if an earlier one fails. */
function held<T>(promise: Promise<T>): Promise<T> {
  promise.catch(() => {});
  return promise;
}

export async function upload(
  call: Call,
  source: AsyncIterable<Uint8Array> | Iterable<Uint8Array>,
  { size, signal, onProgress }: UploadOptions,
): Promise<string> {
  const { upload } = await call("upload.open", { size });
  const writes: Promise<{ size: number }>[] = [];
  const settle = async (leave: number) => {
    for (const write of writes.splice(0, writes.length - leave)) {
      const written = await write;
      onProgress?.(written.size);
    }
  };
  try {
    for await (const piece of source) {
      const bytes = Buffer.from(piece.buffer, piece.byteOffset, piece.byteLength);
      for (let at = 0; at < bytes.length; at += chunkBytes) {
        signal?.throwIfAborted();
        const data = bytes.toString("base64", at, at + chunkBytes);
        writes.push(held(call("upload.write", { upload, data })));
        await settle(chunksInFlight);
      }
    }
    await settle(0);
    return upload;
  } catch (error) {
    held(call("upload.abort", { upload }));
    throw error;
  }
}

async function fetchHere(call: Call, id: string, options: DownloadOptions): Promise<void> {
  const { timeoutMs = defaultWaitMs, signal, onProgress } = options;
  let had = 0;
  let movedAt = performance.now();
  for (;;) {
    signal?.throwIfAborted();
    const { have, size, done, source } = await call("file.fetch", { id });
    if (done) return;
    onProgress?.({ phase: "fetch", bytes: have, size, source });
    if (have !== had) [had, movedAt] = [have, performance.now()];
    else if (performance.now() - movedAt < timeoutMs) await new Promise((go) => setTimeout(go, fetchPauseMs));
    else {
      const why = source ? `${source} has sent none of the file` : "No linked node has offered the file";
      const text = `${why} for ${formatDuration(timeoutMs)}. Try again when a node that has it is up.`;
      throw new ChatError("timeout", text, { have, size });
    }
  }
}

export async function* download(call: Call, id: string, options: DownloadOptions): AsyncGenerator<Buffer> {
  const { file, deleted } = await call("message", { id });
  if (!file)
    throw new ChatError("not_found", `Message ${quoted(id)} ${deleted ? "was deleted" : "has no file"}.`);
  await fetchHere(call, id, options);
  const hash = createHash("sha256");
  const reads: Promise<{ data: string }>[] = [];
  for (let asked = 0, bytes = 0; ; ) {
    options.signal?.throwIfAborted();
    for (; asked < file.size && reads.length < chunksInFlight; asked += chunkBytes) {
      reads.push(held(call("file.read", { id, offset: asked, length: chunkBytes })));
    }
    const read = await reads.shift();
    if (!read) break;
    const chunk = Buffer.from(read.data, "base64");
    hash.update(chunk);
    bytes += chunk.length;
    options.onProgress?.({ phase: "read", bytes, size: file.size, source: null });
    yield chunk;
  }
  if (hash.digest("hex") !== file.sha256) {
    throw new ChatError(
      "storage",
      "This node's copy of the file is damaged: its SHA-256 is not the sender's.",
    );
  }
}

import { createHash } from "node:crypto";
import { ReadStream } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { ChatError } from "../errors.js";
import { defaultWaitMs } from "../limits.js";
import type { Params } from "../protocol/api/methods.js";
import { rawBytes, type WithRawBytes, wantsRaw } from "../protocol/api/raw-bytes.js";
import { quoted } from "../text/display.js";
import { formatDuration } from "../text/units.js";
import type { Call } from "./connection.js";

/** The daemon handles each chunk in one turn of its event loop, so small chunks keep chat responsive. */
const chunkBytes = 512 * 1024;
const chunksInFlight = 4;
const pollIntervalMs = 50;

export interface UploadOptions {
  /** The total size, if it is known. A file that is too large is then refused before any of it is sent. */
  size?: number | undefined;
  signal?: AbortSignal | undefined;
  onProgress?: ((bytes: number) => void) | undefined;
}

export interface DownloadProgress {
  /** The daemon first fetches the file to this node, and then the client reads it from the daemon. */
  phase: "fetch" | "read";
  bytes: number;
  size: number;
  /** The node that is sending it, if any. */
  source: string | null;
}

export interface DownloadOptions {
  /** How long the fetch may go without progress. The default is 30,000. */
  timeoutMs?: number | undefined;
  /** Start before the node has fetched and checked the whole file. It is faster, but use nothing until the end. */
  unverified?: boolean | undefined;
  signal?: AbortSignal | undefined;
  onProgress?: ((progress: DownloadProgress) => void) | undefined;
}

export type BackupProgress = (bytes: number, size: number) => void;

/** Prevents an unhandled rejection from a promise that is awaited later, or never if an earlier one fails. */
function markHandled<T>(promise: Promise<T>): Promise<T> {
  promise.catch(() => {});
  return promise;
}

export async function upload(
  call: Call,
  source: AsyncIterable<Uint8Array> | Iterable<Uint8Array>,
  { size, signal, onProgress }: UploadOptions,
): Promise<string> {
  const opening = { size, [wantsRaw]: true };
  const { upload, raw } = await call("upload.open", opening);
  // The socket may still need a piece when the next one is read, and other sources may use the same memory again.
  const keepsPieces = source instanceof ReadStream;
  const writes: Promise<{ size: number }>[] = [];
  const drainTo = async (maxPending: number) => {
    for (const write of writes.splice(0, writes.length - maxPending)) {
      const written = await write;
      onProgress?.(written.size);
    }
  };
  try {
    for await (const piece of source) {
      const bytes = Buffer.from(piece.buffer, piece.byteOffset, piece.byteLength);
      for (let offset = 0; offset < bytes.length; offset += chunkBytes) {
        signal?.throwIfAborted();
        const chunk = bytes.subarray(offset, offset + chunkBytes);
        const params: Params<"upload.write"> & WithRawBytes = raw
          ? { upload, data: "", [rawBytes]: [keepsPieces ? chunk : Buffer.from(chunk)] }
          : { upload, data: chunk.toString("base64") };
        writes.push(markHandled(call("upload.write", params)));
        await drainTo(chunksInFlight);
      }
    }
    await drainTo(0);
    return upload;
  } catch (error) {
    markHandled(call("upload.abort", { upload }));
    throw error;
  }
}

/** Has the daemon fetch a file. Until that is done, it keeps yielding how many bytes can be read unverified. */
async function* fetchToLocalNode(
  call: Call,
  id: string,
  options: DownloadOptions,
): AsyncGenerator<number, void> {
  const { timeoutMs = defaultWaitMs, signal, onProgress } = options;
  let fetchedBytes = 0;
  let lastProgressAt = performance.now();
  for (;;) {
    signal?.throwIfAborted();
    const { have, size, done, source, readable = 0 } = await call("file.fetch", { id });
    if (done) return;
    onProgress?.({ phase: "fetch", bytes: have, size, source });
    if (have !== fetchedBytes) [fetchedBytes, lastProgressAt] = [have, performance.now()];
    else if (performance.now() - lastProgressAt < timeoutMs) await sleep(pollIntervalMs);
    else {
      const cause = source ? `${source} has sent none of the file` : "No linked node has offered the file";
      const text = `${cause} for ${formatDuration(timeoutMs)}. Try again when a node that has it is up.`;
      throw new ChatError("timeout", text, { have, size });
    }
    yield readable;
  }
}

/** Reads a file from `from.offset` up to `end`, with several requests under way. */
async function* readRange(call: Call, from: Params<"file.read">, end: number): AsyncGenerator<Buffer> {
  const reads: Promise<{ data: string } & WithRawBytes>[] = [];
  for (let { offset } = from; ; ) {
    for (; offset < end && reads.length < chunksInFlight; offset += chunkBytes) {
      const params = { ...from, offset, length: Math.min(chunkBytes, end - offset), [wantsRaw]: true };
      reads.push(markHandled(call("file.read", params)));
    }
    const read = await reads.shift();
    if (!read) return;
    yield* read[rawBytes] ?? [Buffer.from(read.data, "base64")];
  }
}

export async function* backup(call: Call, onProgress?: BackupProgress): AsyncGenerator<Buffer> {
  const { size } = await call("backup.open", {});
  for (let bytes = 0, end = false; !end; ) {
    const read = await call("backup.read", {});
    const chunk = Buffer.from(read.data, "base64");
    end = read.end;
    bytes += chunk.length;
    onProgress?.(bytes, size);
    yield chunk;
  }
}

export async function* download(call: Call, id: string, options: DownloadOptions): AsyncGenerator<Buffer> {
  const { file, deleted } = await call("message", { id });
  if (!file)
    throw new ChatError("not_found", `Message ${quoted(id)} ${deleted ? "was deleted" : "has no file"}.`);
  const hash = createHash("sha256");
  const fetching = fetchToLocalNode(call, id, options);
  let bytes = 0;
  const take = (chunk: Buffer) => {
    options.signal?.throwIfAborted();
    hash.update(chunk);
    bytes += chunk.length;
    return chunk;
  };
  for (let step = await fetching.next(); !step.done; ) {
    const next = markHandled(fetching.next());
    try {
      const end = options.unverified ? step.value : 0;
      for await (const chunk of readRange(call, { id, offset: bytes, unverified: true }, end))
        yield take(chunk);
    } catch (error) {
      // The bytes are gone if the fetch has failed or started again, and its next answer says which.
      if (!(error instanceof ChatError && error.code === "not_found")) throw error;
    }
    step = await next;
  }
  const readEarly = bytes > 0;
  for await (const chunk of readRange(call, { id, offset: bytes }, file.size)) {
    take(chunk);
    options.onProgress?.({ phase: "read", bytes, size: file.size, source: null });
    yield chunk;
  }
  if (hash.digest("hex") === file.sha256) return;
  // Early bytes may be from a fetch that the node has since discarded, in which case its copy is sound.
  throw readEarly
    ? new ChatError(
        "unreachable",
        "The file arrived damaged: its SHA-256 does not match the sender's. Try again.",
      )
    : new ChatError(
        "storage",
        "This node's copy of the file is damaged: its SHA-256 does not match the sender's.",
      );
}

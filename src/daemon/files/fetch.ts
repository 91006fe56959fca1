import { createHash } from "node:crypto";
import { returnBuffer } from "../../buffer-pool.js";
import { ChatError } from "../../errors.js";
import { lengthOf } from "../../protocol/api/raw-bytes.js";
import type { LogInfo } from "../../protocol/model/entry.js";
import type { FileInfo } from "../../protocol/model/message.js";
import type { Path, Relay } from "../replication/relay.js";
import { type BlobStore, partialName } from "./blob-store.js";
import type { BlobWriter } from "./blob-writer.js";
import { FetchWindow, maxWindowBytes } from "./fetch-window.js";

/** A stored message that names a file. */
export interface Attachment {
  message: string;
  log: LogInfo;
  file: FileInfo;
}

export interface FetchContext {
  node: string;
  relay: Pick<Relay, "listen" | "send" | "flood">;
  blobs: BlobStore;
  isLinked(node: string): boolean;
  requestLink(node: string): void;
  /** Whether this node has stored a message in the last moments, so that more are likely. */
  isChatting(): boolean;
}

const tickMs = 500;
const stallMs = 5000;
/** A fetch with no source ends when nobody has asked for it for this long. What arrived stays on disk for next time. */
const abandonMs = 20_000;

/** Fetches one file from whichever node offers it. It resumes where an earlier attempt ended. */
export class Fetch {
  readonly done: Promise<void>;
  #attachment: Attachment;
  #receivedBytes = 0;
  #source: Path | null = null;
  #requestedBytes = 0;
  /** The chunks in flight, oldest first. */
  #requests: { length: number; at: number }[] = [];
  #window = new FetchWindow();
  #writer: BlobWriter | undefined;
  #writeQueue: Buffer[] = [];
  #unwrittenBytes = 0;
  #lastHeardAt = 0;
  #lastWantedAt = performance.now();
  #searches = 0;
  #nextSearchAt = 0;
  /** Whether the partial file on disk has been read, so that the offset to resume from is known. */
  #ready = false;
  #failure: ChatError | undefined;
  #wake: (() => void) | undefined;

  constructor(
    attachment: Attachment,
    private readonly context: FetchContext,
  ) {
    this.#attachment = attachment;
    this.done = this.#run();
  }

  /** The id of the message through which the file is requested. */
  get message(): string {
    return this.#attachment.message;
  }

  /** How much has arrived, including what has not been written yet. */
  get receivedBytes(): number {
    return this.#receivedBytes;
  }

  get writtenBytes(): number {
    return this.#receivedBytes - this.#unwrittenBytes;
  }

  /** Reads bytes whose hash has yet to be checked. Returns null unless all of them have been written. */
  read(offset: number, length: number): Promise<Buffer> | null {
    const end = Math.min(offset + length, this.#attachment.file.size);
    return this.#writer && offset <= end && end <= this.writtenBytes
      ? this.#writer.read(offset, end - offset)
      : null;
  }

  /** The node that is sending the file, or null while none has offered it. */
  get source(): string | null {
    return this.#source?.at(-1) ?? null;
  }

  /** Keeps the fetch alive. Two messages may name the same file, and until a node offers it the latest one is used. */
  renew(attachment: Attachment): void {
    this.#lastWantedAt = performance.now();
    if (!this.#source) this.#attachment = attachment;
  }

  /** Resolves with whether the fetch finishes within `ms`. Rejects if it fails. */
  settledWithin(ms: number): Promise<boolean> {
    return new Promise((resolve, reject) => {
      const timer = setTimeout(resolve, ms, false);
      this.done.then(() => resolve(true), reject).finally(() => clearTimeout(timer));
    });
  }

  cancel(failure: ChatError): void {
    this.#failure = failure;
    this.#wake?.();
  }

  onOffer(returnPath: Path): void {
    if (this.#source || !this.#ready) return;
    this.#source = returnPath;
    this.#lastHeardAt = performance.now();
    this.#requestChunks();
  }

  onChunk(offset: number, data: Buffer): void {
    const [request] = this.#requests;
    if (offset !== this.#receivedBytes || data.length !== request?.length) return;
    this.#requests.shift();
    this.#lastHeardAt = performance.now();
    this.#searches = 0;
    this.#window.onChunk(data.length, this.#lastHeardAt - request.at, this.context.isChatting());
    this.#receivedBytes += data.length;
    this.#writeQueue.push(data);
    this.#unwrittenBytes += data.length;
    this.#requestChunks();
    this.#wake?.();
  }

  async #run(): Promise<void> {
    const { blobs } = this.context;
    const { sha256, size } = this.#attachment.file;
    const partial = partialName(sha256);
    blobs.reserve(partial, size);
    const ticker = setInterval(() => this.#tick(), tickMs);
    let writer: BlobWriter | undefined;
    try {
      writer = this.#writer = await blobs.openToWrite(partial, "a+");
      if ((await this.#receive(writer)) !== sha256) {
        throw new ChatError(
          "unreachable",
          "The file arrived damaged: its SHA-256 does not match. The copy was discarded, so try again.",
        );
      }
      await writer.sync();
      await blobs.commit(partial, sha256, size);
    } catch (error) {
      // Only a fetch that was cancelled is worth resuming. After any other failure the disk may need the space.
      if (error !== this.#failure || this.#receivedBytes === 0) blobs.remove(partial);
      throw error;
    } finally {
      clearInterval(ticker);
      this.#writer = undefined;
      await writer?.close();
    }
  }

  /** Appends chunks to the partial file until it is complete, and returns the hash of the whole file. */
  async #receive(writer: BlobWriter): Promise<string> {
    const hash = createHash("sha256");
    for await (const bytes of writer.existing()) {
      hash.update(bytes);
      this.#receivedBytes += bytes.length;
    }
    this.#requestedBytes = this.#receivedBytes;
    this.#ready = true;
    this.#tick();
    while (this.#receivedBytes < this.#attachment.file.size || this.#writeQueue.length > 0) {
      if (this.#failure) throw this.#failure;
      const chunks = this.#writeQueue.splice(0);
      if (chunks.length === 0) {
        await new Promise<void>((resolve) => {
          this.#wake = resolve;
        });
        continue;
      }
      for (const chunk of chunks) hash.update(chunk);
      await writer.append(chunks);
      this.#unwrittenBytes -= lengthOf(chunks);
      for (const chunk of chunks) returnBuffer(chunk);
      this.#requestChunks();
    }
    return hash.digest("hex");
  }

  #requestChunks(): void {
    const { message, file } = this.#attachment;
    const hasRoom = () =>
      this.#requestedBytes - this.#receivedBytes + this.#window.chunkBytes <= this.#window.bytes &&
      this.#unwrittenBytes < maxWindowBytes / 2;
    while (this.#source && this.#requestedBytes < file.size && hasRoom()) {
      const length = Math.min(this.#window.chunkBytes, file.size - this.#requestedBytes);
      this.context.relay.send(this.#source, { t: "read", message, offset: this.#requestedBytes, length });
      this.#requestedBytes += length;
      this.#requests.push({ length, at: performance.now() });
    }
  }

  #tick(): void {
    const now = performance.now();
    if (!this.#ready || this.#receivedBytes >= this.#attachment.file.size) return;
    if (this.#source) {
      if (this.context.isLinked(this.#source[1] ?? "") && now - this.#lastHeardAt < stallMs) return;
      this.#source = null;
      this.#requestedBytes = this.#receivedBytes;
      this.#requests = [];
      this.#window = new FetchWindow();
    }
    if (now - this.#lastWantedAt > abandonMs)
      this.cancel(new ChatError("unreachable", "No node offers the file."));
    else if (now >= this.#nextSearchAt) this.#search(now);
  }

  #search(now: number): void {
    const { node, relay, isLinked, requestLink } = this.context;
    const { message, log } = this.#attachment;
    const holder = log.origin === node ? log.dest : log.origin;
    const direct = holder !== null && isLinked(holder);
    if (direct) relay.send([node, holder], { t: "file?", message });
    else if (log.dest !== null && holder !== null) requestLink(holder);
    // A flood reaches every node, so a linked origin is asked alone first, and searches become less frequent.
    if (log.dest === null && (!direct || this.#searches > 0)) relay.flood({ t: "file?", message });
    this.#nextSearchAt = now + Math.min(8, ++this.#searches) * (tickMs - 50);
  }
}

import { createHash } from "node:crypto";
import type { FileHandle } from "node:fs/promises";
import { ChatError } from "../../errors.js";
import type { LogInfo } from "../../protocol/model/entry.js";
import type { FileInfo } from "../../protocol/model/message.js";
import type { Path, Relay } from "../replication/relay.js";
import { type BlobStore, partOf } from "./blob-store.js";

/** A stored message that names a file. */
export interface Attachment {
  message: string;
  log: LogInfo;
  file: FileInfo;
}

export interface FetchContext {
  node: string;
  relay: Relay;
  blobs: BlobStore;
  isLinked(node: string): boolean;
  requestLink(node: string): void;
}

const chunkBytes = 64 * 1024;
/** In chunks. It grows only while chunks do not queue, because chat would queue behind them. */
const smallestWindow = 2;
export const largestWindow = 32;
const queueingMs = 4;
const tickMs = 500;
const stallMs = 5000;
/** With no source, and nobody asking. What came stays on disk for the next try. */
const abandonMs = 20_000;

/** Brings one file to this node from whichever node offers it, and goes on where an earlier try ended. */
export class Fetch {
  /** Bytes received, written or not. */
  receivedBytes = 0;
  readonly done: Promise<void>;
  #source: Path | null = null;
  #requested = 0;
  /** When each chunk in flight was asked for. */
  #askedAt: number[] = [];
  #window = smallestWindow;
  #fastestMs = Number.POSITIVE_INFINITY;
  #arrived: Buffer[] = [];
  #unwritten = 0;
  #heardAt = 0;
  #wantedAt = performance.now();
  #searches = 0;
  #searchAt = 0;
  #ready = false;
  #failure: ChatError | undefined;
  #wake: (() => void) | undefined;

  constructor(
    public attached: Attachment,
    private readonly context: FetchContext,
  ) {
    this.done = this.#run();
  }

  get source(): string | null {
    return this.#source?.at(-1) ?? null;
  }

  /** Two messages may name one file; while nobody offers it, the newer question gets its turn. */
  want(attached: Attachment): void {
    this.#wantedAt = performance.now();
    if (!this.#source) this.attached = attached;
  }

  /** Whether it is done by then. Rejects if it has failed. */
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

  onOffer(back: Path): void {
    if (this.#source || !this.#ready) return;
    this.#source = back;
    this.#heardAt = performance.now();
    this.#request();
  }

  onChunk(offset: number, data: Buffer): void {
    const expected = Math.min(chunkBytes, this.attached.file.size - this.receivedBytes);
    if (offset !== this.receivedBytes || data.length !== expected || this.#askedAt.length === 0) return;
    this.#heardAt = performance.now();
    this.#searches = 0;
    const tookMs = this.#heardAt - (this.#askedAt.shift() ?? 0);
    this.#fastestMs = Math.min(this.#fastestMs, tookMs);
    const change = tookMs < this.#fastestMs + queueingMs ? 1 : -1;
    this.#window = Math.max(smallestWindow, Math.min(largestWindow, this.#window + change));
    this.receivedBytes += data.length;
    this.#arrived.push(data);
    this.#unwritten++;
    this.#request();
    this.#wake?.();
  }

  async #run(): Promise<void> {
    const { blobs } = this.context;
    const { sha256, size } = this.attached.file;
    const part = partOf(sha256);
    blobs.reserve(part, size);
    const handle = await blobs.open(part, "a+");
    const ticker = setInterval(() => this.#tick(), tickMs);
    try {
      if ((await this.#receive(handle)) !== sha256) {
        blobs.remove(part);
        throw new ChatError(
          "unreachable",
          "The file came damaged: its SHA-256 is wrong. It was dropped; try again.",
        );
      }
      await handle.datasync();
      await blobs.place(part, sha256, size);
    } finally {
      clearInterval(ticker);
      await handle.close();
    }
  }

  /** Returns the hash of all that the part file holds in the end. */
  async #receive(handle: FileHandle): Promise<string> {
    const hash = createHash("sha256");
    for await (const bytes of handle.createReadStream({
      start: 0,
      autoClose: false,
      highWaterMark: 1 << 20,
    })) {
      hash.update(bytes as Buffer);
      this.receivedBytes += (bytes as Buffer).length;
    }
    this.#requested = this.receivedBytes;
    this.#ready = true;
    this.#tick();
    while (this.receivedBytes < this.attached.file.size || this.#arrived.length > 0) {
      if (this.#failure) throw this.#failure;
      const chunks = this.#arrived.splice(0);
      if (chunks.length === 0) {
        await new Promise<void>((resolve) => {
          this.#wake = resolve;
        });
        continue;
      }
      const bytes = Buffer.concat(chunks);
      hash.update(bytes);
      await handle.writeFile(bytes);
      this.#unwritten -= chunks.length;
      this.#request();
    }
    return hash.digest("hex");
  }

  #request(): void {
    const { message, file } = this.attached;
    const room = () => this.#askedAt.length < this.#window && this.#unwritten < largestWindow;
    while (this.#source && this.#requested < file.size && room()) {
      const length = Math.min(chunkBytes, file.size - this.#requested);
      this.context.relay.send(this.#source, { t: "read", message, offset: this.#requested, length });
      this.#requested += length;
      this.#askedAt.push(performance.now());
    }
  }

  #tick(): void {
    const now = performance.now();
    if (!this.#ready || this.receivedBytes >= this.attached.file.size) return;
    if (this.#source) {
      if (this.context.isLinked(this.#source[1] ?? "") && now - this.#heardAt < stallMs) return;
      this.#source = null;
      this.#requested = this.receivedBytes;
      this.#askedAt = [];
      this.#window = smallestWindow;
      this.#fastestMs = Number.POSITIVE_INFINITY;
    }
    if (now - this.#wantedAt > abandonMs)
      this.cancel(new ChatError("unreachable", "No node offers the file."));
    else if (now >= this.#searchAt) this.#search(now);
  }

  #search(now: number): void {
    const { node, relay, isLinked, requestLink } = this.context;
    const { message, log } = this.attached;
    const holder = log.origin === node ? log.dest : log.origin;
    const direct = holder !== null && isLinked(holder);
    if (direct) relay.send([node, holder], { t: "file?", message });
    else if (log.dest !== null && holder !== null) requestLink(holder);
    // A flood troubles every node, so the origin gets a head start, and later ones grow rare.
    if (log.dest === null && (!direct || this.#searches > 0)) relay.flood({ t: "file?", message });
    this.#searchAt = now + Math.min(8, ++this.#searches) * (tickMs - 50);
  }
}

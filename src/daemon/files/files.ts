import { ChatError, storageError } from "../../errors.js";
import { limits } from "../../limits.js";
import type { Body, BodyOf } from "../../protocol/wire/frames.js";
import type { Path } from "../replication/relay.js";
import { BlobStore, type FileReferences } from "./blob-store.js";
import { type Attachment, Fetch, type FetchContext, largestWindow } from "./fetch.js";
import { type FileUsage, Uploads } from "./uploads.js";

export interface FilesOptions extends Omit<FetchContext, "blobs"> {
  folder: string;
  maxBytes: number;
  attachments: FileReferences & FileUsage;
  findAttachment(message: string): Attachment | null;
}

/** Reads that one node may have waiting here. It asks again for what is dropped. */
const mostReadsPerNode = limits.fetches * largestWindow;

/** Files between nodes: fetches what is asked for here, and serves what others ask for. */
export class Files {
  readonly blobs: BlobStore;
  readonly uploads: Uploads;
  readonly #context: FetchContext;
  readonly #fetches = new Map<string, Fetch>();
  /** What to call when a fetch has worked, by message. */
  readonly #waiting = new WeakMap<Fetch, Map<string, () => void>>();
  readonly #reads = new Map<string, { count: number; last: Promise<void> }>();

  constructor(private readonly options: FilesOptions) {
    const { folder, maxBytes, attachments, ...context } = options;
    this.blobs = new BlobStore(folder, maxBytes, attachments);
    this.uploads = new Uploads(this.blobs, attachments);
    this.#context = { ...context, blobs: this.blobs };
    context.relay.listen((body, back, data) => this.#onBody(body, back, data));
  }

  attachedTo(message: string): Attachment | null {
    return this.options.findAttachment(message);
  }

  /** Null if the file is here. */
  fetch(attached: Attachment): Fetch | null {
    const { sha256, size } = attached.file;
    if (this.blobs.has(sha256)) return null;
    const running = this.#fetches.get(sha256);
    running?.want(attached);
    if (running) return running;
    if (size > limits.fileBytes)
      throw new ChatError("too_large", "The file is larger than this release takes.");
    if (this.#fetches.size >= limits.fetches) {
      throw new ChatError(
        "limit",
        `This node is fetching ${limits.fetches} files. Try again when one is done.`,
      );
    }
    const unpin = this.blobs.pin(sha256);
    const fetch = new Fetch(attached, this.#context);
    this.#fetches.set(sha256, fetch);
    void fetch.done
      .then(() => {
        for (const done of this.#waiting.get(fetch)?.values() ?? []) done();
      }, storageError)
      .finally(() => {
        this.#fetches.delete(sha256);
        unpin();
      });
    return fetch;
  }

  /** For a sender who waits. It asks again and again, so a failure needs no answer. */
  ensureFetched(message: string, done: () => void): void {
    const attached = this.attachedTo(message);
    try {
      const fetch = attached && this.fetch(attached);
      if (fetch) this.#waiting.set(fetch, (this.#waiting.get(fetch) ?? new Map()).set(message, done));
      else done();
    } catch (error) {
      if (!(error instanceof ChatError)) throw error;
    }
  }

  /** A message that named this file was erased or pruned. */
  release(sha256: string): void {
    if (!this.options.attachments.isNamed(sha256)) {
      this.#fetches
        .get(sha256)
        ?.cancel(new ChatError("not_found", "The file's message was deleted or pruned."));
    }
    this.blobs.release(sha256);
  }

  #onBody(body: Body, back: Path, data: Buffer | undefined): void {
    if (body.t === "file?" && this.#offered(body.message, back)) {
      this.#context.relay.send(back, { t: "file", message: body.message });
    } else if (body.t === "read") this.#serve(body, back);
    else if (body.t === "file") this.#fetchOf(body.message)?.onOffer(back);
    else if (body.t === "chunk" && data) this.#fetchOf(body.message)?.onChunk(body.offset, data);
  }

  #fetchOf(message: string): Fetch | undefined {
    for (const fetch of this.#fetches.values()) if (fetch.attached.message === message) return fetch;
    return undefined;
  }

  /** The hash, if the asker may have the file. That of a message for one node goes only straight to its other end. */
  #offered(message: string, back: Path): string | null {
    const attached = this.attachedTo(message);
    if (!attached || !this.blobs.has(attached.file.sha256)) return null;
    const { origin, dest } = attached.log;
    const allowed = dest === null || (back.length === 2 && (back[1] === dest || back[1] === origin));
    return allowed ? attached.file.sha256 : null;
  }

  /** One at a time for each asker, so that its chunks keep their order and cost little memory. */
  #serve({ message, offset, length }: BodyOf<"read">, back: Path): void {
    const asker = back.at(-1) ?? "";
    const sha256 = this.#offered(message, back);
    const reads = this.#reads.get(asker) ?? { count: 0, last: Promise.resolve() };
    if (sha256 === null || reads.count >= mostReadsPerNode) return;
    this.#reads.set(asker, reads);
    reads.count++;
    reads.last = reads.last
      .then(() => this.blobs.read(sha256, offset, length))
      .then((data) => this.#context.relay.send(back, { t: "chunk", message, offset }, data))
      .catch(() => {})
      .then(() => {
        if (--reads.count === 0) this.#reads.delete(asker);
      });
  }
}

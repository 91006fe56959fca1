import { ChatError } from "../../errors.js";
import { limits } from "../../limits.js";
import type { Body, BodyOf } from "../../protocol/wire/frames.js";
import type { Path } from "../replication/relay.js";
import { BlobStore, type BlobStoreOptions, type FileReferences } from "./blob-store.js";
import { type Attachment, Fetch, type FetchContext } from "./fetch.js";
import { type FileUsage, Shares } from "./shares.js";
import { Uploads } from "./uploads.js";

export interface FilesOptions extends Omit<FetchContext, "blobs">, BlobStoreOptions {
  attachments: FileReferences & FileUsage;
  /** Returns the file that a stored message names, or null if there is no such message or file. */
  findAttachment(message: string): Attachment | null;
}

/** A fetch of release 0.1.0 has this many chunks in flight. Later releases ask for fewer, and larger ones. */
const readsPerFetch = 32;
/** How many `read` requests one node may have waiting here. More are dropped, and the node asks again. */
const maxReadsPerNode = limits.fetches * readsPerFetch;

/** Fetches the files that are wanted on this node, and serves those that other nodes request. */
export class Files {
  readonly blobs: BlobStore;
  readonly uploads: Uploads;
  readonly #shares: Shares;
  readonly #context: FetchContext;
  /** The fetches in progress, by SHA-256. */
  readonly #fetches = new Map<string, Fetch>();
  /** The callbacks to run when a fetch succeeds, by message id. */
  readonly #onFetched = new WeakMap<Fetch, Map<string, () => void>>();
  /** For each node, the queue of its `read` requests. */
  readonly #readQueues = new Map<string, { count: number; last: Promise<void> }>();

  constructor(private readonly options: FilesOptions) {
    this.blobs = new BlobStore(options);
    this.#shares = new Shares(options.maxBytes, options.attachments);
    this.uploads = new Uploads(this.blobs, this.#shares);
    this.#context = { ...options, blobs: this.blobs };
    options.relay.listen((body, returnPath, data) => this.#onBody(body, returnPath, data));
  }

  attachedTo(message: string): Attachment | null {
    return this.options.findAttachment(message);
  }

  /**
   * Starts a fetch, or returns the one in progress. Returns null if the file is already on this node.
   * Until a new fetch ends, it counts against the share of the user who asked for it, if one did.
   */
  fetch(attachment: Attachment, user?: string): Fetch | null {
    const { sha256, size } = attachment.file;
    if (this.blobs.has(sha256)) return null;
    const running = this.#fetches.get(sha256);
    running?.renew(attachment);
    if (running) return running;
    if (size > limits.fileBytes)
      throw new ChatError("too_large", "The file is too large for this release of rdma-chat to fetch.");
    if (this.#fetches.size >= limits.fetches) {
      throw new ChatError(
        "limit",
        `This node is already fetching ${limits.fetches} files. Try again when one is done.`,
      );
    }
    // A user whose share is full can still read files, one at a time.
    if (user !== undefined && this.#shares.hasTransfers(user)) this.#shares.check(user, size);
    const unpin = this.blobs.pin(sha256);
    const fetch = new Fetch(attachment, this.#context);
    this.#fetches.set(sha256, fetch);
    if (user !== undefined) this.#shares.charge(user, size, fetch);
    void fetch.done
      .then(
        () => {
          for (const done of this.#onFetched.get(fetch)?.values() ?? []) done();
        },
        // A client that is waiting learns of a failure from `Fetch.settledWithin`.
        () => {},
      )
      .finally(() => {
        this.#fetches.delete(sha256);
        if (user !== undefined) this.#shares.refund(user, fetch);
        unpin();
      });
    return fetch;
  }

  /** Fetches a message's file because its sender is waiting. The sender keeps asking, so a failure is not reported. */
  ensureFetched(message: string, done: () => void): void {
    const attachment = this.attachedTo(message);
    try {
      const fetch = attachment && this.fetch(attachment);
      if (fetch) this.#onFetched.set(fetch, (this.#onFetched.get(fetch) ?? new Map()).set(message, done));
      else done();
    } catch (error) {
      if (!(error instanceof ChatError)) throw error;
    }
  }

  /** Reads a file that is on this node, or the part of one that a fetch has written so far. */
  readUnverified(sha256: string, offset: number, length: number): Promise<Buffer> {
    const early = this.blobs.has(sha256) ? null : this.#fetches.get(sha256)?.read(offset, length);
    return early ?? this.blobs.read(sha256, offset, length);
  }

  /** Called when a message that named this file has been erased or pruned. */
  release(sha256: string): void {
    const fetch = this.#fetches.get(sha256);
    if (fetch && !this.options.attachments.isNamed(sha256))
      fetch.cancel(new ChatError("not_found", "The file's message was deleted or pruned."));
    this.blobs.release(sha256);
  }

  #onBody(body: Body, returnPath: Path, data: Buffer | undefined): void {
    if (body.t === "file?" && this.#hashToServe(body.message, returnPath)) {
      this.#context.relay.send(returnPath, { t: "file", message: body.message });
    } else if (body.t === "read") this.#serveRead(body, returnPath);
    else if (body.t === "file") this.#fetchOf(body.message)?.onOffer(returnPath);
    else if (body.t === "chunk" && data) this.#fetchOf(body.message)?.onChunk(body.offset, data);
  }

  #fetchOf(message: string): Fetch | undefined {
    for (const fetch of this.#fetches.values()) if (fetch.message === message) return fetch;
    return undefined;
  }

  /**
   * Returns the file's hash if it is here and the requester may have it. The file of a message to one node goes
   * only to the other end of that message, and only over a direct link.
   */
  #hashToServe(message: string, returnPath: Path): string | null {
    const attachment = this.attachedTo(message);
    if (!attachment || !this.blobs.has(attachment.file.sha256)) return null;
    const { origin, dest } = attachment.log;
    const allowed =
      dest === null || (returnPath.length === 2 && (returnPath[1] === dest || returnPath[1] === origin));
    return allowed ? attachment.file.sha256 : null;
  }

  /** Serves each node's reads one at a time, so that its chunks stay in order and take little memory. */
  #serveRead({ message, offset, length }: BodyOf<"read">, returnPath: Path): void {
    const requester = returnPath.at(-1) ?? "";
    const sha256 = this.#hashToServe(message, returnPath);
    const queue = this.#readQueues.get(requester) ?? { count: 0, last: Promise.resolve() };
    if (sha256 === null || queue.count >= maxReadsPerNode) return;
    this.#readQueues.set(requester, queue);
    queue.count++;
    queue.last = queue.last
      .then(() => this.blobs.read(sha256, offset, length))
      .then((data) => this.#context.relay.send(returnPath, { t: "chunk", message, offset }, data))
      .catch(() => {})
      .then(() => {
        if (--queue.count === 0) this.#readQueues.delete(requester);
      });
  }
}

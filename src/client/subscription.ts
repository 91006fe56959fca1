import { ChatError } from "../errors.js";
import type { Params } from "../protocol/api/methods.js";
import type { Message } from "../protocol/model/message.js";
import { Connection, closedError, type IncomingNotification, toChatError } from "./connection.js";
import { dial } from "./dial.js";

export interface SubscribeOptions extends Params<"subscribe"> {
  /** Ends the iteration, which then throws the signal's reason. */
  signal?: AbortSignal | undefined;
  /** Called with false when the connection to the daemon is lost, and with true once the subscription has resumed. */
  onConnection?: ((up: boolean) => void) | undefined;
}

/** Yields messages in arrival order, with no gaps or repeats even if the daemon restarts. Iterate it only once. */
export interface Subscription extends AsyncIterable<Message> {
  /** The position after the last message that was yielded. Save it and pass it as `after` to resume later. */
  readonly cursor: string;
  /** Ends the iteration. Leaving the loop does the same. */
  close(): void;
}

/** With this much text unread, the socket is paused, and further messages wait in the daemon's store. */
const maxBufferedLength = 1 << 20;
const approximateLength = (message: Message) => message.text.length + 256;
const maxRetryDelayMs = 500;

/** Each subscription has its own connection, so that a slow reader does not delay the client's calls. */
export class ResumingSubscription implements Subscription {
  cursor = "";
  readonly #path: string;
  readonly #options: SubscribeOptions;
  readonly #onClose: () => void;
  #connection: Connection | undefined;
  #live = false;
  /** The cursor of the newest message received, which is where a reconnection resumes. */
  #receivedCursor = "";
  #queue: Message[] = [];
  #bufferedLength = 0;
  #failure: { reason: unknown } | undefined;
  #closed = false;
  #retryTimer: NodeJS.Timeout | undefined;
  #wake: (() => void) | undefined;

  constructor(path: string, options: SubscribeOptions, onClose: () => void) {
    this.#path = path;
    this.#options = options;
    this.#onClose = onClose;
  }

  async start(): Promise<void> {
    const { signal, onConnection: _, ...params } = this.#options;
    try {
      signal?.throwIfAborted();
      signal?.addEventListener("abort", this.close);
      this.cursor = await this.#subscribe(params);
    } catch (error) {
      this.close();
      signal?.throwIfAborted();
      throw error;
    }
  }

  readonly close = (): void => {
    this.#closed = true;
    this.#options.signal?.removeEventListener("abort", this.close);
    this.#disconnect();
    this.#onClose();
  };

  async *[Symbol.asyncIterator](): AsyncGenerator<Message, void> {
    try {
      while (!this.#closed) {
        if (this.#queue.length === 0) {
          if (this.#failure) throw this.#failure.reason;
          await new Promise<void>((resolve) => {
            this.#wake = resolve;
          });
        }
        const batch = this.#queue;
        this.#queue = [];
        this.#bufferedLength = 0;
        this.#connection?.resume();
        for (const message of batch) {
          if (this.#closed) break;
          this.cursor = message.cursor;
          yield message;
        }
      }
      this.#options.signal?.throwIfAborted();
    } finally {
      this.close();
    }
  }

  async #subscribe(params: Params<"subscribe">): Promise<string> {
    const { socket } = await dial([this.#path]);
    let endReason: ChatError | undefined;
    this.#connection = new Connection(socket, this.#path, {
      onNotification: (notification) => this.#onNotification(notification),
      onEnd: (reason) => {
        endReason = reason;
        if (this.#live) this.#onConnectionLost();
      },
    });
    if (this.#closed) this.#disconnect();
    const { cursor } = await this.#connection.call("subscribe", params);
    // Messages may have come in the same read as the answer.
    this.#receivedCursor ||= cursor;
    if (endReason && !this.#failure) throw endReason;
    this.#live = !endReason;
    return cursor;
  }

  #onNotification({ method, params }: IncomingNotification): void {
    if (method === "message") {
      this.#receivedCursor = params.cursor;
      this.#queue.push(params);
      this.#bufferedLength += approximateLength(params);
      if (this.#bufferedLength > maxBufferedLength) this.#connection?.pause();
      this.#wake?.();
      // Resolving a promise again is a slow call into Node.
      this.#wake = undefined;
    } else if (method === "lost" && params.error) {
      this.#fail(toChatError({ ...params.error, data: { ...params.error.data, resume: params.resume } }));
    } else if (method === "lost") {
      const text = `Retention pruned messages before they were read. To read what is left, resume after ${params.resume}.`;
      this.#fail(new ChatError("bad_cursor", text, { resume: params.resume }));
    }
  }

  #onConnectionLost(): void {
    this.#live = false;
    this.#resumeAfter(20);
    this.#options.onConnection?.(false);
  }

  #resumeAfter(delayMs: number): void {
    const { to, present, onConnection } = this.#options;
    const onFailure = (error: unknown) => {
      if (this.#closed) return;
      this.#disconnect();
      const isTemporary =
        error instanceof ChatError && (error.code === "no_daemon" || error.code === "limit");
      if (isTemporary) this.#resumeAfter(Math.min(maxRetryDelayMs, delayMs * 2));
      else this.#fail(error);
    };
    this.#retryTimer = setTimeout(() => {
      this.#subscribe({ to, present, after: this.#receivedCursor }).then(
        () => onConnection?.(true),
        onFailure,
      );
    }, delayMs);
  }

  #fail(reason: unknown): void {
    this.#failure = { reason };
    this.#disconnect();
  }

  #disconnect(): void {
    this.#live = false;
    clearTimeout(this.#retryTimer);
    this.#connection?.end(closedError());
    this.#wake?.();
  }
}

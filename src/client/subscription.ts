import { ChatError } from "../errors.js";
import type { Params } from "../protocol/api/methods.js";
import type { Message } from "../protocol/model/message.js";
import { Connection, closedError, type Notice } from "./connection.js";
import { dial } from "./dial.js";

export interface SubscribeOptions extends Params<"subscribe"> {
  /** Ends the iteration, which then throws the signal's reason. */
  signal?: AbortSignal | undefined;
  /** Called with false when the daemon goes away, and with true once the subscription has resumed. */
  onConnection?: ((up: boolean) => void) | undefined;
}

/** Messages in arrival order, with no gap and no repeat when the daemon restarts. Iterate it once. */
export interface Subscription extends AsyncIterable<Message> {
  /** The position after the last message handed out. Keep it to resume in another run. */
  readonly cursor: string;
  /** Ends the iteration. Leaving the loop does the same. */
  close(): void;
}

/** Past this much unread text the socket is left unread, and the rest waits in the daemon's store. */
const bufferedLength = 1 << 20;
const weightOf = (message: Message) => message.text.length + 256;
const longestPauseMs = 500;

/** It has a connection of its own, so that a slow reader holds up no call. */
export class ResumingSubscription implements Subscription {
  cursor = "";
  readonly #path: string;
  readonly #options: SubscribeOptions;
  readonly #onClose: () => void;
  #connection: Connection | undefined;
  #live = false;
  #received = "";
  #queue: Message[] = [];
  #buffered = 0;
  #failure: { reason: unknown } | undefined;
  #closed = false;
  #retry: NodeJS.Timeout | undefined;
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
    this.#hangUp();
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
        this.#buffered = 0;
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
    let ended: ChatError | undefined;
    this.#connection = new Connection(socket, this.#path, {
      notice: (notice) => this.#take(notice),
      ended: (reason) => {
        ended = reason;
        if (this.#live) this.#lose();
      },
    });
    if (this.#closed) this.#hangUp();
    const { cursor } = await this.#connection.call("subscribe", params);
    // Messages may have come in the same read as the answer.
    this.#received ||= cursor;
    if (ended && !this.#failure) throw ended;
    this.#live = !ended;
    return cursor;
  }

  #take({ method, params }: Notice): void {
    if (method === "message") {
      this.#received = params.cursor;
      this.#queue.push(params);
      this.#buffered += weightOf(params);
      if (this.#buffered > bufferedLength) this.#connection?.pause();
      this.#wake?.();
      // Resolving a promise again is a slow call into Node.
      this.#wake = undefined;
    } else if (method === "lost") {
      const text = `Retention pruned messages before they were read. What is left comes after ${params.resume}.`;
      this.#fail(new ChatError("bad_cursor", text, { resume: params.resume }));
    }
  }

  #lose(): void {
    this.#live = false;
    this.#resumeAfter(20);
    this.#options.onConnection?.(false);
  }

  #resumeAfter(pauseMs: number): void {
    const { to, present, onConnection } = this.#options;
    const failed = (error: unknown) => {
      if (this.#closed) return;
      this.#hangUp();
      const passing = error instanceof ChatError && (error.code === "no_daemon" || error.code === "limit");
      if (passing) this.#resumeAfter(Math.min(longestPauseMs, pauseMs * 2));
      else this.#fail(error);
    };
    this.#retry = setTimeout(() => {
      this.#subscribe({ to, present, after: this.#received }).then(() => onConnection?.(true), failed);
    }, pauseMs);
  }

  #fail(reason: unknown): void {
    this.#failure = { reason };
    this.#hangUp();
  }

  #hangUp(): void {
    this.#live = false;
    clearTimeout(this.#retry);
    this.#connection?.end(closedError());
    this.#wake?.();
  }
}

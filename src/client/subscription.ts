import { ChatError, codeOf, messageOf } from "../errors.js";
import type { Params } from "../protocol/api/methods.js";
import type { Message } from "../protocol/model/message.js";
import { PositionTracker } from "../protocol/model/position.js";
import {
  type Connection,
  type ConnectionHandlers,
  closedError,
  type IncomingNotification,
  toChatError,
} from "./connection.js";

/** Where a subscription gets its connections. */
export interface SubscriptionSource {
  /** A remote client's servers, with the one to try first at the front. */
  servers?(): readonly string[];
  open(handlers: ConnectionHandlers, candidates?: readonly string[]): Promise<Connection>;
}

export interface SubscribeOptions extends Omit<Params<"subscribe">, "withPosition"> {
  /** Ends the iteration, which then throws the signal's reason. */
  signal?: AbortSignal | undefined;
  /** Called with false when the connection to the daemon is lost, and with true once the subscription has resumed. */
  onConnection?: ((up: boolean) => void) | undefined;
}

/** Yields messages in arrival order, with no gaps or repeats even if the daemon restarts or a server fails. Iterate it only once. */
export interface Subscription extends AsyncIterable<Message> {
  /** The position after the last message that was yielded. Save it and pass it as `after` to resume later. */
  readonly cursor: string;
  /** The server that the subscription reads from, or null if it uses a socket. A cursor works only on its own server. */
  readonly server: string | null;
  /** Ends the iteration. Leaving the loop does the same. */
  close(): void;
}

/** With this much text unread, the socket is paused, and further messages wait in the daemon's store. */
const maxBufferedLength = 1 << 20;
const approximateLength = (message: Message) => message.text.length + 256;
const maxRetryDelayMs = { socket: 500, server: 2000 };

/** Each subscription has its own connection, so that a slow reader does not delay the client's calls. */
export class ResumingSubscription implements Subscription {
  cursor = "";
  server: string | null = null;
  readonly #source: SubscriptionSource;
  readonly #options: SubscribeOptions;
  readonly #onClose: () => void;
  #connection: Connection | undefined;
  #live = false;
  /** The cursor of the newest message received, which is where a reconnection resumes. */
  #receivedCursor = "";
  /** The same in terms that hold on any server. A local subscription needs none, unless it starts from a position. */
  #tracker: PositionTracker | undefined;
  #queue: Message[] = [];
  #bufferedLength = 0;
  #failure: { reason: unknown } | undefined;
  /** It is true once a subscription that does not follow has had every stored message. */
  #complete = false;
  #closed = false;
  #retryTimer: NodeJS.Timeout | undefined;
  #wake: (() => void) | undefined;

  constructor(source: SubscriptionSource, options: SubscribeOptions, onClose: () => void) {
    this.#source = source;
    this.#options = options;
    this.#onClose = onClose;
  }

  async start(): Promise<void> {
    const { signal, onConnection: _, ...params } = this.#options;
    try {
      signal?.throwIfAborted();
      signal?.addEventListener("abort", this.close);
      if (params.position) this.#tracker = new PositionTracker(params.position);
      this.cursor = await (this.#source.servers
        ? this.#startOnAny(this.#source.servers(), params)
        : this.#subscribe(params));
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
          if (this.#complete) break;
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

  /** Goes on to the next server if one fails before it answers, or does not know the cursor in `after`. */
  async #startOnAny(servers: readonly string[], params: Params<"subscribe">): Promise<string> {
    let foreignCursor: ChatError | undefined;
    let outage: unknown;
    for (let left = servers; left.length > 0 && !this.#closed; ) {
      this.server = null;
      try {
        return await this.#subscribe({ ...params, withPosition: true }, left);
      } catch (error) {
        this.#disconnect();
        if (error instanceof ChatError && error.data.foreign) foreignCursor ??= error;
        else if (codeOf(error) === "no_daemon") outage = error;
        else throw error;
        left = this.server === null ? [] : left.filter((server) => server !== this.server);
      }
    }
    if (!foreignCursor || !outage) throw foreignCursor ?? outage ?? closedError();
    const text = `${messageOf(outage).split("\n")[0]}\nA cursor works only on the server that it came from, and no server that answers knows this one.`;
    throw new ChatError("no_daemon", text);
  }

  async #subscribe(params: Params<"subscribe">, candidates?: readonly string[]): Promise<string> {
    // Messages may come in the same read as the answer, and they have to be counted after it.
    let early: IncomingNotification[] | undefined = [];
    const handlers: ConnectionHandlers = {
      onNotification: (notification) =>
        early ? early.push(notification) : this.#onNotification(notification),
      onEnd: () => this.#live && this.#onConnectionLost(),
      onIdle: () => this.#live && this.#tracker?.noteUpToDate(Date.now()),
    };
    const connection = await this.#source.open(handlers, candidates);
    this.#connection = connection;
    if (this.#source.servers) this.server = connection.address;
    if (this.#closed) this.#disconnect();
    const { cursor, position } = await connection.call("subscribe", params);
    if (connection.endReason) throw connection.endReason;
    if (position) this.#tracker = new PositionTracker(position);
    this.#tracker?.noteResumed(cursor);
    this.#receivedCursor = cursor;
    this.#live = true;
    for (const notification of early) this.#onNotification(notification);
    early = undefined;
    return cursor;
  }

  #onNotification({ method, params }: IncomingNotification): void {
    if (method === "message") {
      this.#receivedCursor = params.cursor;
      this.#tracker?.noteMessage(params);
      this.#queue.push(params);
      this.#bufferedLength += approximateLength(params);
      if (this.#bufferedLength > maxBufferedLength) this.#connection?.pause();
      this.#wake?.();
      // Resolving a promise again is a slow call into Node.
      this.#wake = undefined;
    } else if (method === "end") {
      this.#complete = true;
      this.#disconnect();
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
    const { to, present, reactions, follow, onConnection } = this.#options;
    const maxDelayMs = this.#source.servers ? maxRetryDelayMs.server : maxRetryDelayMs.socket;
    const onFailure = (error: unknown) => {
      if (this.#closed) return;
      this.#disconnect();
      const isTemporary =
        error instanceof ChatError && (error.code === "no_daemon" || error.code === "limit");
      if (isTemporary) this.#resumeAfter(Math.min(maxDelayMs, delayMs * 2));
      else this.#fail(error);
    };
    this.#retryTimer = setTimeout(() => {
      const start = this.#tracker ? { position: this.#tracker.position } : { after: this.#receivedCursor };
      this.#subscribe({ to, present, reactions, follow, ...start }).then(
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

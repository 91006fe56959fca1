import type { Socket } from "node:net";
import type { ChatError } from "../errors.js";
import type { Notification, NotificationParams, Params } from "../protocol/api/methods.js";
import type { Message } from "../protocol/model/message.js";
import { type Call, Connection, closedError } from "./connection.js";
import { dial, socketsToTry } from "./dial.js";
import type { SubscribeOptions, Subscription } from "./subscription.js";
import type { DownloadOptions, UploadOptions } from "./transfer.js";

export interface ConnectOptions {
  /** If left out: $RDMA_CHAT_SOCKET, else the user's own daemon, else the service. */
  socket?: string | undefined;
}

export type SendOptions = Omit<Params<"send">, "to" | "text">;

/** The daemon's notifications, and `disconnect` for a connection that ends other than by close(). */
export type ClientEvents = { [N in Notification]: NotificationParams<N> } & { disconnect: ChatError };

export interface Client {
  /** The path that answered. */
  readonly socket: string;
  /**
   * Any method of the API. Calls are pipelined, in order. If the daemon goes away, those in flight fail
   * with `no_daemon` and are never repeated; the next call connects again.
   */
  readonly call: Call;
  send(to: string, text: string, options?: SendOptions): Promise<Message>;
  /** Resolves once the daemon has it, so nothing sent after that is missed. */
  subscribe(options?: SubscribeOptions): Promise<Subscription>;
  /** Streams bytes to the daemon, and gives the `upload` that a send's `file` takes. */
  upload(source: AsyncIterable<Uint8Array> | Iterable<Uint8Array>, options?: UploadOptions): Promise<string>;
  /** Streams a message's file. It throws after the last chunk if the SHA-256 is wrong. */
  download(id: string, options?: DownloadOptions): AsyncIterable<Buffer>;
  /** Listens for what `call("watch")` and `call("subscribe")` bring. Gives the function that stops it. */
  on<E extends keyof ClientEvents>(event: E, listener: (value: ClientEvents[E]) => void): () => void;
  /** Ends the connection and every subscription. Calls in flight fail. */
  close(): void;
}

// Subscriptions and transfers load on first use, because every `rdma-chat send` pays for what loads here.
class SocketClient implements Client {
  readonly #listeners = new Map<string, Set<(value: never) => void>>();
  readonly #subscriptions = new Set<Subscription>();
  #connection: Connection | undefined;
  #redial: Promise<Connection> | undefined;
  #closed = false;

  constructor(
    readonly socket: string,
    stream: Socket,
  ) {
    this.#adopt(stream);
  }

  readonly call: Call = (method, params) => {
    if (this.#closed) return Promise.reject(closedError());
    if (this.#connection) return this.#connection.call(method, params);
    this.#redial ??= this.#dialAgain();
    return this.#redial.then((connection) => connection.call(method, params));
  };

  send(to: string, text: string, options?: SendOptions): Promise<Message> {
    return this.call("send", options ? { ...options, to, text } : { to, text });
  }

  async subscribe(options: SubscribeOptions = {}): Promise<Subscription> {
    const { ResumingSubscription } = await import("./subscription.js");
    if (this.#closed) throw closedError();
    const forget = (): void => void this.#subscriptions.delete(subscription);
    const subscription = new ResumingSubscription(this.socket, options, forget);
    this.#subscriptions.add(subscription);
    await subscription.start();
    return subscription;
  }

  async upload(source: AsyncIterable<Uint8Array> | Iterable<Uint8Array>, options: UploadOptions = {}) {
    // A stream that fails before it is read, such as one of a missing file, would crash the process.
    if ("on" in source && typeof source.on === "function") source.on("error", () => {});
    return (await import("./transfer.js")).upload(this.call, source, options);
  }

  async *download(id: string, options: DownloadOptions = {}): AsyncIterable<Buffer> {
    yield* (await import("./transfer.js")).download(this.call, id, options);
  }

  on<E extends keyof ClientEvents>(event: E, listener: (value: ClientEvents[E]) => void): () => void {
    const listeners = this.#listeners.get(event) ?? new Set();
    this.#listeners.set(event, listeners.add(listener));
    return () => void listeners.delete(listener);
  }

  close(): void {
    this.#closed = true;
    this.#connection?.end(closedError());
    for (const subscription of this.#subscriptions) subscription.close();
  }

  async #dialAgain(): Promise<Connection> {
    try {
      const connection = this.#adopt((await dial([this.socket])).socket);
      if (this.#closed) connection.end(closedError());
      return connection;
    } finally {
      this.#redial = undefined;
    }
  }

  #adopt(stream: Socket): Connection {
    this.#connection = new Connection(stream, this.socket, {
      notice: ({ method, params }) => this.#emit(method, params),
      ended: (reason) => {
        this.#connection = undefined;
        if (!this.#closed) this.#emit("disconnect", reason);
      },
    });
    return this.#connection;
  }

  #emit(event: string, value: unknown): void {
    for (const listener of this.#listeners.get(event) ?? []) listener(value as never);
  }
}

/** Connects to this node's daemon, or fails with `no_daemon`. */
export async function connect(options: ConnectOptions = {}): Promise<Client> {
  const { socket, path } = await dial(socketsToTry(options.socket));
  return new SocketClient(path, socket);
}

import type { Socket } from "node:net";
import type { ChatError } from "../errors.js";
import type { Notification, NotificationParams, Params, Result } from "../protocol/api/methods.js";
import type { Message } from "../protocol/model/message.js";
import { type Call, Connection, closedError } from "./connection.js";
import { dial, serversToTry, socketsToTry } from "./dial.js";
import { SendBatcher } from "./send-batcher.js";
import type { SubscribeOptions, Subscription, SubscriptionSource } from "./subscription.js";
import type { BackupProgress, DownloadOptions, UploadOptions } from "./transfer.js";

export interface ConnectOptions {
  /** The socket's path. The default is $RDMA_CHAT_SOCKET, then the user's own daemon, then the system service. */
  socket?: string | undefined;
  /**
   * The servers to use instead of a socket, as `HOST[:PORT][,...]`. The default is $RDMA_CHAT_SERVER, unless
   * $RDMA_CHAT_SOCKET is set. `socket` wins over this, and null asks for this node's daemon.
   */
  server?: string | readonly string[] | null | undefined;
  /** The token for the servers. The default is the text of `tokenFile`, and then $RDMA_CHAT_TOKEN. */
  token?: string | undefined;
  tokenFile?: string | undefined;
  /** How long a server may be silent before the client leaves it. The default is 15,000. */
  serverTimeoutMs?: number | undefined;
}

export type SendOptions = Omit<Params<"send">, "to" | "text">;

/** The daemon's notifications, and `disconnect` for a connection that ends other than by close(). */
export type ClientEvents = { [N in Notification]: NotificationParams<N> } & { disconnect: ChatError };

export interface Client {
  /** The path of the socket that the client connected to. For a remote client, it is the same as `server`. */
  readonly socket: string;
  /** The server that calls go to, as `HOST:PORT`, or null if the client uses a socket. */
  readonly server: string | null;
  /**
   * Calls any method of the API. Calls are pipelined and keep their order. If the connection is lost, calls
   * in flight fail with `no_daemon` and are never repeated. The next call connects again.
   */
  readonly call: Call;
  send(to: string, text: string, options?: SendOptions): Promise<Message>;
  /** Resolves once the daemon has started the subscription, so no message sent after that is missed. */
  subscribe(options?: SubscribeOptions): Promise<Subscription>;
  /** Streams bytes to the daemon, and returns the id to pass as `file.upload` in a send. */
  upload(source: AsyncIterable<Uint8Array> | Iterable<Uint8Array>, options?: UploadOptions): Promise<string>;
  /** Streams a message's file. It throws after the last chunk if the SHA-256 is wrong. */
  download(id: string, options?: DownloadOptions): AsyncIterable<Buffer>;
  /** Streams a backup of the node, which `rdma-chatd --restore` reads. Close the client if you stop before its end. */
  backup(onProgress?: BackupProgress): AsyncIterable<Buffer>;
  /** Listens for the notifications of `call("watch")` and `call("subscribe")`. Call the result to stop. */
  on<E extends keyof ClientEvents>(event: E, listener: (value: ClientEvents[E]) => void): () => void;
  /** Ends the connection and every subscription. Calls in flight fail. */
  close(): void;
}

// Subscriptions, transfers and servers load on first use, because whatever loads here slows every `rdma-chat send`.
export abstract class BaseClient implements Client {
  abstract readonly socket: string;
  abstract readonly server: string | null;
  abstract readonly call: Call;
  protected abstract readonly source: SubscriptionSource;
  protected closed = false;
  readonly #listeners = new Map<string, Set<(value: never) => void>>();
  readonly #subscriptions = new Set<Subscription>();

  send(to: string, text: string, options?: SendOptions): Promise<Message> {
    return this.call("send", options ? { ...options, to, text } : { to, text });
  }

  async subscribe(options: SubscribeOptions = {}): Promise<Subscription> {
    const { ResumingSubscription } = await import("./subscription.js");
    if (this.closed) throw closedError();
    const onClose = (): void => void this.#subscriptions.delete(subscription);
    const subscription = new ResumingSubscription(this.source, options, onClose);
    this.#subscriptions.add(subscription);
    await subscription.start();
    return subscription;
  }

  async upload(source: AsyncIterable<Uint8Array> | Iterable<Uint8Array>, options: UploadOptions = {}) {
    // A stream that fails before it is read, as it does for a missing file, would crash the process.
    if ("on" in source && typeof source.on === "function") source.on("error", () => {});
    return (await import("./transfer.js")).upload(this.call, source, options);
  }

  async *download(id: string, options: DownloadOptions = {}): AsyncIterable<Buffer> {
    yield* (await import("./transfer.js")).download(this.call, id, options);
  }

  async *backup(onProgress?: BackupProgress): AsyncIterable<Buffer> {
    yield* (await import("./transfer.js")).backup(this.call, onProgress);
  }

  on<E extends keyof ClientEvents>(event: E, listener: (value: ClientEvents[E]) => void): () => void {
    const listeners = this.#listeners.get(event) ?? new Set();
    this.#listeners.set(event, listeners.add(listener));
    return () => void listeners.delete(listener);
  }

  close(): void {
    this.closed = true;
    this.closeSubscriptions();
  }

  protected closeSubscriptions(): void {
    for (const subscription of this.#subscriptions) subscription.close();
  }

  protected emit(event: string, value: unknown): void {
    for (const listener of this.#listeners.get(event) ?? []) listener(value as never);
  }
}

function logIn(
  connection: Connection,
  login: Params<"authenticate">,
  call = connection.call,
): Promise<Result<"authenticate">> {
  return call("authenticate", login).catch((error) => {
    connection.end(error);
    throw error;
  });
}

class SocketClient extends BaseClient {
  readonly server = null;
  #connection: Connection | undefined;
  #batcher: SendBatcher | undefined;
  #reconnecting: Promise<Connection> | undefined;
  /** Once `authenticate` has been called, no connection is used without it, or it would have this process's rights. */
  #login: Params<"authenticate"> | undefined;
  #loggingIn: Promise<Result<"authenticate">> | undefined;

  constructor(
    readonly socket: string,
    stream: Socket,
  ) {
    super();
    this.#attach(stream);
  }

  protected readonly source: SubscriptionSource = {
    open: async (handlers) => {
      const connection = new Connection((await dial([this.socket])).socket, this.socket, handlers);
      if (this.#login) await logIn(connection, this.#login);
      return connection;
    },
  };

  readonly call: Call = (method, params) => {
    if (this.closed) return Promise.reject(closedError());
    if (this.#loggingIn) return this.#loggingIn.then(() => this.call(method, params));
    if (method === "authenticate") return this.#authenticate(params as Params<"authenticate">) as never;
    if (this.#batcher) return this.#batcher.call(method, params);
    if (this.#login) return this.#logIn(this.#login).then(() => this.call(method, params));
    return this.#connect().then((connection) => connection.call(method, params));
  };

  override send(to: string, text: string, options?: SendOptions): Promise<Message> {
    const batcher = this.closed || this.#loggingIn || typeof text !== "string" ? undefined : this.#batcher;
    if (batcher && !options) return batcher.send({ to, text });
    const once = options?.once;
    const hasOnlyKey = typeof once === "string" && Object.keys(options ?? {}).length === 1;
    return batcher && hasOnlyKey ? batcher.send({ to, text, once }) : super.send(to, text, options);
  }

  override close(): void {
    super.close();
    this.#connection?.end(closedError());
  }

  async #authenticate(login: Params<"authenticate">): Promise<Result<"authenticate">> {
    // A connection that has a token cannot take another.
    if (this.#login) this.#connection?.end(closedError());
    this.#login = login;
    this.closeSubscriptions();
    // The await lets the calls that were held back go before any that the caller makes next.
    return await this.#logIn(login);
  }

  /** Calls are held back meanwhile, because a daemon that is too old to know the method would carry them out. */
  #logIn(login: Params<"authenticate">): Promise<Result<"authenticate">> {
    this.#loggingIn = this.#connect()
      .then((connection) => logIn(connection, login, this.#batcher?.call))
      .finally(() => {
        this.#loggingIn = undefined;
      });
    return this.#loggingIn;
  }

  #connect(): Promise<Connection> {
    if (this.#connection) return Promise.resolve(this.#connection);
    this.#reconnecting ??= this.#reconnect();
    return this.#reconnecting;
  }

  async #reconnect(): Promise<Connection> {
    try {
      const connection = this.#attach((await dial([this.socket])).socket);
      if (this.closed) connection.end(closedError());
      return connection;
    } finally {
      this.#reconnecting = undefined;
    }
  }

  #attach(stream: Socket): Connection {
    this.#connection = new Connection(stream, this.socket, {
      onNotification: ({ method, params }) => this.emit(method, params),
      onEnd: (reason) => {
        this.#connection = this.#batcher = undefined;
        if (!this.closed) this.emit("disconnect", reason);
      },
    });
    this.#batcher = new SendBatcher(this.#connection);
    return this.#connection;
  }
}

/** Connects to this node's daemon or to a server, or fails with `no_daemon`. A refused token is `forbidden`. */
export async function connect(options: ConnectOptions = {}): Promise<Client> {
  const servers = serversToTry(options);
  if (servers !== null) return (await import("./remote-client.js")).connectToServers(servers, options);
  const { socket, path } = await dial(socketsToTry(options.socket));
  return new SocketClient(path, socket);
}

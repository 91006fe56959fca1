import { setMaxListeners } from "node:events";
import { ChatError, codeOf, messageOf } from "../errors.js";
import { defaultServerTimeoutMs, limits, longestTimerMs } from "../limits.js";
import type { Method, Params, Result } from "../protocol/api/methods.js";
import type { Message } from "../protocol/model/message.js";
import { BaseClient, type Client, type ConnectOptions } from "./client.js";
import { type Call, Connection, type ConnectionHandlers, closedError } from "./connection.js";
import { dialServer } from "./remote-dial.js";
import { parseServers, Servers } from "./servers.js";
import type { SubscriptionSource } from "./subscription.js";
import { findToken } from "./token.js";
import { watchForSilence } from "./watchdog.js";

/** The error for a send whose fate is unknown. `data.unanswered` names the server that may have it. */
function unansweredError(cause: unknown, server: string): ChatError {
  const text = `${messageOf(cause).split("\n")[0]}\nThe message may have been stored on ${server}, so it was not sent to another server.`;
  return new ChatError(cause instanceof ChatError ? cause.code : "no_daemon", text, { unanswered: server });
}

/** A client of whichever of several servers is up. */
class RemoteClient extends BaseClient {
  /** The server that calls go to, or that they last went to. */
  socket = "";
  readonly #servers: Servers;
  readonly #timeoutMs: number;
  readonly #connections = new Set<Connection>();
  #current: Connection | undefined;
  #connecting: Promise<Connection> | undefined;
  /** The server of each once-key whose send got no answer. Only that server can tell a repeat from a new message. */
  readonly #unanswered = new Map<string, string>();
  /** Connections for repeating such sends while calls go to another server. */
  readonly #forRepeats = new Map<string, Promise<Connection>>();
  #filesBeingStored = 0;
  readonly #closing = new AbortController();

  constructor(servers: Servers, timeoutMs: number) {
    super();
    this.#servers = servers;
    this.#timeoutMs = timeoutMs;
    // Every subscription may be dialling at once.
    setMaxListeners(0, this.#closing.signal);
  }

  get server(): string {
    return this.socket;
  }

  protected readonly source: SubscriptionSource = {
    servers: () => this.#servers.all,
    open: (handlers, candidates) => this.#open(handlers, candidates),
  };

  readonly call: Call = async (method, params) => {
    const key = method === "send" ? onceKeyOf(params as Params<"send">) : undefined;
    const server = key === undefined ? undefined : this.#unanswered.get(key);
    if (server === undefined) return this.#callAnyServer(method, params);
    try {
      const result = await this.#callOn(await this.#connectionTo(server), method, params);
      this.#unanswered.delete(key as string);
      return result;
    } catch (error) {
      throw codeOf(error) === "no_daemon" ? unansweredError(error, server) : error;
    }
  };

  connect(): Promise<Connection> {
    if (this.closed) return Promise.reject(closedError());
    this.#connecting ??= this.#connectAnew();
    return this.#connecting;
  }

  override close(): void {
    super.close();
    this.#closing.abort();
    for (const connection of this.#connections) connection.end(closedError());
  }

  async #callAnyServer<M extends Method>(method: M, params: Params<M>): Promise<Result<M>> {
    for (let left = this.#servers.all.length - 1; ; left--) {
      const connection = await this.connect();
      try {
        return await this.#callOn(connection, method, params);
      } catch (error) {
        // A daemon that is stopping says so, and has done nothing. An upload cannot follow the call to another one.
        const wasRefused = codeOf(error) === "no_daemon" && !isLost(error, connection);
        if (!wasRefused || left === 0 || "upload" in (params ?? {}) || "file" in (params ?? {})) throw error;
        this.#leave(connection, error as ChatError);
      }
    }
  }

  #callOn<M extends Method>(connection: Connection, method: M, params: Params<M>): Promise<Result<M>> {
    if (method !== "send" || connection.endReason) return connection.call(method, params);
    return this.#send(connection, params as Params<"send">) as Promise<Result<M>>;
  }

  async #send(connection: Connection, params: Params<"send">): Promise<Message> {
    const files = params.file ? 1 : 0;
    this.#filesBeingStored += files;
    try {
      return await connection.call("send", params);
    } catch (error) {
      if (error !== connection.endReason) throw error;
      const key = onceKeyOf(params);
      if (key !== undefined) this.#unanswered.set(key, connection.address);
      if (this.#unanswered.size > limits.unansweredSends)
        this.#unanswered.delete(this.#unanswered.keys().next().value as string);
      throw unansweredError(error, connection.address);
    } finally {
      this.#filesBeingStored -= files;
    }
  }

  async #connectAnew(): Promise<Connection> {
    try {
      const connection: Connection = await this.#open({
        onNotification: ({ method, params }) => connection === this.#current && this.emit(method, params),
        onEnd: (reason) => this.#leave(connection, reason),
      });
      this.#current = connection;
      this.socket = connection.address;
      return connection;
    } catch (error) {
      this.#connecting = undefined;
      throw error;
    }
  }

  /** Sends no more calls to this connection. Those that it has may still be answered. */
  #leave(connection: Connection, reason: ChatError): void {
    if (connection !== this.#current) return;
    this.#current = this.#connecting = undefined;
    this.#servers.noteFailed(connection.address);
    if (!this.closed) this.emit("disconnect", reason);
  }

  async #connectionTo(server: string): Promise<Connection> {
    const current = await this.connect();
    if (current.address === server) return current;
    const forget = () => void this.#forRepeats.delete(server);
    const opening =
      this.#forRepeats.get(server) ?? this.#open({ onNotification() {}, onEnd: forget }, [server]);
    this.#forRepeats.set(server, opening);
    opening.catch(forget);
    return opening;
  }

  async #open(handlers: ConnectionHandlers, candidates?: readonly string[]): Promise<Connection> {
    if (this.closed) throw closedError();
    const { stream, server } = await this.#servers.dial(candidates, this.#closing.signal);
    if (this.closed) {
      stream.on("error", () => {}).destroy();
      throw closedError();
    }
    const connection: Connection = new Connection(stream, server, {
      onNotification: handlers.onNotification,
      lostText: `The connection to the server ${server} was lost.`,
      onEnd: (reason) => {
        this.#connections.delete(connection);
        if (reason.data.silent) this.#servers.noteFailed(server);
        handlers.onEnd(reason);
      },
    });
    this.#connections.add(connection);
    watchForSilence(stream, connection, {
      timeoutMs: this.#timeoutMs,
      // A large file takes a while to reach the disk, and the connection's other requests wait for it.
      isBusy: () => connection === this.#current && this.#filesBeingStored > 0,
      onIdle: handlers.onIdle,
    });
    return connection;
  }
}

function onceKeyOf({ to, once }: Params<"send">): string | undefined {
  return once === undefined ? undefined : `${to}\0${once}`;
}

/** Whether the call failed because its connection ended, and not because the server answered with an error. */
function isLost(error: unknown, connection: Connection): boolean {
  return error === connection.endReason || (error instanceof ChatError && "unanswered" in error.data);
}

export async function connectToServers(
  list: string | readonly string[],
  options: ConnectOptions,
): Promise<Client> {
  const { serverTimeoutMs = defaultServerTimeoutMs } = options;
  if (!(serverTimeoutMs >= 1 && serverTimeoutMs <= longestTimerMs))
    throw new ChatError("invalid", `serverTimeoutMs must be from 1 to ${longestTimerMs}.`);
  const addresses = parseServers(list);
  const token = await findToken(options);
  const client = new RemoteClient(
    new Servers(addresses, (address, signal) =>
      dialServer(address, token, { signal, timeoutMs: serverTimeoutMs }),
    ),
    serverTimeoutMs,
  );
  await client.connect();
  return client;
}

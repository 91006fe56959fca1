import { Acceptor, refuse } from "./acceptor.js";
import type { NativeEvent, Route } from "./addon.js";
import { checkObject } from "./arguments.js";
import { DEFAULT_TIMEOUT_MS } from "./dial.js";
import type { Endpoint } from "./endpoint.js";
import { RdmaError } from "./errors.js";
import { attach, Socket } from "./socket.js";
import { checkStreamOptions, offerRing, type StreamOptions } from "./stream-handshake.js";
import { encodeRefusal, type Geometry, parseGreeting } from "./wire.js";

/** Each unfinished handshake pins a ring, so their number and their duration are both limited. */
const MAX_HANDSHAKES = 256;
const HANDSHAKE_TIMEOUT_MS = 3 * DEFAULT_TIMEOUT_MS;

export interface ServerOptions extends StreamOptions {
  /** The IP type of service of accepted connections. */
  tos?: number;
}

/** A request that the server refused. */
export interface Drop extends Route {
  error: RdmaError;
}

/** Accepts streams, like net.Server. Emits 'connection' with a Socket, and 'drop' with a Drop. */
export class Server extends Acceptor {
  /** Requests beyond this many open connections are refused. */
  maxConnections = Infinity;
  readonly #options: StreamOptions;
  readonly #handshakes = new Set<Socket>();
  readonly #connections = new Set<Socket>();

  constructor(options: ServerOptions = {}) {
    super(checkObject("options", options).tos);
    checkStreamOptions(options);
    this.#options = { ...options };
  }

  protected override onRequest(endpoint: Endpoint, request: NativeEvent): void {
    const route = endpoint.route();
    const greeting = parseGreeting(request.privateData);
    try {
      // A client with a later version is answered with this version, which it is expected to speak too.
      if (greeting.kind !== "offer") {
        throw new RdmaError("EPROTO", `${endpoint.peer} does not speak the RDMA stream protocol.`);
      }
      const open = this.#handshakes.size + this.#connections.size;
      if (this.#handshakes.size >= MAX_HANDSHAKES || open >= this.maxConnections) {
        throw new RdmaError("EREJECTED", `${endpoint.peer} was refused: there are too many connections.`);
      }
      this.#accept(endpoint, greeting.geometry, route);
    } catch (thrown) {
      const error = thrown as RdmaError;
      refuse(
        endpoint,
        encodeRefusal(error.code === "EPROTO" ? "version" : error.code === "EMEMLOCK" ? "memlock" : "busy"),
      );
      this.emit("drop", { ...route, error } satisfies Drop);
    }
  }

  protected override dropUnanswered(): void {
    for (const socket of this.#handshakes) socket.destroy();
  }

  protected override isBusy(): boolean {
    return this.#connections.size > 0;
  }

  /** The user gets the socket only once the client has sent, so that the server never sends first. */
  #accept(endpoint: Endpoint, peer: Geometry, route: Route): void {
    const ring = offerRing(endpoint, "accept", this.#options);
    const socket = new Socket(this.#options);
    const abandon = () => socket.destroy();
    const timer = setTimeout(abandon, HANDSHAKE_TIMEOUT_MS).unref();
    this.#handshakes.add(socket);
    socket.on("error", abandon).on("end", abandon);
    socket.on("close", () => {
      clearTimeout(timer);
      this.#handshakes.delete(socket);
      this.#connections.delete(socket);
      this.closeIfIdle();
    });
    socket[attach](ring, peer, route, () => {
      clearTimeout(timer);
      socket.off("error", abandon).off("end", abandon);
      this.#handshakes.delete(socket);
      this.#connections.add(socket);
      this.emit("connection", socket);
    });
  }
}

export function createServer(onSocket?: (socket: Socket) => void): Server;
export function createServer(options: ServerOptions | undefined, onSocket?: (socket: Socket) => void): Server;
export function createServer(
  first?: ServerOptions | ((socket: Socket) => void),
  second?: (socket: Socket) => void,
): Server {
  const server = new Server(typeof first === "function" ? {} : (first ?? {}));
  const onSocket = typeof first === "function" ? first : second;
  return onSocket ? server.on("connection", onSocket) : server;
}

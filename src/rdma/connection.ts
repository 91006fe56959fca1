// Plain rdma_cm connections. They add no header and no credits, so the wire carries only what the caller
// sends.
import { Acceptor, refuse } from "./acceptor.js";
import type { NativeEvent, Route } from "./addon.js";
import { checkBytes, checkObject, checkPort } from "./arguments.js";
import { ConnectAttempt, connectOrAccept, DEFAULT_TIMEOUT_MS, type RouteOptions } from "./dial.js";
import type { Endpoint } from "./endpoint.js";
import { timeoutError } from "./error-messages.js";
import { RdmaError } from "./errors.js";
import {
  checkMessageLimit,
  checkReliability,
  type QueueOptions,
  QueuePair,
  type ReliabilityOptions,
} from "./queue-pair.js";

// This is the room that InfiniBand's CM leaves for the caller. iWARP allows more, but programs should run on
// both.
const PRIVATE_DATA_BYTES = { connect: 56, accept: 196, reject: 148 };
const MAX_UNANSWERED = 256;
const ANSWER_TIMEOUT_MS = 3 * DEFAULT_TIMEOUT_MS;

export interface AcceptOptions extends QueueOptions, ReliabilityOptions {
  /** At most 56 bytes when connecting, 196 when accepting. */
  privateData?: Uint8Array | string;
}

export interface OpenOptions extends RouteOptions, AcceptOptions {
  port: number;
}

const establish = Symbol("establish");

/** An RC queue pair that rdma_cm connected. */
export class Connection extends QueuePair {
  readonly route: Route;
  /** What the other side sent with its request or its acceptance. It may be padded with zeros. */
  privateData: Buffer = Buffer.alloc(0);

  private constructor(endpoint: Endpoint, options: QueueOptions) {
    super(endpoint, options);
    this.route = endpoint.route();
  }

  static async [establish](
    endpoint: Endpoint,
    options: AcceptOptions,
    request?: NativeEvent,
  ): Promise<Connection> {
    const role = request ? "accept" : "connect";
    const reliability = checkReliability(options);
    const connection = new Connection(endpoint, options);
    connectOrAccept(endpoint, role, reliability.ackTimeout, [
      checkPrivateData(options.privateData, role),
      reliability.retryCount,
      reliability.rnrRetryCount,
      Math.min(reliability.initiatorDepth, request?.initiatorDepth ?? Infinity),
      Math.min(reliability.responderResources, request?.responderResources ?? Infinity),
    ]);
    const event = await endpoint.expect("ESTABLISHED");
    connection.privateData = (request ?? event).privateData;
    // On iWARP the local port is known only now.
    Object.assign(connection.route, endpoint.route());
    connection.start();
    return connection;
  }
}

function checkPrivateData(
  data: Uint8Array | string | undefined,
  role: keyof typeof PRIVATE_DATA_BYTES,
): Buffer {
  return checkBytes("privateData", data ?? "", PRIVATE_DATA_BYTES[role]);
}

function checkOptions(options: AcceptOptions, role: "connect" | "accept"): void {
  checkMessageLimit(checkObject("options", options));
  checkReliability(options);
  checkPrivateData(options.privateData, role);
}

/** Connects to any rdma_cm listener. A refusal rejects with code EREJECTED and the refuser's `privateData`. */
export async function openConnection(options: OpenOptions): Promise<Connection> {
  const attempt = new ConnectAttempt(options, checkPort(options?.port, 1));
  checkOptions(options, "connect");
  return attempt.run("connected", async (endpoint) => {
    await attempt.resolveRoute(endpoint);
    return Connection[establish](endpoint, options);
  });
}

/** An incoming request to connect. It is refused if it is not answered within 30 s. */
export class ConnectionRequest {
  readonly route: Route;
  /** It may be padded with zeros. */
  readonly privateData: Buffer;
  readonly #endpoint: Endpoint;
  readonly #event: NativeEvent;
  readonly #onSettled: () => void;
  #answered = false;

  constructor(endpoint: Endpoint, event: NativeEvent, onSettled: () => void) {
    this.route = endpoint.route();
    this.privateData = event.privateData;
    this.#endpoint = endpoint;
    this.#event = event;
    const expire = () => {
      endpoint.close(timeoutError(endpoint.peer, ` within ${ANSWER_TIMEOUT_MS} ms`));
      onSettled();
    };
    const timer = setTimeout(expire, ANSWER_TIMEOUT_MS).unref();
    this.#onSettled = () => {
      clearTimeout(timer);
      onSettled();
    };
  }

  async accept(options: AcceptOptions = {}): Promise<Connection> {
    checkOptions(options, "accept");
    if (this.#answered) throw new RdmaError("EINVAL", "The request has already been answered.");
    this.#answered = true;
    try {
      return await Connection[establish](this.#endpoint, options, this.#event);
    } catch (error) {
      refuse(this.#endpoint, Buffer.alloc(0));
      throw error;
    } finally {
      this.#onSettled();
    }
  }

  /** Refuses, with at most 148 bytes that say why. Does nothing if the request has been answered. */
  reject(privateData?: Uint8Array | string): void {
    const data = checkPrivateData(privateData, "reject");
    if (this.#answered) return;
    this.#answered = true;
    refuse(this.#endpoint, data);
    this.#onSettled();
  }
}

/** Listens for plain connections, and emits 'request'. Closing it leaves accepted connections open. */
export class Listener extends Acceptor {
  readonly #pending = new Set<ConnectionRequest>();

  protected override onRequest(endpoint: Endpoint, event: NativeEvent): void {
    if (this.#pending.size >= MAX_UNANSWERED || this.listenerCount("request") === 0) {
      refuse(endpoint, Buffer.alloc(0));
      return;
    }
    const request: ConnectionRequest = new ConnectionRequest(endpoint, event, () =>
      this.#pending.delete(request),
    );
    this.#pending.add(request);
    this.emit("request", request);
  }

  protected override dropUnanswered(): void {
    // The refusal is deferred, so that a server for one client can close its listener and then accept.
    const requests = [...this.#pending];
    setImmediate(() => {
      for (const request of requests) request.reject();
    });
  }

  protected override isBusy(): boolean {
    return false;
  }
}

export function createListener(
  onRequest?: (request: ConnectionRequest) => void,
  options: { tos?: number } = {},
): Listener {
  const listener = new Listener(checkObject("options", options).tos);
  return onRequest ? listener.on("request", onRequest) : listener;
}

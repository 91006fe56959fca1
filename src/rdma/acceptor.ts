import { EventEmitter } from "node:events";
import { type AddressInfo, isIP } from "node:net";
import type { NativeEvent } from "./addon.js";
import { integer, portNumber, text } from "./arguments.js";
import { explain, explainBind, explainEvent, formatEndpoint } from "./causes.js";
import { addressesOf, isWildcard } from "./dial.js";
import { Endpoint } from "./endpoint.js";
import { RdmaError } from "./errors.js";

const BACKLOG = 1024;

export interface ListenOptions {
  /** 0, the default, takes any free port. */
  port?: number;
  /** Default: every address of every RDMA device, also of those added later. */
  host?: string;
}

export function addressInfo(address: string, port: number): AddressInfo {
  return { address, family: `IPv${isIP(address)}`, port };
}

/** The passive side of rdma_cm, shaped like net.Server. Emits 'listening', 'error' and 'close'. */
export abstract class Acceptor extends EventEmitter {
  #endpoints: Endpoint[] = [];
  #address: AddressInfo | null = null;
  /** Stands for the current call of listen(), so that one which was closed meanwhile does nothing. */
  #run: object | undefined;
  #closePending = false;
  #referenced = true;
  readonly #tos: number | undefined;

  constructor(tos: number | undefined) {
    super();
    this.#tos = tos === undefined ? undefined : integer("tos", tos, 0, 255);
  }

  /** Must accept, reject or close the endpoint. */
  protected abstract onRequest(endpoint: Endpoint, request: NativeEvent): void;
  /** Called when listening stops. */
  protected abstract dropUnanswered(): void;
  /** While this is true, 'close' waits for `closeIfIdle`. */
  protected abstract isBusy(): boolean;

  get listening(): boolean {
    return this.#address !== null;
  }

  address(): AddressInfo | null {
    return this.#address;
  }

  listen(port?: number | ListenOptions, onListening?: () => void): this;
  listen(port: number, host: string | undefined, onListening?: () => void): this;
  listen(first: number | ListenOptions = 0, second?: string | (() => void), third?: () => void): this {
    const options =
      typeof first === "object" && first !== null
        ? first
        : { port: first, host: typeof second === "function" ? undefined : second };
    const port = portNumber(options.port ?? 0, 0);
    const host = text("host", options.host ?? "::");
    if (this.#run) throw new RdmaError("EINVAL", "The server is already listening. Close it first.");
    const onListening = typeof second === "function" ? second : third;
    if (onListening) this.once("listening", onListening);
    const run = {};
    this.#run = run;
    // Emitting from a tick of its own makes a listener's exception an uncaught one, as in node:net.
    const announce = (event: string, ...values: unknown[]) =>
      process.nextTick(() => this.emit(event, ...values));
    addressesOf(host)
      .then((addresses) => {
        if (this.#run !== run) return;
        this.#bindFirst(addresses, port);
        announce("listening");
      })
      .catch((error: unknown) => {
        if (this.#run !== run) return;
        this.#stop();
        announce("error", explain(error));
      });
    return this;
  }

  /** Stops accepting. 'close' follows once the connections that the server tracks have ended. */
  close(onClose?: (error?: Error) => void): this {
    if (!this.#run && !this.#closePending) {
      if (onClose) process.nextTick(onClose, new RdmaError("ECLOSED", "The server is not listening."));
      return this;
    }
    if (onClose) this.once("close", onClose);
    this.#stop();
    this.#closePending = true;
    this.closeIfIdle();
    return this;
  }

  ref(): this {
    return this.#setRef(true);
  }

  unref(): this {
    return this.#setRef(false);
  }

  protected closeIfIdle(): void {
    if (!this.#closePending || this.isBusy()) return;
    this.#closePending = false;
    process.nextTick(() => this.emit("close"));
  }

  #setRef(wanted: boolean): this {
    this.#referenced = wanted;
    for (const endpoint of this.#endpoints) endpoint.setRef(wanted);
    return this;
  }

  #stop(): void {
    this.#run = undefined;
    this.#address = null;
    this.dropUnanswered();
    for (const endpoint of this.#endpoints.splice(0)) endpoint.close();
  }

  #bindFirst([address, next, ...rest]: [string, ...string[]], port: number): void {
    if (address === "::") {
      // One id for each family: on iWARP a dual-stack id cannot tell which device an IPv4 request came by.
      const ipv4 = this.#bind("0.0.0.0", port);
      try {
        this.#address = this.#bind("::", ipv4.port);
      } catch {
        this.#address = ipv4;
      }
      return;
    }
    try {
      this.#address = this.#bind(address, port);
    } catch (error) {
      if (next === undefined || (error as RdmaError).code === "EADDRINUSE") throw error;
      this.#bindFirst([next, ...rest], port);
    }
  }

  #bind(address: string, port: number): AddressInfo {
    const endpoint = Endpoint.withId("connected");
    try {
      endpoint.call((native, id) => {
        if (isWildcard(address)) native.setOption(id, "ipv6Only", 1);
        if (this.#tos !== undefined) native.setOption(id, "tos", this.#tos);
        native.bind(id, address, port);
        native.listen(id, BACKLOG);
      });
    } catch (error) {
      endpoint.close();
      throw explainBind(error, address, port);
    }
    endpoint.setRef(this.#referenced);
    endpoint.onEvent = (event) => this.#onEvent(event);
    this.#endpoints.push(endpoint);
    return addressInfo(address, endpoint.route().localPort);
  }

  #onEvent(event: NativeEvent): void {
    if (event.type !== "CONNECT_REQUEST") {
      this.close();
      this.emit("error", explainEvent(event, "the listener"));
      return;
    }
    const endpoint = new Endpoint(event.request);
    const { remoteAddress, remotePort } = endpoint.route();
    endpoint.peer = formatEndpoint(remoteAddress, remotePort);
    this.onRequest(endpoint, event);
  }
}

/** Refuses a request, and frees its id. */
export function refuse(endpoint: Endpoint, privateData: Buffer): void {
  try {
    endpoint.call((native, id) => native.reject(id, privateData));
  } catch {
    // The other side has already given up.
  }
  endpoint.close();
}

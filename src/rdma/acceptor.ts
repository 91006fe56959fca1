import { EventEmitter } from "node:events";
import { type AddressInfo, isIP } from "node:net";
import type { NativeEvent } from "./addon.js";
import { checkInteger, checkPort, checkString } from "./arguments.js";
import { isWildcard, lookupAddresses } from "./dial.js";
import { Endpoint } from "./endpoint.js";
import { bindError, eventError, formatHostPort, isGidLoss, toRdmaError } from "./error-messages.js";
import { RdmaError } from "./errors.js";

const BACKLOG = 1024;
/** How often a listener whose address has gone looks for it. With no id on the device, no event would come. */
const REBIND_INTERVAL_MS = 500;

export interface ListenOptions {
  /** The default, 0, takes any free port. */
  port?: number;
  /** By default it listens on every address of every RDMA device, including devices added later. */
  host?: string;
}

export function addressInfo(address: string, port: number): AddressInfo {
  return { address, family: `IPv${isIP(address)}`, port };
}

/** The passive side of rdma_cm, shaped like net.Server. Emits 'listening', 'error' and 'close'. */
export abstract class Acceptor extends EventEmitter {
  #endpoints: Endpoint[] = [];
  #address: AddressInfo | null = null;
  /** Identifies the current call of listen(), so that a call overtaken by close() does nothing. */
  #listenToken: object | undefined;
  #rebindTimer: NodeJS.Timeout | undefined;
  #closePending = false;
  #referenced = true;
  readonly #tos: number | undefined;

  constructor(tos: number | undefined) {
    super();
    this.#tos = tos === undefined ? undefined : checkInteger("tos", tos, 0, 255);
  }

  /** Handles a connection request. It must accept, reject or close the endpoint. */
  protected abstract onRequest(endpoint: Endpoint, request: NativeEvent): void;
  /** Drops the requests that are still unanswered when listening stops. */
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
    const port = checkPort(options.port ?? 0, 0);
    const host = checkString("host", options.host ?? "::");
    if (this.#listenToken) throw new RdmaError("EINVAL", "The server is already listening. Close it first.");
    const onListening = typeof second === "function" ? second : third;
    if (onListening) this.once("listening", onListening);
    const token = {};
    this.#listenToken = token;
    // Emitting outside the promise makes a listener's exception an uncaught one, as in node:net.
    const emitLater = (event: string, ...values: unknown[]) =>
      process.nextTick(() => this.emit(event, ...values));
    lookupAddresses(host)
      .then((addresses) => {
        if (this.#listenToken !== token) return;
        this.#bindFirst(addresses, port);
        emitLater("listening");
      })
      .catch((error: unknown) => {
        if (this.#listenToken !== token) return;
        this.#stop();
        emitLater("error", toRdmaError(error));
      });
    return this;
  }

  /** Stops accepting. 'close' follows once the connections that the server tracks have ended. */
  close(onClose?: (error?: Error) => void): this {
    if (!this.#listenToken && !this.#closePending) {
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

  #setRef(referenced: boolean): this {
    this.#referenced = referenced;
    for (const endpoint of this.#endpoints) endpoint.setRef(referenced);
    this.#rebindTimer?.[referenced ? "ref" : "unref"]();
    return this;
  }

  #stop(): void {
    this.#listenToken = undefined;
    this.#address = null;
    clearTimeout(this.#rebindTimer);
    this.dropUnanswered();
    for (const endpoint of this.#endpoints.splice(0)) endpoint.close();
  }

  #bindFirst([address, next, ...rest]: [string, ...string[]], port: number): void {
    if (address === "::") {
      // Each address family gets its own id, because on iWARP a dual-stack id cannot tell which device an
      // IPv4 request arrived on.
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
      throw bindError(error, address, port, () => canBind(address));
    }
    endpoint.setRef(this.#referenced);
    endpoint.onEvent = (event) => this.#onEvent(event);
    this.#endpoints.push(endpoint);
    return addressInfo(address, endpoint.route().localPort);
  }

  /** A TCP listener outlasts the removal of its address, and so does this one. */
  #rebindLater(address: string, port: number): void {
    this.#rebindTimer = setTimeout(() => {
      try {
        // Without the trial, an address that came back just after a failed bind would pass for a taken port.
        if (canBind(address)) this.#bind(address, port);
        else this.#rebindLater(address, port);
      } catch (error) {
        // The address may have gone again.
        const { code } = error as RdmaError;
        if (code === "EADDRNOTAVAIL" || code === "ENOTRDMA") return this.#rebindLater(address, port);
        this.close();
        this.emit("error", error);
      }
    }, REBIND_INTERVAL_MS);
    this.#setRef(this.#referenced);
  }

  #onEvent(event: NativeEvent): void {
    if (isGidLoss(event.type) && this.#address) {
      for (const endpoint of this.#endpoints.splice(0)) endpoint.close();
      this.#rebindLater(this.#address.address, this.#address.port);
      return;
    }
    if (event.type !== "CONNECT_REQUEST") {
      this.close();
      this.emit("error", eventError(event, "the listener"));
      return;
    }
    const endpoint = new Endpoint(event.request);
    const { remoteAddress, remotePort } = endpoint.route();
    endpoint.peer = formatHostPort(remoteAddress, remotePort);
    this.onRequest(endpoint, event);
  }
}

/** Whether rdma_cm takes this address with a port of its own choice. */
function canBind(address: string): boolean {
  const trial = Endpoint.withId("connected");
  try {
    trial.call((native, id) => native.bind(id, address, 0));
    return true;
  } catch {
    return false;
  } finally {
    trial.close();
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

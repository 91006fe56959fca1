// The connecting side of rdma_cm. It gets from a host name to an established connection within one deadline.
import { lookup } from "node:dns/promises";
import { isIP } from "node:net";
import type { ConnectionParams, Route } from "./addon.js";
import { checkInteger, checkSignal, checkString } from "./arguments.js";
import { requireRdma } from "./availability.js";
import { Endpoint } from "./endpoint.js";
import { bindError, formatHostPort, loopbackError, notRdmaError, timeoutError } from "./error-messages.js";
import { RdmaError } from "./errors.js";

export const DEFAULT_TIMEOUT_MS = 10_000;
/** 4.096 µs × 2^14 is 67 ms. With the kernel's default, one lost packet stalls a link for seconds. */
export const DEFAULT_ACK_TIMEOUT = 14;

export interface RouteOptions {
  host: string;
  /** Chooses the local device. Default: the one that the route to the host takes. */
  localAddress?: string;
  /** The IP type of service (DSCP × 4). On InfiniBand it is a QoS class for the subnet manager instead. */
  tos?: number;
  /** The time limit for the whole attempt, including the name look-up. Default: 10,000. */
  timeoutMs?: number;
  signal?: AbortSignal;
}

function checkRouteOptions(options: RouteOptions): void {
  checkString("host", options?.host);
  if (options.localAddress !== undefined) checkString("localAddress", options.localAddress);
  checkSignal(options.signal);
  if (options.tos !== undefined) checkInteger("tos", options.tos, 0, 255);
  checkInteger("timeoutMs", options.timeoutMs ?? DEFAULT_TIMEOUT_MS, 1, 2 ** 31 - 1);
}

const isLoopback = (address: string) => /^((::ffff:)?127\.|::1$)/i.test(address);
export const isWildcard = (address: string) => address === "0.0.0.0" || address === "::";

/** The addresses of a name that RDMA could use. */
export async function lookupAddresses(host: string): Promise<[string, ...string[]]> {
  let found = [host];
  if (!isIP(host)) {
    try {
      found = (await lookup(host, { all: true })).map(({ address }) => address);
    } catch (cause) {
      const message = `Unknown host ${host}: the name does not resolve. Check its spelling, or use an address.`;
      throw new RdmaError("ENOTFOUND", message, { cause });
    }
  }
  const [first, ...rest] = found.filter((address) => !isLoopback(address));
  if (first === undefined) throw loopbackError(found[0] === host ? host : `${host} (${found[0]})`);
  return [first, ...rest];
}

/** One attempt to reach a host. When it fails, times out or is cancelled, its endpoint is closed. */
export class ConnectAttempt {
  #endpoint: Endpoint | undefined;
  #failure: RdmaError | undefined;
  #reject: ((error: RdmaError) => void) | undefined;
  #referenced = true;
  readonly #timeoutMs: number;

  constructor(
    private readonly options: RouteOptions,
    private readonly port: number,
  ) {
    checkRouteOptions(options);
    this.#timeoutMs = options.timeoutMs ?? DEFAULT_TIMEOUT_MS;
  }

  /** Resolves the address, and then runs `steps` under the same deadline. */
  async run<T>(kind: "connected" | "datagram", steps: (endpoint: Endpoint) => Promise<T>): Promise<T> {
    const { host, signal } = this.options;
    const peer = formatHostPort(host, this.port);
    const abort = () =>
      this.cancel(
        new RdmaError("ABORT_ERR", `Connecting to ${peer} was cancelled.`, { cause: signal?.reason }),
      );
    signal?.addEventListener("abort", abort);
    const expire = () => this.cancel(timeoutError(peer, ` within ${this.#timeoutMs} ms`));
    const timer = setTimeout(expire, this.#timeoutMs).unref();
    try {
      return await new Promise<T>((resolve, reject) => {
        this.#reject = reject;
        if (signal?.aborted) abort();
        this.#resolveAddress(kind).then(steps).then(resolve, reject);
      });
    } catch (error) {
      this.#endpoint?.close();
      throw error;
    } finally {
      clearTimeout(timer);
      signal?.removeEventListener("abort", abort);
    }
  }

  cancel(reason: RdmaError): void {
    this.#failure ??= reason;
    this.#reject?.(reason);
    this.#endpoint?.close(reason);
  }

  setRef(referenced: boolean): void {
    this.#referenced = referenced;
    this.#endpoint?.setRef(referenced);
  }

  async resolveRoute(endpoint: Endpoint): Promise<void> {
    endpoint.call((native, id) => native.resolveRoute(id, this.#stepTimeoutMs()));
    await endpoint.expect("ROUTE_RESOLVED");
  }

  /** A step gets less than the whole deadline, so that its own, more exact error is the one reported. */
  #stepTimeoutMs(): number {
    return Math.min(5000, Math.ceil(this.#timeoutMs / 2));
  }

  /** A name may have addresses on several networks. This takes the first one that RDMA can reach. */
  async #resolveAddress(kind: "connected" | "datagram"): Promise<Endpoint> {
    const { host, localAddress } = this.options;
    requireRdma();
    const sources =
      localAddress === undefined || isWildcard(localAddress) ? [] : await lookupAddresses(localAddress);
    let failure: unknown;
    for (const address of await lookupAddresses(host)) {
      if (this.#failure) throw this.#failure;
      if (isWildcard(address)) throw loopbackError(address);
      const source = sources.find((candidate) => isIP(candidate) === isIP(address)) ?? null;
      if (sources.length > 0 && source === null) continue;
      try {
        return await this.#resolveOne(kind, source, address);
      } catch (error) {
        this.#endpoint?.close();
        failure ??= error;
      }
    }
    throw failure ?? new RdmaError("EINVAL", `${host} and ${localAddress} are not both IPv4 or both IPv6.`);
  }

  async #resolveOne(
    kind: "connected" | "datagram",
    source: string | null,
    address: string,
  ): Promise<Endpoint> {
    const { host, tos } = this.options;
    const endpoint = Endpoint.withId(kind);
    this.#endpoint = endpoint;
    endpoint.setRef(this.#referenced);
    endpoint.peer = formatHostPort(host, this.port) + (address === host ? "" : ` (${address})`);
    try {
      endpoint.call((native, id) => {
        if (tos !== undefined) native.setOption(id, "tos", tos);
        // A multicast group has no neighbour to resolve, and binding is enough to tie the id to its device.
        if (kind === "datagram") native.bind(id, source ?? "", 0);
        else native.resolveAddress(id, source, address, this.port, this.#stepTimeoutMs());
      });
    } catch (error) {
      if (source !== null) throw bindError(error, source, 0);
      throw (error as RdmaError).code === "ENODEV"
        ? notRdmaError(`The interface that leads to ${host}`)
        : error;
    }
    if (kind === "connected") await endpoint.expect("ADDR_RESOLVED");
    return endpoint;
  }
}

/** Sends the request or the acceptance. Receives must already be posted. */
export function connectOrAccept(
  endpoint: Endpoint,
  role: "connect" | "accept",
  ackTimeout: number,
  params: ConnectionParams,
): void {
  try {
    endpoint.call((native, id) => native.setOption(id, "ackTimeout", ackTimeout));
  } catch {
    // Kernels before 5.1 lack the option, and work without it.
  }
  endpoint.call((native, id) => native[role](id, ...params));
}

/** Finds the local device and address that RDMA would use to reach a host. Nothing is sent to any port. */
export async function resolveRoute(options: RouteOptions): Promise<Omit<Route, "localPort" | "remotePort">> {
  const attempt = new ConnectAttempt(options, 0);
  return attempt.run("connected", async (endpoint) => {
    await attempt.resolveRoute(endpoint);
    const { localPort: _local, remotePort: _remote, ...route } = endpoint.route();
    endpoint.close();
    return route;
  });
}

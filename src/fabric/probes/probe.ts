// What the probes share: their options and results, the timing of exchanges, and waiting for one client.
import { createHistogram } from "node:perf_hooks";
import {
  type AcceptOptions,
  type Connection,
  type ConnectionRequest,
  createListener,
} from "../../rdma/index.js";
import { parseGreeting } from "../../rdma/wire.js";

/** The other side broke the exchange off, or got it wrong. */
export class ProbeError extends Error {
  constructor(
    readonly code: "failed" | "timeout",
    message: string,
  ) {
    super(message);
  }
}

export interface ProbeOptions {
  /** The server to connect to, or null to be the server. */
  host: string | null;
  port: number;
  localAddress?: string;
  count: number;
  sizeBytes: number;
  tos?: number;
  /** How long the other side may stay silent after it has connected. */
  timeoutMs: number;
  /** How long a server waits for its client. Default: for ever. */
  waitMs?: number;
  onListening(): void;
}

export interface Measurement {
  exchanges: number;
  sizeBytes: number;
  /** The times are those of one whole exchange. They are null if there were too few exchanges to time. */
  minUs: number | null;
  medianUs: number | null;
  p99Us: number | null;
  exchangesPerSecond: number | null;
  /** This counts the payload in both directions together. */
  bytesPerSecond: number | null;
}

export interface ProbeResult extends Measurement {
  peer: string;
  device: string;
}

/**
 * Times exchanges in constant memory, since an rdma-core client may run for ever. It also detects silence.
 */
export class ExchangeTimer {
  exchanges = 0;
  /** True once the other side has been silent for too long and `onSilence` has been called. */
  expired = false;
  readonly #histogram = createHistogram();
  readonly #timer: NodeJS.Timeout;
  #startMs: number | undefined;
  #totalMs = 0;

  constructor(timeoutMs: number, onSilence: () => void) {
    this.#timer = setTimeout(() => {
      this.expired = true;
      onSilence();
    }, timeoutMs);
  }

  start(): void {
    this.#startMs = performance.now();
  }

  /** Ends one exchange and starts the next. Before `start` it only counts. */
  lap(): void {
    const nowMs = performance.now();
    if (this.#startMs !== undefined) {
      this.#totalMs += nowMs - this.#startMs;
      this.#histogram.record(Math.max(1, Math.round((nowMs - this.#startMs) * 1e6)));
    }
    this.#startMs = nowMs;
    this.exchanges++;
    this.#timer.refresh();
  }

  stop(): void {
    clearTimeout(this.#timer);
  }

  measurement(sizeBytes: number): Measurement {
    const timed = this.#histogram.count;
    const rounded = (value: number) => (timed === 0 ? null : Math.round(value * 10) / 10);
    const perSecond = (1000 * timed) / this.#totalMs;
    return {
      exchanges: this.exchanges,
      sizeBytes,
      minUs: rounded(this.#histogram.min / 1000),
      medianUs: rounded(this.#histogram.percentile(50) / 1000),
      p99Us: rounded(this.#histogram.percentile(99) / 1000),
      exchangesPerSecond: rounded(perSecond),
      bytesPerSecond: rounded(Math.round(2 * sizeBytes * perSecond)),
    };
  }
}

/** A signal that ends a server's wait for its client. */
export function clientWaitSignal({ waitMs }: ProbeOptions): AbortSignal | undefined {
  return waitMs === undefined ? undefined : AbortSignal.timeout(waitMs);
}

export interface AcceptFirstOptions extends AcceptOptions {
  port: number;
  localAddress?: string;
  tos?: number;
  signal?: AbortSignal;
  onListening(): void;
}

/** Listens until one plain rdma_cm program has connected. A daemon that dials this port is turned away. */
export async function acceptFirstClient(options: AcceptFirstOptions): Promise<Connection> {
  const { port, localAddress, tos, signal, onListening } = options;
  const listener = createListener(undefined, { tos });
  const chosen = new Promise<ConnectionRequest>((resolve, reject) => {
    signal?.addEventListener("abort", () => reject(signal.reason));
    listener.on("error", reject).on("request", (request: ConnectionRequest) => {
      if (parseGreeting(request.privateData).kind !== "foreign") request.reject();
      else resolve(request);
    });
  });
  try {
    listener.listen(port, localAddress, onListening);
    return await (await chosen).accept(options);
  } finally {
    listener.close();
  }
}

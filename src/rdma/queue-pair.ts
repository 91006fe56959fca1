import { checkBytes, checkInteger, checkObject } from "./arguments.js";
import { DEFAULT_ACK_TIMEOUT } from "./dial.js";
import { type Endpoint, READ, SEND, WRITE } from "./endpoint.js";
import {
  type Access,
  checkSpan,
  keyFor,
  MAX_REGION_BYTES,
  MemoryRegion,
  prepareForRead,
  type RemoteMemory,
  remoteDestination,
  type Span,
} from "./memory.js";
import { checkDepths, type DepthOptions, WorkQueue } from "./work-queue.js";

export interface QueueOptions extends DepthOptions {
  /**
   * The size of every send and receive buffer. A larger message from the other side ends the connection.
   * Default: 4,096.
   */
  maxMessageBytes?: number;
}

export interface ReliabilityOptions {
  /** How often to retransmit before giving up, from 0 to 7. Default: 7. */
  retryCount?: number;
  /** How often to retry when the receiver has no buffer, from 0 to 6, or 7 for no limit. Default: 7. */
  rnrRetryCount?: number;
  /** A packet is sent again after 4.096 µs × 2^ackTimeout. Default: 14. */
  ackTimeout?: number;
  /**
   * How many READs this side may have outstanding. Default: 16, or what the device and the other side allow.
   */
  initiatorDepth?: number;
  /** How many READs the other side may have outstanding. The default is as for `initiatorDepth`. */
  responderResources?: number;
}

export function checkReliability(options: ReliabilityOptions): Required<ReliabilityOptions> {
  return {
    retryCount: checkInteger("retryCount", options.retryCount ?? 7, 0, 7),
    rnrRetryCount: checkInteger("rnrRetryCount", options.rnrRetryCount ?? 7, 0, 7),
    ackTimeout: checkInteger("ackTimeout", options.ackTimeout ?? DEFAULT_ACK_TIMEOUT, 0, 31),
    initiatorDepth: checkInteger("initiatorDepth", options.initiatorDepth ?? 16, 0, 254),
    responderResources: checkInteger("responderResources", options.responderResources ?? 16, 0, 254),
  };
}

export function checkMessageLimit(options: QueueOptions): number {
  const { sendDepth, receiveDepth } = checkDepths(options);
  const max = Math.floor(MAX_REGION_BYTES / (sendDepth + receiveDepth));
  return checkInteger("maxMessageBytes", options.maxMessageBytes ?? 4096, 1, max);
}

/** A reliable connected (RC) queue pair. Operations run in order, and a failed one closes the queue pair. */
export abstract class QueuePair extends WorkQueue<Buffer> {
  readonly maxMessageBytes: number;

  protected constructor(endpoint: Endpoint, options: QueueOptions, prepare?: () => void) {
    super(endpoint, "plain", checkMessageLimit(options), options, prepare);
    this.maxMessageBytes = checkMessageLimit(options);
  }

  /**
   * Sends exactly these bytes as one SEND. Resolves when the other side's adapter has them, even if unread.
   */
  async send(data: Uint8Array | string): Promise<void> {
    await this.submit({ operation: SEND, data: checkBytes("The message", data, this.maxMessageBytes) });
  }

  /** Allocates zeroed, pinned memory. */
  register(sizeBytes: number, access: Access = {}): MemoryRegion {
    const size = checkInteger("sizeBytes", sizeBytes, 1, MAX_REGION_BYTES);
    const { remoteRead, remoteWrite } = checkObject("access", access);
    const region = this.endpoint.register(size, remoteRead === true, remoteWrite === true);
    return new MemoryRegion(this.endpoint, region, remoteWrite === true);
  }

  /** RDMA READ: fills the local region, or a span of it, from remote memory. */
  read(local: MemoryRegion, remote: RemoteMemory, span: Span = {}): Promise<void> {
    return this.#transfer(READ, local, remote, span);
  }

  /** RDMA WRITE: copies the local region, or a span of it, to remote memory. */
  write(local: MemoryRegion, remote: RemoteMemory, span: Span = {}): Promise<void> {
    return this.#transfer(WRITE, local, remote, span);
  }

  protected override decode(slot: Buffer): Buffer {
    return Buffer.from(slot);
  }

  async #transfer(operation: number, local: MemoryRegion, remote: RemoteMemory, span: Span): Promise<void> {
    const memory = { ...checkSpan(local, span), key: () => local[keyFor](this.endpoint) };
    const destination = remoteDestination(remote);
    if (operation === READ) local[prepareForRead](this.endpoint);
    await this.submit({ operation, memory, destination });
  }
}

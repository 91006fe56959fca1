import { bytes, integer, record } from "./arguments.js";
import { DEFAULT_ACK_TIMEOUT } from "./dial.js";
import { type Endpoint, READ, SEND, WRITE } from "./endpoint.js";
import {
  type Access,
  destinationOf,
  keyFor,
  MAX_REGION_BYTES,
  MemoryRegion,
  type RemoteMemory,
  type Span,
  spanOf,
} from "./memory.js";
import { type DepthOptions, depthsOf, WorkQueue } from "./work-queue.js";

export interface QueueOptions extends DepthOptions {
  /** The size of every send and receive buffer. A larger message from the other side is fatal. Default: 4,096. */
  maxMessageBytes?: number;
}

export interface ReliabilityOptions {
  /** Retransmissions before giving up, 0 to 7. Default: 7. */
  retryCount?: number;
  /** Retries when the receiver has no buffer, 0 to 6, or 7 for no end. Default: 7. */
  rnrRetryCount?: number;
  /** A packet is sent again after 4.096 µs × 2^ackTimeout. Default: 14. */
  ackTimeout?: number;
  /** READs that this side may have outstanding. Default: 16, or what the device and the other side allow. */
  initiatorDepth?: number;
  /** READs that the other side may have outstanding. Default: likewise. */
  responderResources?: number;
}

export function reliabilityOf(options: ReliabilityOptions): Required<ReliabilityOptions> {
  return {
    retryCount: integer("retryCount", options.retryCount ?? 7, 0, 7),
    rnrRetryCount: integer("rnrRetryCount", options.rnrRetryCount ?? 7, 0, 7),
    ackTimeout: integer("ackTimeout", options.ackTimeout ?? DEFAULT_ACK_TIMEOUT, 0, 31),
    initiatorDepth: integer("initiatorDepth", options.initiatorDepth ?? 16, 0, 254),
    responderResources: integer("responderResources", options.responderResources ?? 16, 0, 254),
  };
}

export function messageLimitOf(options: QueueOptions): number {
  const { sendDepth, receiveDepth } = depthsOf(options);
  const most = Math.floor(MAX_REGION_BYTES / (sendDepth + receiveDepth));
  return integer("maxMessageBytes", options.maxMessageBytes ?? 4096, 1, most);
}

/** A reliable connected (RC) queue pair. Operations run in the order asked, and one that fails ends it. */
export abstract class QueuePair extends WorkQueue<Buffer> {
  readonly maxMessageBytes: number;

  protected constructor(endpoint: Endpoint, options: QueueOptions, prepare?: () => void) {
    super(endpoint, "plain", messageLimitOf(options), options, prepare);
    this.maxMessageBytes = messageLimitOf(options);
  }

  /** One SEND of exactly these bytes. Resolves when the other side's adapter has it, read or not. */
  async send(data: Uint8Array | string): Promise<void> {
    await this.submit({ operation: SEND, data: bytes("The message", data, this.maxMessageBytes) });
  }

  /** Allocates zeroed, pinned memory. */
  register(sizeBytes: number, access: Access = {}): MemoryRegion {
    const size = integer("sizeBytes", sizeBytes, 1, MAX_REGION_BYTES);
    const { remoteRead, remoteWrite } = record("access", access);
    const region = this.endpoint.register(size, remoteRead === true, remoteWrite === true);
    return new MemoryRegion(this.endpoint, region);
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
    const memory = { ...spanOf(local, span), key: () => local[keyFor](this.endpoint) };
    await this.submit({ operation, memory, destination: destinationOf(remote) });
  }
}

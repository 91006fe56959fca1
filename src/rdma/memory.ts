import type { NativeRegion } from "./addon.js";
import { checkInteger, checkObject } from "./arguments.js";
import type { Destination, Endpoint } from "./endpoint.js";
import { RdmaError } from "./errors.js";

export const MAX_REGION_BYTES = 2 ** 31 - 1;

/** What the other side may do to a region. By default it may do nothing. */
export interface Access {
  remoteRead?: boolean;
  remoteWrite?: boolean;
}

/** Memory at the other side, as its owner described it. Add to `address` to reach further in. */
export interface RemoteMemory {
  address: bigint;
  rkey: number;
}

/** A part of a local region. Default: all of it. */
export interface Span {
  offset?: number;
  length?: number;
}

export const keyFor = Symbol("keyFor");
export const prepareForRead = Symbol("prepareForRead");

/** Pinned memory that belongs to one queue pair. No other connection can reach it, even with its rkey. */
export class MemoryRegion implements RemoteMemory {
  /** Stays valid, as ordinary memory, after the region is deregistered or its queue pair closed. */
  readonly buffer: Buffer;
  readonly address: bigint;
  readonly rkey: number;
  readonly #endpoint: Endpoint;
  #key: number | undefined;
  #canTakeRead: boolean;

  constructor(endpoint: Endpoint, { buffer, address, rkey, key }: NativeRegion, remoteWrite: boolean) {
    this.buffer = buffer;
    this.address = address;
    this.rkey = rkey;
    this.#endpoint = endpoint;
    this.#key = key;
    this.#canTakeRead = remoteWrite || !endpoint.iwarp;
  }

  get registered(): boolean {
    return this.#key !== undefined && !this.#endpoint.closed;
  }

  /** Unpins the memory. From now on the other side's READs and WRITEs of it fail. */
  deregister(): void {
    if (this.registered) this.#endpoint.call((native, id) => native.deregister(id, this.#key as number));
    this.#key = undefined;
  }

  /**
   * On iWARP the answer to a READ arrives as a remote write. The region gets a second key for that, so that
   * its own `rkey` allows no more than the caller asked for.
   */
  [prepareForRead](endpoint: Endpoint): void {
    if (this.#canTakeRead) return;
    const key = this[keyFor](endpoint);
    endpoint.call((native, id) => native.addReadSink(id, key));
    this.#canTakeRead = true;
  }

  [keyFor](endpoint: Endpoint): number {
    if (endpoint !== this.#endpoint)
      throw new RdmaError("EINVAL", "The memory region belongs to another queue pair.");
    if (this.#key === undefined) throw new RdmaError("EINVAL", "The memory region has been deregistered.");
    return this.#key;
  }
}

export function checkSpan(region: MemoryRegion, span: Span): Required<Span> {
  if (!(region instanceof MemoryRegion))
    throw new RdmaError("EINVAL", "Local memory must come from register().");
  const size = region.buffer.length;
  const offset = checkInteger("offset", checkObject("span", span).offset ?? 0, 0, size);
  return { offset, length: checkInteger("length", span.length ?? size - offset, 0, size - offset) };
}

export function remoteDestination(remote: RemoteMemory): Destination {
  const address = remote?.address;
  if (typeof address !== "bigint" || BigInt.asUintN(64, address) !== address) {
    throw new RdmaError("EINVAL", "The remote address must be a bigint of at most 64 bits.");
  }
  return [
    Number(address & 0xffffffffn),
    Number(address >> 32n),
    checkInteger("rkey", remote.rkey, 0, 2 ** 32 - 1),
  ];
}

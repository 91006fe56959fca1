// Unreliable datagrams (UD). Each is one packet, sent to a queue pair or a multicast group, and may be lost.
import { isIP, SocketAddress } from "node:net";
import type { Route } from "./addon.js";
import { checkBytes, checkInteger, checkString } from "./arguments.js";
import { type ChosenPort, choosePort, type PortChoice } from "./devices.js";
import { ConnectAttempt, isWildcard, type RouteOptions } from "./dial.js";
import { type Destination, type Endpoint, SEND } from "./endpoint.js";
import { joinError } from "./error-messages.js";
import { RdmaError } from "./errors.js";
import { checkQpn, type FabricAddress, openPort, type PathOptions, pathTo } from "./manual.js";
import { type DepthOptions, type ReceiveCompletion, WorkQueue } from "./work-queue.js";

/** Every UD receive starts with room for the global route header. */
const GRH_BYTES = 40;
/** This is rdma_cm's queue key, so by default we can talk to the queue pairs that rdma_cm makes. */
const DEFAULT_QKEY = 0x01234567;
const MAX_PATHS = 4096;

export interface Datagram {
  data: Buffer;
  /** On RoCE v2 the GID is the sender's IP address, as in `::ffff:192.0.2.1`. Nothing here is authenticated. */
  from: FabricAddress;
}

/**
 * Reads the sender's GID from a global route header. For IPv4 on RoCE v2, the last 20 bytes are an IPv4
 * header. Otherwise the whole header is laid out as in IPv6.
 */
export function sourceGid(header: Buffer): string {
  let sum = 0;
  for (let at = 20; at < GRH_BYTES; at += 2) sum += header.readUInt16BE(at);
  // The first half may hold anything, so only the checksum tells IPv4 from an IPv6 address that looks like it.
  const isIpv4 = header[20] === 0x45 && ((header[0] as number) >> 4 !== 6 || sum % 0xffff === 0);
  if (isIpv4) return `::ffff:${header.subarray(32, 36).join(".")}`;
  const address = header.toString("hex", 8, 24).replace(/(.{4})(?!$)/g, "$1:");
  return new SocketAddress({ address, family: "ipv6" }).address;
}

abstract class DatagramQueue extends WorkQueue<Datagram> {
  readonly device: string;
  /** The port's active MTU. */
  readonly maxMessageBytes: number;

  protected constructor(
    endpoint: Endpoint,
    { device, port }: ChosenPort,
    options: DepthOptions,
    prepare?: () => void,
  ) {
    // A datagram that overflowed its buffer would break the queue pair, so buffers fit the largest possible.
    super(endpoint, "datagram", GRH_BYTES + port.maxMtu, options, prepare);
    this.device = device.name;
    this.maxMessageBytes = port.activeMtu;
  }

  protected sendTo(data: Uint8Array | string, destination: Destination): Promise<void> {
    return this.submit({
      operation: SEND,
      data: checkBytes("The datagram", data, this.maxMessageBytes),
      destination,
    });
  }

  protected override decode(slot: Buffer, { qpn, lid, hasGrh }: ReceiveCompletion): Datagram {
    const gid = hasGrh && slot.length >= GRH_BYTES ? sourceGid(slot) : null;
    return { data: Buffer.from(slot.subarray(GRH_BYTES)), from: { lid, gid, qpn } };
  }
}

export interface DatagramOptions extends PortChoice, DepthOptions, PathOptions {
  /** Only datagrams with the same key are received. Default: 0x01234567, as under rdma_cm. */
  qkey?: number;
}

/** A UD queue pair that is ready at once, and sends to any other. */
export class DatagramQueuePair extends DatagramQueue {
  readonly local: FabricAddress;
  readonly #port: ChosenPort;
  readonly #options: PathOptions;
  readonly #qkey: number;
  readonly #paths = new Map<string, number>();

  constructor(endpoint: Endpoint, port: ChosenPort, options: DatagramOptions) {
    // A key with its top bit set is privileged.
    const qkey = checkInteger("qkey", options.qkey ?? DEFAULT_QKEY, 0, 2 ** 31 - 1);
    super(endpoint, port, options, () =>
      endpoint.call((native, id) => native.initialize(id, port.port.port, port.pkeyIndex, qkey)),
    );
    this.#port = port;
    this.#options = { ...options };
    this.#qkey = qkey;
    this.local = { lid: port.port.lid, gid: port.gid?.gid ?? null, qpn: this.qpn };
    this.start();
  }

  /** Resolves when the datagram has left, whether or not it arrives. */
  async send(data: Uint8Array | string, to: FabricAddress): Promise<void> {
    const qpn = checkQpn(to);
    await this.sendTo(data, [this.#pathTo(to), qpn, this.#qkey]);
  }

  #pathTo(to: FabricAddress): number {
    const path = pathTo(this.#port, to, this.#options);
    const known = this.#paths.get(String(path));
    if (known !== undefined) return known;
    if (this.#paths.size === MAX_PATHS) {
      if (!this.idle)
        throw new RdmaError(
          "ENOBUFS",
          `Sends to ${MAX_PATHS} hosts are still in progress. Await them before you send to another host.`,
        );
      this.endpoint.call((native, id) => native.clearPaths(id));
      this.#paths.clear();
    }
    const added = this.endpoint.call((native, id) => native.addPath(id, ...path));
    this.#paths.set(String(path), added);
    return added;
  }
}

export function createDatagramQueuePair(options: DatagramOptions = {}): DatagramQueuePair {
  return openPort(options, (endpoint, port) => new DatagramQueuePair(endpoint, port, options));
}

export interface MulticastOptions extends Omit<RouteOptions, "host">, DepthOptions {
  /** A multicast IP address, such as 239.255.74.71. */
  group: string;
  /** The address of the RDMA interface to join on. */
  localAddress: string;
}

const join = Symbol("join");

/** Membership of a multicast group. A member may receive its own datagrams. */
export class MulticastGroup extends DatagramQueue {
  #destination: Destination = [0, 0, 0];

  static async [join](endpoint: Endpoint, route: Route, options: MulticastOptions): Promise<MulticastGroup> {
    const member = new MulticastGroup(endpoint, choosePort(route), options);
    endpoint.call((native, id) => native.join(id, options.group));
    const { path, queuePair, qkey } = await endpoint.expect("MULTICAST_JOIN");
    member.#destination = [path, queuePair, qkey];
    member.start();
    return member;
  }

  /** Resolves when the datagram has left, whether or not it arrives. */
  async send(data: Uint8Array | string): Promise<void> {
    await this.sendTo(data, this.#destination);
  }
}

/** Joins a group. Rejects with code ENOTSUP if the device has no multicast, or none for that address family. */
export async function joinMulticast(options: MulticastOptions): Promise<MulticastGroup> {
  const group = options?.group;
  if (typeof group !== "string" || !isIP(group) || !/^(2(2[4-9]|3\d)\.|ff[\da-f]{2}:)/i.test(group)) {
    throw new RdmaError("EINVAL", "group must be a multicast IP address, such as 239.255.74.71.");
  }
  if (isWildcard(checkString("localAddress", options.localAddress))) {
    throw new RdmaError("EINVAL", "localAddress must be the address of one RDMA interface.");
  }
  return new ConnectAttempt({ ...options, host: group }, 0).run("datagram", async (endpoint) => {
    const route = endpoint.route();
    if (route.iwarp)
      throw new RdmaError("ENOTSUP", `${route.device} is an iWARP device, which has no multicast.`);
    return MulticastGroup[join](endpoint, route, options).catch((error: RdmaError) => {
      throw joinError(error, group, route.device);
    });
  });
}

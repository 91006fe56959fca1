// Queue pairs without rdma_cm: the two sides swap their addresses over any channel.
import { randomInt } from "node:crypto";
import { isIPv6 } from "node:net";
import type { Path } from "./addon.js";
import { integer, record } from "./arguments.js";
import { type ChosenPort, choosePort, type PortChoice } from "./devices.js";
import { Endpoint } from "./endpoint.js";
import { RdmaError } from "./errors.js";
import { type QueueOptions, QueuePair, type ReliabilityOptions, reliabilityOf } from "./queue-pair.js";

const MAX_24_BITS = 2 ** 24 - 1;
const MTUS = [256, 512, 1024, 2048, 4096];

/** Where a queue pair is. InfiniBand needs the LID, RoCE the GID. */
export interface FabricAddress {
  lid: number;
  /** Written as an IPv6 address; null for none. */
  gid: string | null;
  qpn: number;
}

export interface QueuePairAddress extends FabricAddress {
  /** The first packet sequence number that the queue pair sends. */
  psn: number;
}

export interface PathOptions {
  tos?: number;
  serviceLevel?: number;
}

export interface PairOptions extends ReliabilityOptions, PathOptions {
  /** In bytes, and the same on both sides. Default: the port's active MTU. */
  mtu?: number;
}

export function qpnOf(remote: FabricAddress): number {
  return integer("qpn", remote?.qpn, 0, MAX_24_BITS);
}

export function pathTo(from: ChosenPort, remote: FabricAddress, options: PathOptions): Path {
  // Stock tools write a GID of zeros for none.
  const gid = remote.gid == null || /^[0:]+$/.test(remote.gid) ? null : remote.gid;
  if (gid !== null && !isIPv6(gid)) throw new RdmaError("EINVAL", "gid must be written as an IPv6 address.");
  if (gid === null && from.port.linkLayer === "Ethernet") {
    throw new RdmaError(
      "EINVAL",
      "RoCE needs the other side's GID. Give it a GID index (`-g` in stock tools).",
    );
  }
  return [
    from.port.port,
    integer("lid", remote.lid ?? 0, 0, 0xffff),
    gid,
    from.gid?.index ?? 0,
    integer("tos", options.tos ?? 0, 0, 255),
    integer("serviceLevel", options.serviceLevel ?? 0, 0, 15),
  ];
}

export function openPort<T>(choice: PortChoice, make: (endpoint: Endpoint, port: ChosenPort) => T): T {
  const port = choosePort(record("options", choice));
  if (port.device.iwarp) {
    throw new RdmaError(
      "ENOTSUP",
      `${port.device.name} is an iWARP device, which connects only through rdma_cm.`,
    );
  }
  const endpoint = Endpoint.onDevice(port.device.name);
  return endpoint.guard(() => make(endpoint, port));
}

/** An RC queue pair that starts in INIT with its receives posted. It is not told when the other side leaves. */
export class ManualQueuePair extends QueuePair {
  /** What the other side needs in order to connect. */
  readonly local: QueuePairAddress;
  readonly device: string;
  readonly #port: ChosenPort;
  #connected = false;

  constructor(endpoint: Endpoint, port: ChosenPort, options: QueueOptions) {
    super(endpoint, options, () => endpoint.call((native, id) => native.initialize(id, port.port.port, 0)));
    this.#port = port;
    this.device = port.device.name;
    this.local = {
      lid: port.port.lid,
      gid: port.gid?.gid ?? null,
      qpn: this.qpn,
      psn: randomInt(MAX_24_BITS),
    };
  }

  /** Moves through RTR to RTS. Operations asked for earlier start now. */
  connect(remote: QueuePairAddress, options: PairOptions = {}): void {
    if (this.#connected) throw new RdmaError("EINVAL", "The queue pair is connected already.");
    const qpn = qpnOf(remote);
    const psn = integer("psn", remote.psn, 0, MAX_24_BITS);
    const path = pathTo(this.#port, remote, record("options", options));
    const wanted = reliabilityOf(options);
    const { activeMtu } = this.#port.port;
    const mtu = options.mtu ?? activeMtu;
    if (!MTUS.includes(mtu) || mtu > activeMtu) {
      const allowed = MTUS.filter((size) => size <= activeMtu).join(", ");
      throw new RdmaError("EINVAL", `On ${this.device}, mtu must be one of ${allowed}.`);
    }
    this.endpoint.call((native, id) =>
      native.pair(
        id,
        ...path,
        qpn,
        psn,
        this.local.psn,
        mtu,
        wanted.ackTimeout,
        wanted.retryCount,
        wanted.rnrRetryCount,
        wanted.initiatorDepth,
        wanted.responderResources,
      ),
    );
    this.#connected = true;
    this.start();
  }
}

export function createQueuePair(options: PortChoice & QueueOptions = {}): ManualQueuePair {
  return openPort(options, (endpoint, port) => new ManualQueuePair(endpoint, port, options));
}

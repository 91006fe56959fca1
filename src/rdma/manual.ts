// Queue pairs that are connected without rdma_cm. The two sides exchange their addresses over any channel.
import { randomInt } from "node:crypto";
import { isIPv6 } from "node:net";
import type { Path } from "./addon.js";
import { checkInteger, checkObject } from "./arguments.js";
import { type ChosenPort, choosePort, type PortChoice } from "./devices.js";
import { Endpoint } from "./endpoint.js";
import { RdmaError } from "./errors.js";
import { checkReliability, type QueueOptions, QueuePair, type ReliabilityOptions } from "./queue-pair.js";

const MAX_24_BITS = 2 ** 24 - 1;
const MTUS = [256, 512, 1024, 2048, 4096];

/** Where a queue pair is. InfiniBand needs the LID, RoCE the GID. */
export interface FabricAddress {
  lid: number;
  /** The GID is written as an IPv6 address, or is null if there is none. */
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
  /** The MTU in bytes, which must be the same on both sides. Default: the port's active MTU. */
  mtu?: number;
}

export function checkQpn(remote: FabricAddress): number {
  return checkInteger("qpn", remote?.qpn, 0, MAX_24_BITS);
}

export function pathTo(from: ChosenPort, remote: FabricAddress, options: PathOptions): Path {
  // The rdma-core tools write a GID of zeros when they have none.
  const gid = remote.gid == null || /^[0:]+$/.test(remote.gid) ? null : remote.gid;
  if (gid !== null && !isIPv6(gid)) throw new RdmaError("EINVAL", "gid must be written as an IPv6 address.");
  if (gid === null && (from.port.linkLayer === "Ethernet" || from.port.grhRequired)) {
    const who = from.port.linkLayer === "Ethernet" ? "RoCE" : `This port of ${from.device.name}`;
    throw new RdmaError(
      "EINVAL",
      `${who} needs the other side's GID. Give it a GID index (\`-g\` in the rdma-core tools).`,
    );
  }
  return [
    from.port.port,
    checkInteger("lid", remote.lid ?? 0, 0, 0xffff),
    gid,
    from.gid?.index ?? 0,
    checkInteger("tos", options.tos ?? 0, 0, 255),
    checkInteger("serviceLevel", options.serviceLevel ?? 0, 0, 15),
  ];
}

export function openPort<T>(choice: PortChoice, make: (endpoint: Endpoint, port: ChosenPort) => T): T {
  const port = choosePort(checkObject("options", choice));
  if (port.device.iwarp) {
    throw new RdmaError(
      "ENOTSUP",
      `${port.device.name} is an iWARP device, which connects only through rdma_cm.`,
    );
  }
  const endpoint = Endpoint.onDevice(port.device.name);
  return endpoint.closeOnError(() => make(endpoint, port));
}

/** An RC queue pair that starts in INIT with its receives posted. It is not told when the other side leaves. */
export class ManualQueuePair extends QueuePair {
  /** What the other side needs in order to connect. */
  readonly local: QueuePairAddress;
  readonly device: string;
  readonly #port: ChosenPort;
  #connected = false;

  constructor(endpoint: Endpoint, port: ChosenPort, options: QueueOptions) {
    super(endpoint, options, () =>
      endpoint.call((native, id) => native.initialize(id, port.port.port, port.pkeyIndex, 0)),
    );
    this.#port = port;
    this.device = port.device.name;
    this.local = {
      lid: port.port.lid,
      gid: port.gid?.gid ?? null,
      qpn: this.qpn,
      psn: randomInt(MAX_24_BITS),
    };
  }

  /** Moves the queue pair through RTR to RTS, and starts the operations that were waiting. */
  connect(remote: QueuePairAddress, options: PairOptions = {}): void {
    if (this.#connected) throw new RdmaError("EINVAL", "The queue pair is already connected.");
    const qpn = checkQpn(remote);
    const psn = checkInteger("psn", remote.psn, 0, MAX_24_BITS);
    const path = pathTo(this.#port, remote, checkObject("options", options));
    const reliability = checkReliability(options);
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
        reliability.ackTimeout,
        reliability.retryCount,
        reliability.rnrRetryCount,
        reliability.initiatorDepth,
        reliability.responderResources,
      ),
    );
    this.#connected = true;
    this.start();
  }
}

export function createQueuePair(options: PortChoice & QueueOptions = {}): ManualQueuePair {
  return openPort(options, (endpoint, port) => new ManualQueuePair(endpoint, port, options));
}

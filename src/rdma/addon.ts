import { createRequire } from "node:module";
import { dirname, resolve } from "node:path";
import type { DeviceInfo } from "./devices.js";
import { RdmaError } from "./errors.js";

/**
 * An event from the addon. `type` is the name of an rdma_cm event without its prefix, or DEVICE_FATAL or
 * QP_ERROR for an asynchronous event of the device. After GID_REMOVED or GID_MOVED, the addon has already
 * destroyed the endpoint.
 */
export interface NativeEvent {
  endpoint: number;
  type: string;
  status: number;
  /** What librdmacm left in `errno`, negated. It is the cause when `status` is -1. */
  errno: number;
  /** 1 if the device is soft-iWARP, and otherwise 0. */
  softIwarp: number;
  privateData: Buffer;
  /** The new endpoint of a CONNECT_REQUEST. */
  request: number;
  initiatorDepth: number;
  responderResources: number;
  /** After a MULTICAST_JOIN, `path`, `queuePair` and `qkey` say where to send. */
  path: number;
  queuePair: number;
  qkey: number;
}

/** The two ends of a connection, and the device that carries it. */
export interface Route {
  localAddress: string;
  localPort: number;
  remoteAddress: string;
  remotePort: number;
  device: string;
  devicePort: number;
  iwarp: boolean;
}

/** A plain queue pair keeps its own retry counts. A stream's uses those that the other side asks for. */
export type QueuePairKind = "stream" | "plain" | "datagram";

export interface NativeRegion {
  key: number;
  rkey: number;
  address: bigint;
  buffer: Buffer;
}

export type ConnectionParams = [
  privateData: Buffer,
  retryCount: number,
  rnrRetryCount: number,
  initiatorDepth: number,
  responderResources: number,
];

export type Path = [
  port: number,
  lid: number,
  gid: string | null,
  gidIndex: number,
  trafficClass: number,
  serviceLevel: number,
];

type Pairing = [
  remoteQpn: number,
  remotePsn: number,
  localPsn: number,
  mtuBytes: number,
  ackTimeout: number,
  retryCount: number,
  rnrRetryCount: number,
  initiatorDepth: number,
  responderResources: number,
];

/** What native/rdma/addon.cc exports. A call that fails throws an Error with `syscall` and `errno`. */
export interface Addon {
  start(
    onEvent: (event: NativeEvent) => void,
    onCompletions: (count: number) => void,
  ): { work: Buffer; completions: Buffer };
  keepAlive(referenced: boolean): void;
  memlockBytes(): number;
  countDevices(): number;
  /** An empty name stands for every device. */
  listDevices(name: string): DeviceInfo[];
  noticeRemovedDevices(): void;
  statusText(status: number): string;

  createId(datagram: boolean): number;
  openDevice(name: string): number;
  close(endpoint: number): void;
  describe(endpoint: number): Route;
  setOption(endpoint: number, name: "tos" | "ackTimeout" | "ipv6Only", value: number): void;
  bind(endpoint: number, address: string, port: number): void;
  listen(endpoint: number, backlog: number): void;
  resolveAddress(endpoint: number, from: string | null, to: string, port: number, timeoutMs: number): void;
  resolveRoute(endpoint: number, timeoutMs: number): void;
  connect(endpoint: number, ...params: ConnectionParams): void;
  accept(endpoint: number, ...params: ConnectionParams): void;
  reject(endpoint: number, privateData: Buffer): void;
  join(endpoint: number, group: string): void;

  createQueuePair(endpoint: number, kind: QueuePairKind, sendDepth: number, receiveDepth: number): number;
  initialize(endpoint: number, port: number, pkeyIndex: number, qkey: number): void;
  pair(endpoint: number, ...settings: [...Path, ...Pairing]): void;
  addPath(endpoint: number, ...path: Path): number;
  clearPaths(endpoint: number): void;
  register(endpoint: number, sizeBytes: number, remoteRead: boolean, remoteWrite: boolean): NativeRegion;
  addReadSink(endpoint: number, key: number): void;
  deregister(endpoint: number, key: number): void;
  discardOnClose(endpoint: number, key: number): void;
  post(endpoint: number, count: number): void;
}

let loaded: Addon | undefined;

/** Loads the addon on first use, so that importing the library needs no RDMA software. */
export function addon(): Addon {
  if (loaded) return loaded;
  const folder = process.env.RDMA_CHAT_NATIVE_DIR;
  const require = createRequire(import.meta.url);
  try {
    loaded = require(folder ? resolve(folder, "rdma.node") : "#native/rdma.node");
    return loaded as Addon;
  } catch (cause) {
    if (/lib(rdmacm|ibverbs)/.test(String(cause))) {
      throw new RdmaError(
        "ENOLIBRARY",
        "The RDMA libraries are missing or too old. Install librdmacm1 and ibverbs-providers (apt), " +
          "or librdmacm and libibverbs (dnf).",
        { cause },
      );
    }
    const root = dirname(require.resolve("rdma-chat/package.json")).replaceAll("'", "'\\''");
    throw new RdmaError(
      "ENOTBUILT",
      "The RDMA addon is not built for this machine. Install librdmacm-dev and libibverbs-dev (apt) " +
        `or rdma-core-devel (dnf), then run \`npm run setup --prefix '${root}'\`.`,
      { cause },
    );
  }
}

/** How many bytes this process may pin; Infinity if there is no limit. */
export function memlockBytes(): number {
  return addon().memlockBytes();
}

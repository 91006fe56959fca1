// rdma-chat/rdma. Importing it loads nothing native and never throws. docs/library.md is the reference.

export type { ListenOptions } from "./acceptor.js";
export { memlockBytes, type Route } from "./addon.js";
export { type Availability, availability } from "./availability.js";
export {
  type AcceptOptions,
  type Connection,
  type ConnectionRequest,
  createListener,
  type Listener,
  type OpenOptions,
  openConnection,
} from "./connection.js";
export {
  createDatagramQueuePair,
  type Datagram,
  type DatagramOptions,
  type DatagramQueuePair,
  joinMulticast,
  type MulticastGroup,
  type MulticastOptions,
} from "./datagram.js";
export { type DeviceInfo, type GidInfo, listDevices, type PortChoice, type PortInfo } from "./devices.js";
export { type RouteOptions, resolveRoute } from "./dial.js";
export { RdmaError, type RdmaErrorCode, type UnavailableCode } from "./errors.js";
export {
  createQueuePair,
  type FabricAddress,
  type ManualQueuePair,
  type PairOptions,
  type QueuePairAddress,
} from "./manual.js";
export type { Access, MemoryRegion, RemoteMemory, Span } from "./memory.js";
export type { QueueOptions, QueuePair, ReliabilityOptions } from "./queue-pair.js";
export { createServer, type Drop, Server, type ServerOptions } from "./server.js";
export { type ConnectOptions, connect, Socket } from "./socket.js";
export type { StreamOptions } from "./stream-handshake.js";

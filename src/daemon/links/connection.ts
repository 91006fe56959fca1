import { connect as connectTcp, type Socket } from "node:net";
import type { Duplex } from "node:stream";
import { codeOf, messageOf } from "../../errors.js";
import { diagnose, faultText } from "../../fabric/doctor/diagnosis.js";
import type { Transport } from "../../protocol/api/results.js";
import { connect as connectRdma, type Socket as RdmaSocket } from "../../rdma/index.js";
import { formatHostPort, type HostPort } from "../../text/host-port.js";
import { plainAddress, resolveHost, sourceAddressFor } from "./addresses.js";

/** A byte stream to another machine over TCP or RDMA, before any TLS or framing. */
export interface PeerConnection {
  stream: Duplex;
  transport: Transport;
  remote: HostPort;
  device: string | null;
}

export interface DialOptions {
  /** The addresses that this node listens on. The connection comes from one of them if it can. */
  listening: readonly string[];
  tos: number | null;
  timeoutMs: number;
}

const maxAddressesTried = 4;

export function toPeerConnection(transport: Transport, socket: Socket | RdmaSocket): PeerConnection {
  socket.setNoDelay(true);
  // An error without a listener would end the process. The stream's users find out through 'close'.
  socket.on("error", () => socket.destroy());
  return {
    stream: socket,
    transport,
    remote: { host: plainAddress(socket.remoteAddress), port: socket.remotePort ?? 0 },
    device: ("device" in socket && socket.device) || null,
  };
}

function explainTcpError(error: unknown, address: HostPort): string {
  const remoteName = formatHostPort(address);
  switch (codeOf(error)) {
    case "ECONNREFUSED":
      return `Nobody is listening on ${remoteName} over TCP: the connection was refused. Is rdma-chatd running there, on that port?`;
    case "ETIMEDOUT":
      return `${remoteName} does not answer over TCP: the host is down, or a firewall drops the port.`;
    case "EHOSTUNREACH":
    case "ENETUNREACH":
      return `There is no route to ${address.host}: the host is down, or on another network.`;
    default:
      return `TCP to ${remoteName} failed: ${messageOf(error)}.`;
  }
}

function connect(
  transport: Transport,
  { host, port }: HostPort,
  options: DialOptions,
): Promise<PeerConnection> {
  const { tos, timeoutMs } = options;
  const localAddress = sourceAddressFor(host, options.listening);
  const route = { host, port, ...(localAddress && { localAddress }) };
  return new Promise((resolve, reject) => {
    const socket =
      transport === "rdma"
        ? connectRdma({ ...route, timeoutMs, ...(tos !== null && { tos }) })
        : connectTcp({ ...route, timeout: timeoutMs });
    const stream: Duplex = socket;
    stream.once("timeout", () =>
      stream.destroy(Object.assign(new Error("timed out"), { code: "ETIMEDOUT" })),
    );
    stream.once("error", reject);
    stream.once("connect", () => {
      socket.setTimeout(0);
      resolve(toPeerConnection(transport, socket));
    });
  });
}

/** Connects to the first of the host's addresses that answers. If none does, it rejects with the first cause. */
export async function dial(
  transport: Transport,
  address: HostPort,
  options: DialOptions,
): Promise<PeerConnection> {
  let firstError: unknown;
  for (const host of (await resolveHost(address.host)).slice(0, maxAddressesTried)) {
    try {
      return await connect(transport, { host, port: address.port }, options);
    } catch (error) {
      firstError ??= error;
    }
  }
  throw new Error(
    transport === "rdma"
      ? faultText(await diagnose(firstError, address.host))
      : explainTcpError(firstError, address),
  );
}

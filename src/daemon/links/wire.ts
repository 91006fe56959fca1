import { connect as connectTcp, type Socket } from "node:net";
import type { Duplex } from "node:stream";
import { codeOf, messageOf } from "../../errors.js";
import { explainFailure } from "../../fabric/doctor/diagnosis.js";
import type { Transport } from "../../protocol/api/results.js";
import { connect as connectRdma, type Socket as RdmaSocket } from "../../rdma/index.js";
import { formatHostPort, type HostPort } from "../../text/host-port.js";
import { plainAddress, resolveHost, sourceFor } from "./addresses.js";

/** A byte stream to another machine, and the truth about what carries it. */
export interface Wire {
  stream: Duplex;
  transport: Transport;
  remote: HostPort;
  device: string | null;
}

export interface DialOptions {
  listening: readonly string[];
  tos: number | null;
  timeoutMs: number;
}

const addressesTried = 4;

export function toWire(transport: Transport, socket: Socket | RdmaSocket): Wire {
  socket.setNoDelay(true);
  // Whoever uses the stream learns of its end from 'close'.
  socket.on("error", () => socket.destroy());
  return {
    stream: socket,
    transport,
    remote: { host: plainAddress(socket.remoteAddress), port: socket.remotePort ?? 0 },
    device: ("device" in socket && socket.device) || null,
  };
}

function explainTcp(error: unknown, endpoint: HostPort): string {
  const where = formatHostPort(endpoint);
  switch (codeOf(error)) {
    case "ECONNREFUSED":
      return `Nobody is listening on ${where} over TCP: the connection was refused. Is rdma-chatd running there, on that port?`;
    case "ETIMEDOUT":
      return `${where} does not answer over TCP: the host is down, or a firewall drops the port.`;
    case "EHOSTUNREACH":
    case "ENETUNREACH":
      return `There is no route to ${endpoint.host}: the host is down, or on another network.`;
    default:
      return `TCP to ${where} failed: ${messageOf(error)}.`;
  }
}

function open(transport: Transport, { host, port }: HostPort, options: DialOptions): Promise<Wire> {
  const { tos, timeoutMs } = options;
  const localAddress = sourceFor(host, options.listening);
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
      resolve(toWire(transport, socket));
    });
  });
}

/** Rejects with an error whose message names the cause. */
export async function dial(transport: Transport, endpoint: HostPort, options: DialOptions): Promise<Wire> {
  let first: unknown;
  for (const host of (await resolveHost(endpoint.host)).slice(0, addressesTried)) {
    try {
      return await open(transport, { host, port: endpoint.port }, options);
    } catch (error) {
      first ??= error;
    }
  }
  throw new Error(transport === "rdma" ? explainFailure(first, endpoint.host) : explainTcp(first, endpoint));
}

// The stream protocol's handshake. Each side describes its receive ring in rdma_cm's private data.
import { type ConnectionParams, memlockBytes } from "./addon.js";
import { checkInteger } from "./arguments.js";
import { type ConnectAttempt, connectOrAccept, DEFAULT_ACK_TIMEOUT } from "./dial.js";
import type { Endpoint } from "./endpoint.js";
import { MEMLOCK_REMEDY } from "./error-messages.js";
import { RdmaError } from "./errors.js";
import { pageBytes } from "./page-size.js";
import { Ring } from "./ring.js";
import {
  defaultRingBytes,
  encodeOffer,
  type Geometry,
  geometryOf,
  MAX_RING_BYTES,
  MIN_RING_BYTES,
  parseGreeting,
  VERSION,
} from "./wire.js";

export interface StreamOptions {
  /**
   * Each connection pins twice this size. Default: 256 KiB, or less so that 64 connections fit the memlock
   * limit.
   */
  ringSizeBytes?: number;
  /** As in node:net: if false, the default, a socket ends its own side when the other side has ended. */
  allowHalfOpen?: boolean;
}

export function checkStreamOptions({ ringSizeBytes }: StreamOptions): void {
  if (ringSizeBytes !== undefined)
    checkInteger("ringSizeBytes", ringSizeBytes, MIN_RING_BYTES, MAX_RING_BYTES);
}

/** Makes the ring, and sends its geometry with the request or the acceptance. */
export function offerRing(endpoint: Endpoint, role: "connect" | "accept", options: StreamOptions): Ring {
  const geometry = geometryOf(options.ringSizeBytes ?? defaultRingBytes(memlockBytes(), pageBytes()));
  const ring = new Ring(endpoint, geometry);
  // Credits prevent receiver-not-ready (RNR) errors, and an RNR retry count of 7 (for ever) is a second line
  // of defence. The read depths are 1 because some drivers fail on 0.
  const params: ConnectionParams = [encodeOffer(geometry), 7, 7, 1, 1];
  connectOrAccept(endpoint, role, DEFAULT_ACK_TIMEOUT, params);
  return ring;
}

function greetingError(privateData: Buffer, peer: string): RdmaError {
  const answer = parseGreeting(privateData);
  if (answer.kind === "foreign") {
    const message = `Something that is not rdma-chat is on ${peer}: it does not speak the RDMA stream protocol. Check the port.`;
    return new RdmaError("EPROTO", message);
  }
  if (answer.kind === "offer" || answer.reason === "version") {
    return new RdmaError(
      "EPROTO",
      `${peer} speaks another version of the RDMA stream protocol. Upgrade the older side.`,
    );
  }
  const reason =
    answer.reason === "memlock"
      ? `the memlock limit there is too low. ${MEMLOCK_REMEDY}`
      : "it cannot take more connections now.";
  return new RdmaError("EREJECTED", `${peer} refused the connection: ${reason}`);
}

/**
 * A kernel that has no route back refuses with no private data, which looks just like another program's
 * refusal.
 */
function refusalError(privateData: Buffer, peer: string): RdmaError {
  if (privateData.some((byte) => byte !== 0)) return greetingError(privateData, peer);
  return new RdmaError(
    "EPROTO",
    `${peer} refused without a reason, so either the program there is not rdma-chat or its kernel has no route back. Check the port, and the routes on that host.`,
  );
}

export function connectStream(attempt: ConnectAttempt, options: StreamOptions): Promise<[Ring, Geometry]> {
  return attempt.run("connected", async (endpoint) => {
    await attempt.resolveRoute(endpoint);
    const ring = offerRing(endpoint, "connect", options);
    const { privateData } = await endpoint.expect("ESTABLISHED").catch((error: RdmaError) => {
      throw error.privateData ? refusalError(error.privateData, endpoint.peer) : error;
    });
    const answer = parseGreeting(privateData);
    if (answer.kind !== "offer" || answer.version !== VERSION)
      throw greetingError(privateData, endpoint.peer);
    return [ring, answer.geometry];
  });
}

// The stream protocol's handshake, from the connecting side.
import { type Handshake, memlockBytes } from "./addon.js";
import { integer } from "./arguments.js";
import { MEMLOCK_REMEDY } from "./causes.js";
import { type Attempt, DEFAULT_ACK_TIMEOUT, shakeHands } from "./dial.js";
import type { Endpoint } from "./endpoint.js";
import { RdmaError } from "./errors.js";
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
  /** Each connection pins twice this. Default: 256 KiB, or less so that 64 connections fit in memlock. */
  ringSizeBytes?: number;
  /** As in node:net: if false, the default, a socket ends its own side when the other side has ended. */
  allowHalfOpen?: boolean;
}

export function checkStreamOptions({ ringSizeBytes }: StreamOptions): void {
  if (ringSizeBytes !== undefined) integer("ringSizeBytes", ringSizeBytes, MIN_RING_BYTES, MAX_RING_BYTES);
}

/** Makes the ring, and sends its geometry with the request or the acceptance. */
export function offerRing(endpoint: Endpoint, role: "connect" | "accept", options: StreamOptions): Ring {
  const geometry = geometryOf(options.ringSizeBytes ?? defaultRingBytes(memlockBytes()));
  const ring = new Ring(endpoint, geometry);
  // Credits rule out RNR; retrying for ever is a second line of defence. Some drivers fail on a read depth of 0.
  const handshake: Handshake = [encodeOffer(geometry), 7, 7, 1, 1];
  shakeHands(endpoint, role, DEFAULT_ACK_TIMEOUT, handshake);
  return ring;
}

function explainAnswer(privateData: Buffer, peer: string): RdmaError {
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
  const why =
    answer.reason === "memlock"
      ? `the memlock limit there is too low. ${MEMLOCK_REMEDY}`
      : "it cannot take more connections now.";
  return new RdmaError("EREJECTED", `${peer} refused the connection: ${why}`);
}

/** A kernel that cannot resolve its way back refuses just as a program does: with no private data. */
function explainRefusal(privateData: Buffer, peer: string): RdmaError {
  if (privateData.some((byte) => byte !== 0)) return explainAnswer(privateData, peer);
  return new RdmaError(
    "EPROTO",
    `${peer} refused without a reason: what listens there is not rdma-chat, or its kernel finds no route back. Check the port, and the routes there.`,
  );
}

export function dialStream(attempt: Attempt, options: StreamOptions): Promise<[Ring, Geometry]> {
  return attempt.run("connected", async (endpoint) => {
    await attempt.resolveRoute(endpoint);
    const ring = offerRing(endpoint, "connect", options);
    const { privateData } = await endpoint.expect("ESTABLISHED").catch((error: RdmaError) => {
      throw error.privateData ? explainRefusal(error.privateData, endpoint.peer) : error;
    });
    const answer = parseGreeting(privateData);
    if (answer.kind !== "offer" || answer.version !== VERSION)
      throw explainAnswer(privateData, endpoint.peer);
    return [ring, answer.geometry];
  });
}

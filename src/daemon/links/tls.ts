import { constants, createHmac, randomBytes } from "node:crypto";
import type { Socket } from "node:net";
import type { Duplex } from "node:stream";
import { connect, createSecureContext, type SecureContext, TLSSocket, type TLSSocketOptions } from "node:tls";

export interface Secured {
  stream: Duplex;
  /** The cluster key that it was made with; null with --insecure. */
  key: Buffer | null;
}

let context: SecureContext | undefined;

function secureContext(): SecureContext {
  context ??= createSecureContext({
    minVersion: "TLSv1.3",
    // An external PSK works with a SHA-256 suite only.
    ciphers: "TLS_AES_128_GCM_SHA256",
    ecdhCurve: "X25519",
    // No certificate is ever good enough.
    ca: [],
    // A ticket would let the holder of a removed key back in.
    secureOptions: constants.SSL_OP_NO_TICKET,
  });
  return context;
}

const derive = (key: Buffer, purpose: string) =>
  createHmac("sha256", key).update(`rdma-chat ${purpose}`).digest();
const secretOf = (key: Buffer) => derive(key, "link secret");
/** It crosses in the clear, and lets the other side pick among its keys. */
const identityOf = (key: Buffer) => derive(key, "link identity").toString("hex", 0, 16);

function established(socket: TLSSocket, event: string, key: () => Buffer | undefined): Promise<Secured> {
  return new Promise((resolve, reject) => {
    socket.on("error", reject).once("close", () => reject(new Error("the connection closed")));
    socket.once(event, () => {
      const used = key();
      // Only a handshake that used the key counts as resumed.
      const byKey = socket.isSessionReused() && !socket.getPeerX509Certificate();
      if (used && byKey) resolve({ stream: socket, key: used });
      else socket.destroy(new Error("the other side did not use the key"));
    });
  });
}

export function secureAsClient(stream: Duplex, key: Buffer): Promise<Secured> {
  const socket = connect({
    socket: stream,
    secureContext: secureContext(),
    rejectUnauthorized: true,
    checkServerIdentity: () => undefined,
    pskCallback: () => ({ psk: secretOf(key), identity: identityOf(key) }),
  });
  return established(socket, "secureConnect", () => key);
}

export function secureAsServer(stream: Duplex, keys: readonly Buffer[]): Promise<Secured> {
  let key: Buffer | undefined;
  const pskCallback = (_socket: TLSSocket, identity: string) => {
    key = keys.find((candidate) => identityOf(candidate) === identity);
    return key ? secretOf(key) : randomBytes(32);
  };
  const options = { isServer: true, secureContext: secureContext(), pskCallback };
  return established(new TLSSocket(stream as Socket, options as TLSSocketOptions), "secure", () => key);
}

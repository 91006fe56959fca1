import { constants, createHmac, randomBytes } from "node:crypto";
import type { Socket } from "node:net";
import type { Duplex } from "node:stream";
import { connect, createSecureContext, type SecureContext, TLSSocket, type TLSSocketOptions } from "node:tls";

export interface SecureStream {
  stream: Duplex;
  /** The cluster key that secures the stream. It is null with --insecure, and the stream is then not encrypted. */
  key: Buffer | null;
}

let context: SecureContext | undefined;

function secureContext(): SecureContext {
  context ??= createSecureContext({
    minVersion: "TLSv1.3",
    // An external PSK works with a SHA-256 suite only.
    ciphers: "TLS_AES_128_GCM_SHA256",
    ecdhCurve: "X25519",
    // No certificate is trusted, so the key is the only way to authenticate.
    ca: [],
    // A session ticket would let the holder of a removed key back in.
    secureOptions: constants.SSL_OP_NO_TICKET,
  });
  return context;
}

const derive = (key: Buffer, purpose: string) =>
  createHmac("sha256", key).update(`rdma-chat ${purpose}`).digest();
const secretOf = (key: Buffer) => derive(key, "link secret");
/** The identity is sent unencrypted. It tells the other side which of its keys to use. */
const identityOf = (key: Buffer) => derive(key, "link identity").toString("hex", 0, 16);

function untilSecure(socket: TLSSocket, event: string, key: () => Buffer | undefined): Promise<SecureStream> {
  return new Promise((resolve, reject) => {
    socket.on("error", reject).once("close", () => reject(new Error("the connection closed")));
    socket.once(event, () => {
      const used = key();
      // OpenSSL reports a handshake with a PSK as a reused session, and without tickets nothing else is one.
      const usedPsk = socket.isSessionReused() && !socket.getPeerX509Certificate();
      if (used && usedPsk) resolve({ stream: socket, key: used });
      else socket.destroy(new Error("the other side did not use the key"));
    });
  });
}

export function secureAsClient(stream: Duplex, key: Buffer): Promise<SecureStream> {
  const socket = connect({
    socket: stream,
    secureContext: secureContext(),
    rejectUnauthorized: true,
    checkServerIdentity: () => undefined,
    pskCallback: () => ({ psk: secretOf(key), identity: identityOf(key) }),
  });
  return untilSecure(socket, "secureConnect", () => key);
}

export function secureAsServer(stream: Duplex, keys: readonly Buffer[]): Promise<SecureStream> {
  let key: Buffer | undefined;
  const pskCallback = (_socket: TLSSocket, identity: string) => {
    key = keys.find((candidate) => identityOf(candidate) === identity);
    // An unknown identity gets a random secret, so that it fails in the same way as a wrong key.
    return key ? secretOf(key) : randomBytes(32);
  };
  const options = { isServer: true, secureContext: secureContext(), pskCallback };
  return untilSecure(new TLSSocket(stream as Socket, options as TLSSocketOptions), "secure", () => key);
}

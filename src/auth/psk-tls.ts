// TLS 1.3 with a pre-shared key and no certificates. Links and remote clients both use it.
import { constants, createHmac, randomBytes } from "node:crypto";
import type { Socket } from "node:net";
import type { Duplex } from "node:stream";
import { connect, createSecureContext, type SecureContext, TLSSocket, type TLSSocketOptions } from "node:tls";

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

/** Derives 32 bytes that reveal nothing of the secret, or of what it gives for another purpose. */
export function derive(secret: Buffer | string, purpose: string): Buffer {
  return createHmac("sha256", secret).update(`rdma-chat ${purpose}`).digest();
}

function untilSecure(socket: TLSSocket, event: string): Promise<TLSSocket> {
  return new Promise((resolve, reject) => {
    socket.on("error", reject).once("close", () => reject(new Error("the connection closed")));
    socket.once(event, () => {
      // OpenSSL reports a handshake with a PSK as a reused session, and without tickets nothing else is one.
      if (socket.isSessionReused() && !socket.getPeerX509Certificate()) resolve(socket);
      else socket.destroy(new Error("the other side did not use the key"));
    });
  });
}

/** The identity is sent unencrypted. It tells the other side which of its keys to use. */
export function connectWithPsk(stream: Duplex, identity: string, psk: Buffer): Promise<TLSSocket> {
  const socket = connect({
    socket: stream,
    secureContext: secureContext(),
    rejectUnauthorized: true,
    checkServerIdentity: () => undefined,
    pskCallback: () => ({ psk, identity }),
  });
  return untilSecure(socket, "secureConnect");
}

/** Resolves with the socket, and with whatever `find` returned for the identity that the client used. */
export async function acceptWithPsk<Found extends { psk: Buffer }>(
  stream: Duplex,
  find: (identity: string) => Found | undefined,
): Promise<{ socket: TLSSocket; found: Found }> {
  let found: Found | undefined;
  const pskCallback = (_socket: TLSSocket, identity: string) => {
    found = find(identity);
    // An unknown identity gets a random secret, so that it fails in the same way as a wrong key.
    return found?.psk ?? randomBytes(32);
  };
  const options = { isServer: true, secureContext: secureContext(), pskCallback };
  const socket = await untilSecure(new TLSSocket(stream as Socket, options as TLSSocketOptions), "secure");
  if (found) return { socket, found };
  socket.destroy();
  throw new Error("the other side did not use the key");
}

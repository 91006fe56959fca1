// A token gives two keys. Nodes store the PSK, which encrypts the connection and shows the client that the server is
// of its cluster. The PSK reaches every node and backup, so the client must also sign with a key that no node has.
import { createPrivateKey, createPublicKey, type KeyObject, sign, verify } from "node:crypto";
import type { TLSSocket } from "node:tls";
import { derive } from "./psk-tls.js";

export const signatureBytes = 64;

/** Node reads an Ed25519 seed only as PKCS #8, which is these bytes and then the seed (RFC 8410). */
const pkcs8Prefix = Buffer.from("302e020100300506032b657004220420", "hex");

function privateKeyOf(token: string): KeyObject {
  const key = Buffer.concat([pkcs8Prefix, derive(token, "token signing key")]);
  return createPrivateKey({ key, format: "der", type: "pkcs8" });
}

/** Both ends of one TLS connection compute the same bytes, and no other connection has them. */
function exporterOf(socket: TLSSocket): Buffer {
  return socket.exportKeyingMaterial(32, "EXPORTER-rdma-chat-token", Buffer.alloc(0));
}

export function pskOf(token: string): Buffer {
  return derive(token, "token secret");
}

/** Returns the Ed25519 public key, as base64url. */
export function publicKeyOf(token: string): string {
  return createPublicKey(privateKeyOf(token)).export({ format: "jwk" }).x as string;
}

export function signConnection(socket: TLSSocket, token: string): Buffer {
  return sign(null, exporterOf(socket), privateKeyOf(token));
}

export function verifyConnection(socket: TLSSocket, publicKey: string, signature: Buffer): boolean {
  const key = createPublicKey({ key: { kty: "OKP", crv: "Ed25519", x: publicKey }, format: "jwk" });
  return verify(null, exporterOf(socket), key, signature);
}

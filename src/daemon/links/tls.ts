import type { Duplex } from "node:stream";
import { acceptWithPsk, connectWithPsk, derive } from "../../auth/psk-tls.js";

export interface SecureStream {
  stream: Duplex;
  /** The cluster key that secures the stream. It is null with --insecure, and the stream is then not encrypted. */
  key: Buffer | null;
}

const secretOf = (key: Buffer) => derive(key, "link secret");
const identityOf = (key: Buffer) => derive(key, "link identity").toString("hex", 0, 16);

export async function secureAsClient(stream: Duplex, key: Buffer): Promise<SecureStream> {
  return { stream: await connectWithPsk(stream, identityOf(key), secretOf(key)), key };
}

export async function secureAsServer(stream: Duplex, keys: readonly Buffer[]): Promise<SecureStream> {
  const { socket, found } = await acceptWithPsk(stream, (identity) => {
    const key = keys.find((candidate) => identityOf(candidate) === identity);
    return key && { key, psk: secretOf(key) };
  });
  return { stream: socket, key: found.key };
}

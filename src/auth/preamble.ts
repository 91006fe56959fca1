import type { Duplex } from "node:stream";

// Each side sends an eight-byte preamble before TLS. A TLS alert alone could not tell apart a program that is
// not rdma-chat, a daemon with --insecure and a daemon with another key.
export const magic = "RDMACHT";

export const preambles = {
  keyed: `${magic}K`,
  insecure: `${magic}I`,
  /** A remote client sends this, and a daemon that accepts such clients answers with it. */
  token: `${magic}T`,
  /** The answer to a remote client from a daemon that runs without --remote-clients. */
  noClients: `${magic}N`,
};

/**
 * Reads until `lengthIn` finds a whole item at the start of the bytes, and leaves the stream paused with the rest in
 * it. `lengthIn` returns 0 to ask for more. Resolves with null if the stream ends first.
 */
export function readItem(stream: Duplex, lengthIn: (bytes: Buffer) => number): Promise<Buffer | null> {
  return new Promise((resolve) => {
    if (stream.destroyed) return resolve(null);
    let bytes = Buffer.alloc(0);
    const finish = (item: Buffer | null) => {
      stream.pause().off("data", onData).off("close", onEnd).off("end", onEnd);
      resolve(item);
    };
    const onEnd = () => finish(null);
    const onData = (chunk: Buffer) => {
      bytes = Buffer.concat([bytes, chunk]);
      const length = lengthIn(bytes);
      if (length === 0) return;
      finish(bytes.subarray(0, length));
      if (bytes.length > length) stream.unshift(bytes.subarray(length));
    };
    stream.on("data", onData).on("close", onEnd).on("end", onEnd);
  });
}

export function readBytes(stream: Duplex, count: number): Promise<Buffer | null> {
  return readItem(stream, ({ length }) => (length < count ? 0 : count));
}

export async function readPreamble(stream: Duplex): Promise<string | null> {
  return (await readBytes(stream, magic.length + 1))?.toString("latin1") ?? null;
}

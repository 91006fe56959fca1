// The format of a backup file. docs/protocol.md is the specification.
import { createHash } from "node:crypto";
import { readSync } from "node:fs";
import { z } from "zod";
import { ChatError } from "../../errors.js";
import { isNodeName } from "../../protocol/model/names.js";

const title = "rdma-chat backup ";
const magic = Buffer.from(`${title}1\n`);
const maxHeaderBytes = 4096;
export const chunkBytes = 256 * 1024;

export const databasePart = "messages.db";
export const blobPart = (sha256: string) => `files/${sha256}`;

const originSchema = z.object({ node: z.string().refine(isNodeName), time: z.iso.datetime() });
const partSchema = z
  .object({ name: z.string().regex(/^(messages\.db|files\/[0-9a-f]{64})$/), size: z.int().nonnegative() })
  .nullable();

/** Which node made a backup, and when. */
export type BackupOrigin = z.infer<typeof originSchema>;

export interface Part {
  name: string;
  size: number;
  read(offset: number, length: number): Promise<Buffer>;
}

function header(value: unknown): Buffer {
  const json = Buffer.from(JSON.stringify(value));
  const length = Buffer.alloc(4);
  length.writeUInt32BE(json.length);
  return Buffer.concat([length, json]);
}

const partHeader = ({ name, size }: Part) => header({ name, size });

export function encodedBytes(origin: BackupOrigin, parts: readonly Part[]): number {
  const framing = magic.length + header(origin).length + header(null).length + 32;
  return parts.reduce((sum, part) => sum + partHeader(part).length + part.size, framing);
}

export async function* encode(origin: BackupOrigin, parts: readonly Part[]): AsyncGenerator<Buffer> {
  const hash = createHash("sha256");
  const hashed = (bytes: Buffer) => {
    hash.update(bytes);
    return bytes;
  };
  yield hashed(Buffer.concat([magic, header(origin)]));
  for (const part of parts) {
    yield hashed(partHeader(part));
    for (let offset = 0; offset < part.size; offset += chunkBytes) {
      const length = Math.min(chunkBytes, part.size - offset);
      const chunk = await part.read(offset, length);
      if (chunk.length !== length)
        throw new ChatError("storage", `${part.name} is shorter than it should be.`);
      yield hashed(chunk);
    }
  }
  yield Buffer.concat([hashed(header(null)), hash.digest()]);
}

/** Reads a backup from start to end, so that it may come from a pipe. */
export class BackupReader {
  readonly origin: BackupOrigin;
  readonly #hash = createHash("sha256");

  /** `name` is how errors refer to the file. */
  constructor(
    private readonly fd: number,
    private readonly name: string,
  ) {
    const start = this.#readUpTo(magic.length);
    if (!start.equals(magic)) {
      throw this.#refusal(
        start.toString("latin1").startsWith(title)
          ? "was made by a later release. Upgrade rdma-chat"
          : "is not a backup from `rdma-chat admin backup`. If it is a compressed one, decompress it first",
      );
    }
    this.origin = this.#readHeader(originSchema);
  }

  /** Each part's chunks must be read before the next part. The parts can be trusted only once this has ended. */
  *parts(): Generator<{ name: string; chunks: Iterable<Buffer> }> {
    for (let part = this.#readHeader(partSchema); part; part = this.#readHeader(partSchema))
      yield { name: part.name, chunks: this.#chunks(part.size) };
    if (!this.#hash.copy().digest().equals(this.#read(32))) throw this.#refusal("is damaged");
  }

  *#chunks(size: number): Generator<Buffer> {
    for (let left = size; left > 0; left -= chunkBytes) yield this.#read(Math.min(left, chunkBytes));
  }

  #readHeader<T>(schema: z.ZodType<T>): T {
    const length = this.#read(4).readUInt32BE();
    if (length > maxHeaderBytes) throw this.#refusal("is damaged");
    const json = this.#read(length).toString();
    try {
      return schema.parse(JSON.parse(json));
    } catch {
      throw this.#refusal("is damaged");
    }
  }

  #read(length: number): Buffer {
    const bytes = this.#readUpTo(length);
    if (bytes.length < length) throw this.#refusal("is incomplete");
    return bytes;
  }

  #readUpTo(length: number): Buffer {
    const buffer = Buffer.allocUnsafe(length);
    let filled = 0;
    for (let count = 1; count > 0 && filled < length; filled += count)
      count = readSync(this.fd, buffer, filled, length - filled, null);
    const bytes = buffer.subarray(0, filled);
    this.#hash.update(bytes);
    return bytes;
  }

  #refusal(problem: string): ChatError {
    return new ChatError("invalid", `${this.name} ${problem}. Nothing was changed.`);
  }
}

import { deflateRawSync, inflateRawSync } from "node:zlib";
import { borrowBuffer, returnBuffer } from "../../buffer-pool.js";
import { limits } from "../../limits.js";
import { nestsTooDeep } from "../../text/json.js";
import type { Entry } from "../model/entry.js";
import { isId } from "../model/ids.js";
import { type EntriesFrame, type Frame, frameSchemas } from "./frames.js";
import { fromRows, toRows } from "./rows.js";

/** The header is two big-endian u32s: the length of the JSON, and the length of the raw bytes after it. */
const headerBytes = 8;

/** The peer broke the protocol, so its link must be closed. */
export class ProtocolError extends Error {}

// The same batch is sent to each peer in turn. Caching the last batch means that it is serialised only once.
let lastEntries: readonly Entry[] = [];
let lastRows = "[]";

function toJson(frame: Frame): string {
  if (frame.t !== "entries") return JSON.stringify(frame.data ? { ...frame, data: undefined } : frame);
  if (frame.entries !== lastEntries) {
    lastEntries = frame.entries;
    lastRows = JSON.stringify(toRows(frame.entries));
  }
  const { token, log, born, seq, mark } = frame;
  return `{"t":"entries","token":${token},"log":"${log}","born":${born},"seq":${seq},"mark":${mark},"rows":${lastRows}}`;
}

/**
 * These lists grow with the cluster, and repeat themselves. No frame with a user's text is packed, because the size
 * would tell an eavesdropper something about the text.
 */
const packedTypes: readonly string[] = ["heads", "nodes"];
const smallestPacked = 512;

/** Returns the frame's header and JSON, and then its raw bytes if it has any. `mayPack` is from the peer's hello. */
export function encodeParts(frame: Frame, mayPack = false): Buffer[] {
  const json = toJson(frame);
  if (mayPack && json.length >= smallestPacked && packedTypes.includes(frame.t))
    return withHeader('{"t":"packed"}', deflateRawSync(json, { level: 1 }));
  return withHeader(json, frame.t === "entries" ? undefined : frame.data);
}

function withHeader(json: string, data: Buffer | undefined): Buffer[] {
  const jsonBytes = Buffer.byteLength(json);
  const bytes = Buffer.allocUnsafe(headerBytes + jsonBytes);
  bytes.writeUInt32BE(jsonBytes, 0);
  bytes.writeUInt32BE(data?.length ?? 0, 4);
  bytes.write(json, headerBytes);
  return data ? [bytes, data] : [bytes];
}

export function encodeFrame(frame: Frame, mayPack = false): Buffer {
  return Buffer.concat(encodeParts(frame, mayPack));
}

const isCount = (value: unknown): value is number => Number.isSafeInteger(value) && (value as number) >= 0;

function toEntriesFrame({ token, log, born, seq, mark, rows }: Record<string, unknown>): EntriesFrame | null {
  if (!isCount(token) || !isCount(born) || !isCount(seq) || !isCount(mark)) return null;
  if (typeof log !== "string" || !isId(log)) return null;
  const entries = fromRows(rows);
  return entries && { t: "entries", token, log, born, seq, mark, entries };
}

function parseObject(json: string): Record<string, unknown> {
  if (nestsTooDeep(json)) throw new ProtocolError(`a frame nests deeper than ${limits.jsonDepth} levels`);
  try {
    const value: unknown = JSON.parse(json);
    if (typeof value === "object" && value !== null) return value as Record<string, unknown>;
  } catch {}
  throw new ProtocolError("a frame is not a JSON object");
}

function unpack(data: Buffer | null): string {
  try {
    return inflateRawSync(data ?? "", { maxOutputLength: limits.frameBytes }).toString();
  } catch {
    throw new ProtocolError("a packed frame is malformed or too large");
  }
}

/** Returns null if the frame's type is unknown, because it may come from a later release. */
function decodeFrame(json: string, data: Buffer | null): Frame | null {
  const fields = parseObject(json);
  const { t } = fields;
  if (typeof t !== "string") throw new ProtocolError("a frame has no type");
  if (t === "packed") return decodeFrame(unpack(data), null);
  if (t === "entries") {
    const frame = toEntriesFrame(fields);
    if (frame) return frame;
  } else {
    if (!Object.hasOwn(frameSchemas, t)) return null;
    const parsed = frameSchemas[t as keyof typeof frameSchemas].safeParse(fields);
    if (parsed.success) return Object.assign(parsed.data, data ? { t, data } : { t }) as Frame;
  }
  throw new ProtocolError(`a ${t} frame is malformed`);
}

/** Splits a byte stream into frames. */
export class FrameReader {
  /** The start of a frame whose end has not arrived yet. Once the header is complete, it has room for the whole frame. */
  #partial: Buffer | null = null;
  #filled = 0;

  constructor(public maxBytes: number = limits.frameBytes) {}

  /** Calls `onFrame` for each complete frame. If it throws a ProtocolError, the reader cannot be used again. */
  push(chunk: Buffer, onFrame: (frame: Frame) => void): void {
    for (let at = 0; at < chunk.length; ) {
      const end =
        this.#partial || chunk.length - at < headerBytes
          ? Number.POSITIVE_INFINITY
          : at + this.#sizeAt(chunk, at);
      if (end > chunk.length) at += this.#gather(chunk, at, onFrame);
      else {
        emit(chunk, at, end, onFrame);
        at = end;
      }
    }
  }

  /** Copies as much of the chunk as the unfinished frame needs, and returns how much that was. */
  #gather(chunk: Buffer, at: number, onFrame: (frame: Frame) => void): number {
    const bytes = this.#partial ?? Buffer.allocUnsafe(headerBytes);
    const copied = chunk.copy(bytes, this.#filled, at);
    this.#partial = bytes;
    this.#filled += copied;
    if (this.#filled < bytes.length) return copied;
    const size = this.#sizeAt(bytes, 0);
    if (size > bytes.length) {
      this.#partial = borrowBuffer(size);
      bytes.copy(this.#partial);
    } else {
      [this.#partial, this.#filled] = [null, 0];
      const hasData = bytes.readUInt32BE(4) > 0;
      emit(bytes, 0, size, onFrame);
      // Raw bytes belong to whoever takes the frame.
      if (!hasData) returnBuffer(bytes);
    }
    return copied;
  }

  #sizeAt(bytes: Buffer, at: number): number {
    const size = headerBytes + bytes.readUInt32BE(at) + bytes.readUInt32BE(at + 4);
    if (size <= this.maxBytes) return size;
    throw new ProtocolError(`a frame of ${size} bytes is past the limit of ${this.maxBytes}`);
  }
}

function emit(bytes: Buffer, at: number, end: number, onFrame: (frame: Frame) => void): void {
  const dataAt = at + headerBytes + bytes.readUInt32BE(at);
  const json = bytes.toString("utf8", at + headerBytes, dataAt);
  const frame = decodeFrame(json, end > dataAt ? bytes.subarray(dataAt, end) : null);
  if (frame) onFrame(frame);
}

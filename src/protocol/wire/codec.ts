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

/** Returns the frame's header and JSON, and then its raw bytes if it has any. */
export function encodeParts(frame: Frame): Buffer[] {
  const json = toJson(frame);
  const data = frame.t === "entries" ? undefined : frame.data;
  const jsonBytes = Buffer.byteLength(json);
  const bytes = Buffer.allocUnsafe(headerBytes + jsonBytes);
  bytes.writeUInt32BE(jsonBytes, 0);
  bytes.writeUInt32BE(data?.length ?? 0, 4);
  bytes.write(json, headerBytes);
  return data ? [bytes, data] : [bytes];
}

export function encodeFrame(frame: Frame): Buffer {
  return Buffer.concat(encodeParts(frame));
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

/** Returns null if the frame's type is unknown, because it may come from a later release. */
function decodeFrame(json: string, data: Buffer | null): Frame | null {
  const fields = parseObject(json);
  const { t } = fields;
  if (typeof t !== "string") throw new ProtocolError("a frame has no type");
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
  #chunks: Buffer[] = [];
  #buffered = 0;
  #needed = headerBytes;

  constructor(public maxBytes: number = limits.frameBytes) {}

  /** Calls `onFrame` for each complete frame. If it throws a ProtocolError, the reader cannot be used again. */
  push(chunk: Buffer, onFrame: (frame: Frame) => void): void {
    this.#chunks.push(chunk);
    this.#buffered += chunk.length;
    if (this.#buffered < this.#needed) return;
    const bytes = this.#chunks.length === 1 ? chunk : Buffer.concat(this.#chunks);
    let at = 0;
    this.#needed = headerBytes;
    while (bytes.length - at >= headerBytes) {
      const dataAt = at + headerBytes + bytes.readUInt32BE(at);
      const end = dataAt + bytes.readUInt32BE(at + 4);
      if (end - at > this.maxBytes) {
        throw new ProtocolError(`a frame of ${end - at} bytes is past the limit of ${this.maxBytes}`);
      }
      if (end > bytes.length) {
        this.#needed = end - at;
        break;
      }
      const json = bytes.toString("utf8", at + headerBytes, dataAt);
      const frame = decodeFrame(json, end > dataAt ? bytes.subarray(dataAt, end) : null);
      at = end;
      if (frame) onFrame(frame);
    }
    this.#chunks = at < bytes.length ? [bytes.subarray(at)] : [];
    this.#buffered = bytes.length - at;
  }
}

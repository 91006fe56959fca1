import { limits } from "../../../limits.js";
import { pageBytes, type RawPages } from "./raw-pages.js";

export type Value = string | number | null;

export interface RawRecord {
  /** The integer key, or null in an index or a table that has none. */
  key: number | null;
  values: Value[];
}

// The layouts and formulas here are from SQLite's description of its file format.
const pageTypes = { tableLeaf: 0x0d, indexLeaf: 0x0a, indexInterior: 0x02 };
const minLocalBytes = Math.floor(((pageBytes - 12) * 32) / 255) - 23;
const maxLocalBytes = { table: pageBytes - 35, index: Math.floor(((pageBytes - 12) * 64) / 255) - 23 };
const integerBytes = [0, 1, 2, 3, 4, 6, 8];

/** Reads values one after another, and throws a RangeError if they are malformed. */
class Reader {
  constructor(
    readonly bytes: Buffer,
    public at: number,
  ) {}

  take(length: number): Buffer {
    if (this.at + length > this.bytes.length) throw new RangeError("A value runs past its page.");
    this.at += length;
    return this.bytes.subarray(this.at - length, this.at);
  }

  varint(): number {
    let value = 0;
    for (let byte = 0x80; byte >= 0x80; ) {
      byte = this.bytes.readUInt8(this.at++);
      value = value * 128 + (byte & 0x7f);
    }
    return value;
  }

  value(type: number): Value {
    if (type === 0) return null;
    if (type === 8 || type === 9) return type - 8;
    if (type >= 13 && type % 2 === 1) return this.take((type - 13) / 2).toString();
    const length = integerBytes[type];
    if (length === undefined) throw new RangeError("The store has no values of this type.");
    return length === 8 ? Number(this.take(8).readBigInt64BE()) : this.take(length).readIntBE(0, length);
  }
}

function readPayload(pages: RawPages, cell: Reader, length: number, maxLocal: number): Buffer {
  if (length <= maxLocal) return cell.take(length);
  if (length > limits.frameBytes) throw new RangeError("No row is this long.");
  const fitting = minLocalBytes + ((length - minLocalBytes) % (pageBytes - 4));
  const local = cell.take(fitting <= maxLocal ? fitting : minLocalBytes);
  const parts = [local];
  let next = cell.take(4).readUInt32BE();
  for (let left = length - local.length; left > 0; left -= pageBytes - 4) {
    if (next < 2 || next > pages.count) throw new RangeError("An overflow page is missing.");
    const page = pages.page(next);
    parts.push(page.subarray(4));
    next = page.readUInt32BE();
  }
  if (next !== 0) throw new RangeError("The last overflow page is damaged.");
  return Buffer.concat(parts, length);
}

function readRecord(pages: RawPages, cell: Reader, isTable: boolean): RawRecord {
  const length = cell.varint();
  const key = isTable ? cell.varint() : null;
  const record = new Reader(readPayload(pages, cell, length, maxLocalBytes[isTable ? "table" : "index"]), 0);
  const types: number[] = [];
  for (const headerBytes = record.varint(); record.at < headerBytes; ) types.push(record.varint());
  const values = types.map((type) => record.value(type));
  if (record.at !== length) throw new RangeError("A row's values do not fill it.");
  return { key, values };
}

/** Yields every well-formed record on any page. SQLite cannot reach a page if the pages above it are damaged. */
export function* rawRecords(pages: RawPages): Generator<RawRecord> {
  for (let number = 2; number <= pages.count; number++) {
    const page = pages.page(number);
    if (!Object.values(pageTypes).includes(page.readUInt8())) continue;
    const childPointerBytes = page[0] === pageTypes.indexInterior ? 4 : 0;
    for (let index = 0; index < Math.min(page.readUInt16BE(3), pageBytes / 4); index++) {
      const offset = page.readUInt16BE(8 + childPointerBytes + 2 * index) + childPointerBytes;
      try {
        yield readRecord(pages, new Reader(page, offset), page[0] === pageTypes.tableLeaf);
      } catch (error) {
        if (!(error instanceof RangeError)) throw error;
      }
    }
  }
}
